#include "probe/probe.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "format/row_stack.h"
#include "report/overhead_table.h"

struct probe *probe_new(const struct command *command, const struct settings *settings)
{
	struct probe *probe = xcalloc(1, sizeof(*probe));
	struct utsname system = { 0 };

	probe->command = command;
	probe->settings = settings;
	probe->state = xcalloc(1, command->state_size);
	probe->style = command->style;
	probe->default_sort = command->default_sort;
	uname(&system);
	snprintf(probe->host, sizeof(probe->host), "%s", system.nodename);
	snprintf(probe->release, sizeof(probe->release), "%s", system.release);
	return probe;
}

static int add_key(struct probe *probe, const char *name, struct error *error)
{
	struct strings known = { 0 };

	for (const struct key *key = probe->command->keys; key->name; key++)
		if (strcmp(key->name, name) == 0) {
			probe->by |= key->bit;
			return 0;
		}
	for (const struct key *key = probe->command->keys; key->name; key++)
		strings_add(&known, key->name);
	fail_unknown(error, "key", name, &known);
	return error_prefix(error, "--by");
}

static int add_stack_key(struct probe *probe, struct error *error)
{
	const struct column *columns = probe->command->columns;
	const char *format = format_names[probe->settings->format];
	int stack = usual_stack_column(columns, MAX_COLUMNS);

	if (stack < 0) {
		fail(error, STATUS_USAGE, "-f %s is for stacks, and %s has none", format,
		     probe->command->name);
		return error_advise(error, "`rztool profile` samples them.");
	}
	if (probe->settings->over)
		return fail(error, STATUS_USAGE, "-f %s cannot list the single events of --over",
			    format);
	if (probe->settings->format == FORMAT_SVG && probe->settings->interval_ns)
		return fail(error, STATUS_USAGE, "-f svg is one picture, so it cannot take -i");
	if (probe->settings->format == FORMAT_PPROF && probe->settings->interval_ns)
		return fail(error, STATUS_USAGE, "-f pprof is one profile, so it cannot take -i");
	if (!(probe->by & stack_keys(columns, MAX_COLUMNS)))
		probe->by |= columns[stack].by;
	return 0;
}

static int parse_over(struct probe *probe, const char *text, struct error *error)
{
	enum unit unit = probe->command->over_unit;
	int result = probe->command->parses_over ? 0
		     : unit == UNIT_NS    ? parse_time(text, BARE_IS_REFUSED, &probe->over, error)
		     : unit == UNIT_BYTES ? parse_size(text, &probe->over, error)
					  : parse_integer(text, 0, INT64_MAX, &probe->over, error);

	probe->lists_events = true;
	return result ? error_prefix(error, "--over") : 0;
}

static void add_layout(struct probe *probe, struct layout *layout)
{
	assert(probe->layout_count < MAX_TABLES);
	probe->layouts[probe->layout_count++] = layout;
}

void probe_add_table(struct probe *probe, const struct shape *shape)
{
	add_layout(probe, layout_of_shape(shape));
}

void probe_narrow_target(struct probe *probe, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *raw = xvasprintf(format, arguments);
	va_end(arguments);

	char *words = xasprintf("%s, %s", probe->target_words, raw);

	free(probe->target_words);
	probe->target_words = text_clean(words);
	free(words);
	free(raw);
}

/* Text has no room for columns that would hold only dashes. */
static void hide_unmeasured(const struct probe *probe, struct layout *layout)
{
	for (int i = COL_OWN; i < layout->count; i++)
		if (probe->unmeasured & column_bit(i)) {
			layout->columns[i].header = NULL;
			memset(layout->columns[i].statistics, 0,
			       sizeof(layout->columns[i].statistics));
		}
}

static int parse_order(struct probe *probe, struct error *error)
{
	const char *name = probe->settings->sort ? probe->settings->sort : probe->default_sort;

	if (field_parse(probe->layouts[0], name, &probe->order, error))
		return error_prefix(error, "--sort");
	if (probe->layouts[0]->columns[probe->order.column].flags & BUCKETS_ONLY)
		return fail(error, STATUS_USAGE, "--sort: '%s' has no order", name);
	if (probe->order.column >= COL_OWN && probe->unmeasured & column_bit(probe->order.column))
		return fail(error, STATUS_USAGE, "--sort: these options do not measure '%s'", name);
	return 0;
}

int probe_configure(struct probe *probe, struct error *error)
{
	const struct command *command = probe->command;
	const struct settings *settings = probe->settings;

	if (format_check_command(settings->format, command->name, &command->style, error))
		return -1;
	probe->interval_ns = settings->interval_ns;
	probe->target_words = target_describe(&settings->target);
	probe->by = settings->by.count ? 0 : command->default_by;
	for (size_t i = 0; i < settings->by.count; i++)
		if (add_key(probe, settings->by.items[i], error))
			return -1;
	if (probe->by & BY_CGROUP_NAME && !(probe->by & BY_CGROUP))
		probe->hidden_by = BY_CGROUP;
	probe->by |= probe->hidden_by;
	if (format_is_of_stacks(settings->format) && add_stack_key(probe, error))
		return -1;
	if (settings->over && command->over_unit && parse_over(probe, settings->over, error))
		return -1;

	probe->layout_count = 1;
	if (command->configure && command->configure(probe, error))
		return -1;

	unsigned int by = probe->by & ~probe->hidden_by;

	probe->layouts[0] = layout_standard(command->columns, IN_ROWS, by);
	probe->total_layout = layout_standard(command->columns, IN_ROWS, by | BY_TOTAL);
	if (probe->lists_events)
		add_layout(probe, layout_standard(command->columns, IN_EVENTS, by));
	if (command->has_in_flight)
		add_layout(probe, layout_standard(command->columns, IN_FLIGHT, by));
	if (settings->overhead)
		add_layout(probe, overhead_layout(settings->times_hooks));
	if (parse_order(probe, error))
		return -1;
	hide_unmeasured(probe, probe->layouts[0]);
	hide_unmeasured(probe, probe->total_layout);
	return 0;
}

static struct row *row_of_zeros(const struct probe *probe, const struct layout *layout)
{
	struct row *row = row_new(layout);

	for (int i = COL_OWN; i < layout->count; i++) {
		const struct column *column = &layout->columns[i];

		if (probe->unmeasured & column_bit(i))
			continue;
		if (column->role == ROLE_SUM)
			row_set(row, i, 0);
		else if (column->role == ROLE_DIST)
			row_set_hist(row, i, &(struct hist){ 0 });
		else if (column_is_nested(column))
			row_list(row, i);
	}
	return row;
}

struct row *probe_new_row(const struct probe *probe)
{
	return row_of_zeros(probe, probe->layouts[0]);
}

void probe_start_report(const struct probe *probe, struct report *report)
{
	*report = (struct report){
		.command = probe->command->name,
		.host = probe->host,
		.kernel = probe->release,
		.target = probe->target_words,
		.style = probe->style,
	};
	for (size_t i = 0; i < probe->layout_count; i++) {
		struct table *table = report_add_table(report, probe->layouts[i]);

		if (table->layout->other_column >= 0)
			table->max_rows = probe->settings->max_rows;
	}
	if (!probe->command->without_total)
		report->total = row_of_zeros(probe, probe->total_layout);
	if (probe->sets_idle_aside) {
		report->idle_rows = table_new(probe->layouts[0]);
		report->busy_total = probe_new_row(probe);
	}
}
