/* The head of a merged report: hosts, time, notes and losses. */
#include "saved/merge.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/overhead_table.h"
#include "saved/packed.h"
#include "saved/state.h"

#define MOST_NOTES 64

/* Its entries are findings, or have no keys, or the time is one. */
static bool is_log(const struct layout *layout)
{
	bool has_keys = false;

	if (layout_is_of_findings(layout))
		return true;
	for (int i = 0; i < added_column(layout, ADDED_HOST); i++) {
		if (layout->columns[i].role == ROLE_KEY && layout->columns[i].unit == UNIT_TIME)
			return true;
		has_keys |= layout->columns[i].role == ROLE_KEY;
	}
	return !has_keys;
}

static void prepare(const struct merge *merge, struct schema *schema)
{
	if (schema->table == IN_EVENTS && merge->rules->prepare_events)
		merge->rules->prepare_events(schema->layout);
	if (schema->table == IN_ROWS && layout_levels(schema->layout))
		schema_add_levels(schema, layout_levels(schema->layout));
}

static void add_table(struct merge *merge, struct schema schema)
{
	assert(merge->table_count < MAX_TABLES);
	prepare(merge, &schema);
	merge->tables[merge->table_count++] = (struct merged_table){
		.schema = schema,
		.table = table_new(schema.layout),
		.is_log = schema.table ? schema.table != IN_ROWS : is_log(schema.layout),
	};
}

struct merge *merge_new(const struct command *command, const struct merge_request *request,
			struct error *error)
{
	static const struct merge_rules no_rules;
	struct merge *merge = xcalloc(1, sizeof(*merge));

	merge->command = command;
	merge->rules = command->merge_rules ? command->merge_rules : &no_rules;
	merge->request = request;
	merge->report.style = command->style;
	merge->grouping.prefers_names = request->prefers_names;
	merge->total = schema_standard(command, IN_ROWS);
	prepare(merge, &merge->total);
	add_table(merge, schema_standard(command, IN_ROWS));
	for (const struct shape *const *shape = command->tables; shape && *shape; shape++)
		add_table(merge, schema_of_shape(*shape));
	if (command->over_unit)
		add_table(merge, schema_standard(command, IN_EVENTS));
	if (command->has_in_flight)
		add_table(merge, schema_standard(command, IN_FLIGHT));
	add_table(merge, schema_of_shape(&overhead_shape));
	if (!grouping_parse(&merge->grouping, command, &request->by, error))
		return merge;
	merge_free(merge);
	return NULL;
}

int fail_overflow(struct error *error)
{
	fail(error, STATUS_USAGE, "a merged sum would pass 2^64");
	return error_advise(error, "Merge fewer reports at a time.");
}

/* `saved` is the host's entry in the state of a merged report, or NULL. */
static struct host *cover(struct merge *merge, const char *name, const struct envelope *envelope,
			  json_t *saved, struct error *error)
{
	char *clean = name ? text_clean(name) : NULL;
	struct host *host = hosts_add(&merge->hosts, clean);
	uint64_t shared_ns = 0, from_ns = envelope->start_ns;

	free(clean);
	host->arrived_ns = saved ? state_measured_ns(saved) : envelope->duration_ns;
	if (!name)
		return host;
	if (!saved)
		shared_ns = host_cover(host, envelope->start_ns, envelope->duration_ns);

	struct period window;

	for (size_t i = 0; state_window(envelope, saved, i, &window); i++) {
		from_ns = shared_ns ? from_ns : window.start_ns;
		shared_ns += host_cover(host, window.start_ns, window.end_ns - window.start_ns);
	}
	host->measured_ns += shared_ns < host->arrived_ns ? host->arrived_ns - shared_ns : 0;
	if (!shared_ns || merge->overlap)
		return host;
	merge->overlap =
		xasprintf("reports of %s overlap in time from %s, so what both saw counts twice",
			  name, show_timestamp(from_ns).text);
	if (!merge->request->settings->strict)
		return host;
	fail(error, STATUS_USAGE, "%s", merge->overlap);
	error_advise(error, "If two hosts share a name, put 'NAME: ' before the lines of each.");
	return NULL;
}

static void keep_if_same(char **kept, const char *text, bool is_first)
{
	char *clean = text ? text_clean(text) : NULL;

	if (is_first) {
		*kept = clean;
		return;
	}
	if (*kept && (!clean || strcmp(*kept, clean) != 0)) {
		free(*kept);
		*kept = NULL;
	}
	free(clean);
}

void merge_remark(struct merge *merge, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);

	if (merge->remarks.count < MOST_NOTES && !strings_have(&merge->remarks, text))
		strings_add(&merge->remarks, text);
	free(text);
}

static int earliest_first(const void *left, const void *right)
{
	const struct merged_note *a = left, *b = right;

	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->text, b->text);
}

void merge_add_note(struct merge *merge, const char *text, struct merged_note note)
{
	struct merged_note *known = NULL;

	for (size_t i = 0; !known && i < merge->notes.count; i++)
		if (strcmp(merge->notes.items[i].text, text) == 0)
			known = &merge->notes.items[i];
	if (known) {
		known->host = known->host == note.host ? note.host : NULL;
		known->count += note.count;
		if (known->rank <= note.rank)
			return;
		known->rank = note.rank;
	} else {
		note.text = xstrdup(text);
		VECTOR_ADD(merge->notes, note);
	}
	sort_items(merge->notes.items, merge->notes.count, sizeof(note), earliest_first);
	if (merge->notes.count > MOST_NOTES) {
		free(merge->notes.items[--merge->notes.count].text);
		merge_remark(merge, "further notes are left out");
	}
}

static void add_notes(struct merge *merge, const struct envelope *envelope, const struct host *host)
{
	const char *text;

	for (size_t i = 0; (text = envelope_note(envelope, i)); i++) {
		/* That one is said again if it still holds. */
		if (strcmp(text, TOP_NOTE) != 0)
			merge_add_note(merge, text,
				       (struct merged_note){ .host = host->name ? host : NULL,
							     .count = envelope->reports,
							     .rank = envelope->start_ns + i });
	}
}

static bool is_table(const struct merge *merge, const char *name)
{
	for (size_t i = 0; i < merge->table_count; i++)
		if (strcmp(merge->tables[i].schema.layout->name, name) == 0)
			return true;
	return false;
}

static void drop_member(struct merge *merge, const char *name)
{
	if (merge->unmerged.count < MOST_NOTES && !strings_have(&merge->unmerged, name))
		strings_add(&merge->unmerged, name);
}

/* Members of unknown meaning stay for as long as every report agrees on them. */
static void add_extra(struct merge *merge, json_t *json)
{
	const char *name;
	json_t *value;
	void *next;

	if (!merge->inputs)
		merge->report.extra = json_object();
	json_object_foreach(json, name, value) {
		if (envelope_has_member(name) || is_table(merge, name))
			continue;
		buckets_restore(value);
		if (!merge->inputs)
			json_object_set(merge->report.extra, name, value);
		else if (!json_object_get(merge->report.extra, name))
			drop_member(merge, name);
	}
	json_object_foreach_safe(merge->report.extra, next, name,
				 value) if (!json_equal(value, json_object_get(json, name)))
	{
		drop_member(merge, name);
		json_object_del(merge->report.extra, name);
	}
}

static int add_head(struct merge *merge, const struct envelope *envelope, const struct host *host,
		    struct error *error)
{
	uint64_t end_ns = envelope->end_ns;
	struct report *report = &merge->report;

	if (!merge->inputs || envelope->start_ns < report->start_ns)
		report->start_ns = envelope->start_ns;
	if (end_ns > merge->latest_ns ||
	    (end_ns == merge->latest_ns && envelope->ended > report->ended)) {
		merge->latest_ns = end_ns;
		report->ended = envelope->ended;
	}
	/* Of several programs, the worst status stands. */
	if (envelope->program > report->program)
		report->program = envelope->program;
	if (envelope->program_status > report->program_status)
		report->program_status = envelope->program_status;
	keep_if_same(&merge->kernel, envelope->kernel, !merge->inputs);
	keep_if_same(&merge->target, envelope->target, !merge->inputs);
	if (envelope->state)
		state_resume(merge, envelope);
	else
		add_notes(merge, envelope, host);
	add_extra(merge, envelope->json);
	merge->inputs++;
	merge->reports += envelope->reports;
	for (int i = 0; i < LOSS_REASONS; i++)
		if (__builtin_add_overflow(report->lost[i], envelope->lost[i], &report->lost[i]))
			return fail_overflow(error);
	return 0;
}

int merge_add(struct merge *merge, struct envelope *envelope, struct error *error)
{
	if (state_check(envelope, error))
		return -1;

	struct host *host = cover(merge, envelope->host, envelope,
				  envelope->host ? state_host(envelope, 0) : NULL, error);

	for (size_t i = 0; host && i < json_array_size(envelope->hosts); i++)
		if (!cover(merge, state_host_name(envelope, i), envelope, state_host(envelope, i),
			   error))
			return -1;
	if (!host || merge_tables(merge, envelope, host, error) ||
	    add_head(merge, envelope, host, error))
		return -1;
	merge_bound(merge, envelope->end_ns, false);
	return 0;
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	/* The report only borrows the tables. */
	merge->report.table_count = 0;
	report_clear(&merge->report);
	row_free(merge->busy_total);
	hosts_free(&merge->hosts);
	timeline_free(&merge->timeline);
	for (size_t i = 0; i < merge->table_count; i++) {
		table_free(merge->tables[i].table);
		layout_free(merge->tables[i].schema.layout);
	}
	layout_free(merge->total.layout);
	for (size_t i = 0; i < merge->notes.count; i++)
		free(merge->notes.items[i].text);
	free(merge->notes.items);
	strings_free(&merge->remarks);
	strings_free(&merge->unknown);
	strings_free(&merge->unmerged);
	free(merge->overlap);
	free(merge->title_words);
	free(merge->kernel);
	free(merge->target);
	free(merge);
}
