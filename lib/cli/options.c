#include "cli/options.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "base/text.h"
#include "probe/settings.h"
#include "system/named_cgroups.h"

#define MOST_ROWS 1000000

static int parse_span(uint64_t *ns, const char *value, struct error *error)
{
	if (parse_time(value, BARE_IS_SECONDS, ns, error))
		return -1;
	return *ns >= NS_PER_MS ? 0 : fail(error, STATUS_USAGE, "'%s' is less than 1ms", value);
}

static int parse_duration(void *field, const char *value, struct error *error)
{
	*(uint64_t *)field = FOREVER;
	return strcmp(value, "inf") == 0 ? 0 : parse_span(field, value, error);
}

static int parse_interval(void *field, const char *value, struct error *error)
{
	return parse_span(field, value, error);
}

static int parse_pids(void *field, const char *value, struct error *error)
{
	return target_add_pids(field, value, error);
}

static int parse_tids(void *field, const char *value, struct error *error)
{
	return target_add_tids(field, value, error);
}

static int parse_comm(void *field, const char *value, struct error *error)
{
	return target_add_comm(field, value, error);
}

static int parse_cgroup(void *field, const char *value, struct error *error)
{
	return cgroups_add(field, value, error);
}

static int parse_unit(void *field, const char *value, struct error *error)
{
	return cgroups_add_named(field, NAME_OF_UNIT, value, error);
}

static int parse_container(void *field, const char *value, struct error *error)
{
	return cgroups_add_named(field, NAME_OF_CONTAINER, value, error);
}

static int parse_pod(void *field, const char *value, struct error *error)
{
	return cgroups_add_named(field, NAME_OF_POD, value, error);
}

int option_top(void *field, const char *value, struct error *error)
{
	uint64_t top = SIZE_MAX;

	if (strcmp(value, "all") != 0 && parse_integer(value, 1, INT_MAX, &top, error))
		return error_advise(error, "Give a number of rows, or `all`.");
	*(size_t *)field = top;
	return 0;
}

int option_format(void *field, const char *value, struct error *error)
{
	int format = parse_choice("format", value, format_names, error);

	if (format < 0)
		return -1;
	*(enum format *)field = (enum format)format;
	return 0;
}

int option_json(void *field, const char *value, struct error *error)
{
	(void)value;
	return option_format(field, "json", error);
}

int option_condition(void *field, const char *value, struct error *error)
{
	(void)error;
	strings_add(field, value);
	return 0;
}

static int parse_max_rows(void *field, const char *value, struct error *error)
{
	uint64_t rows;

	if (parse_integer(value, 1, MOST_ROWS, &rows, error))
		return -1;
	*(uint32_t *)field = (uint32_t)rows;
	return 0;
}

static int parse_ready_fd(void *field, const char *value, struct error *error)
{
	uint64_t fd;

	if (parse_integer(value, 0, INT_MAX, &fd, error))
		return -1;

	int flags = fcntl((int)fd, F_GETFL);

	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
		return fail(error, STATUS_USAGE, "descriptor %s is not open for writing", value);
	*(int *)field = (int)fd;
	return 0;
}

#define SETTING(member) .offset = offsetof(struct settings, member)

const struct option_spec common_options[] = {
	{ .name = "duration",
	  .letter = 'd',
	  .value = "TIME",
	  .parse = parse_duration,
	  SETTING(duration_ns),
	  .help = "How long to measure (10s; with PROGRAM or --until, as long as that takes); inf "
		  "waits for a "
		  "signal" },
	{ .name = "interval",
	  .letter = 'i',
	  .value = "TIME",
	  .parse = parse_interval,
	  SETTING(interval_ns),
	  .help = "One report per interval, of that interval only" },
	{ .name = "pid",
	  .letter = 'p',
	  .value = "LIST",
	  .parse = parse_pids,
	  SETTING(target),
	  .completion = COMPLETE_PID,
	  .help = "These processes, without their children, until the last exits" },
	{ .name = "tid",
	  .letter = 't',
	  .value = "LIST",
	  .parse = parse_tids,
	  SETTING(target),
	  .help = "These threads" },
	{ .name = "comm",
	  .value = "NAME",
	  .parse = parse_comm,
	  SETTING(target),
	  .help = "Processes or threads of this name; NAME* matches a prefix" },
	{ .name = "cgroup",
	  .value = "PATH",
	  .parse = parse_cgroup,
	  SETTING(target.cgroups),
	  .completion = COMPLETE_DIRECTORY,
	  .help = "This cgroup, v2 or v1, and all below it" },
	{ .name = "unit",
	  .value = "NAME",
	  .parse = parse_unit,
	  SETTING(target.cgroups),
	  .help = "This unit of systemd, such as nginx or user.slice" },
	{ .name = "container",
	  .value = "NAME|ID",
	  .parse = parse_container,
	  SETTING(target.cgroups),
	  .help = "The containers of this name, or the one whose ID begins so" },
	{ .name = "pod",
	  .value = "[NAMESPACE/]NAME",
	  .parse = parse_pod,
	  SETTING(target.cgroups),
	  .help = "This pod of Kubernetes" },
	{ .name = "by",
	  .value = "KEY[,KEY]",
	  .parse = option_list,
	  SETTING(by),
	  .completion = COMPLETE_KEY,
	  .help = "What a row is" },
	{ .name = "sort",
	  .value = "COLUMN",
	  SETTING(sort),
	  .completion = COMPLETE_COLUMN,
	  .help = "Order the rows by a column or a statistic" },
	{ .name = "top",
	  .letter = 'n',
	  .value = "N",
	  .parse = option_top,
	  SETTING(top),
	  .help = "Rows per table, or all (text: 20; other formats: all)" },
	{ .name = "over",
	  .value = "VALUE",
	  SETTING(over),
	  .help = "Also list single events at or above this; 0 lists all" },
	{ .name = "format",
	  .letter = 'f',
	  .value = "FORMAT",
	  .parse = option_format,
	  SETTING(format),
	  .completion = COMPLETE_CHOICES,
	  .choices = format_names,
	  .help = "How to write the report" },
	{ .name = "json",
	  .letter = 'j',
	  .parse = option_json,
	  SETTING(format),
	  .help = "The same as --format json" },
	{ .name = "table",
	  .value = "NAME",
	  SETTING(table),
	  .completion = COMPLETE_TABLE,
	  .help = "The table that CSV carries" },
	{ .name = "wide",
	  .letter = 'w',
	  SETTING(wide),
	  .help = "In text, never shorten names to fit the width" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  SETTING(output),
	  .completion = COMPLETE_FILE,
	  .help = "Write the report there" },
	{ .name = "fail-if",
	  .value = "EXPR",
	  .parse = option_condition,
	  SETTING(fail_if),
	  .help = "Exit 5 if the total passes a limit, such as 'count>0'" },
	{ .name = "until",
	  .value = "EXPR",
	  .parse = option_condition,
	  SETTING(until),
	  .help = "With -i, print nothing until a report passes EXPR, as in --fail-if; then print "
		  "the latest reports and end" },
	{ .name = "keep",
	  .value = "TIME",
	  .parse = parse_interval,
	  SETTING(keep_ns),
	  .help = "How far back the reports of --until go (30s)" },
	{ .name = "strict",
	  SETTING(strict),
	  .help = "Prefer exact to cheap, and exit 6 if anything was lost" },
	{ .name = "overhead",
	  SETTING(overhead),
	  .help = "Also report what each of this run's BPF programs cost" },
	{ .name = "overhead-histogram",
	  SETTING(times_hooks),
	  .help = "The same, with a histogram of each hook's own time" },
	{ .name = "max-rows",
	  .value = "N",
	  .parse = parse_max_rows,
	  SETTING(max_rows),
	  .help = "Rows per report (10000); the rest go to one row, \"other\"" },
	{ .name = "expire",
	  .value = "TIME",
	  .parse = parse_interval,
	  SETTING(expire_ns),
	  .help = "With -f prom and -i, drop the series of rows that were quiet this long" },
	{ .name = "ready-fd",
	  .value = "N",
	  .parse = parse_ready_fd,
	  SETTING(ready_fd),
	  .help = "Write a newline to this descriptor, and close it, once measuring has "
		  "begun" },
	{ .name = "no-boost",
	  SETTING(no_boost),
	  .help = "Leave rztool's own scheduling priority as it is" },
	{ .name = "verbose",
	  .letter = 'v',
	  SETTING(verbose),
	  .help = "Show the kernel's whole answer if it refuses a program" },
	{ 0 },
};

const struct option_spec help_options[] = {
	{ .name = "help", .letter = 'h', .help = "Show this help" },
	{ 0 },
};

const char *command_refusal(const struct command *command, const char *option)
{
	/* These are other ways to choose cgroups. */
	if (text_has_word("unit container pod", option))
		option = "cgroup";
	if (strcmp(option, "overhead-histogram") == 0)
		option = "overhead";
	for (const struct refusal *refusal = command->refusals; refusal && refusal->option;
	     refusal++)
		if (strcmp(refusal->option, option) == 0)
			return refusal->reason;
	return NULL;
}

struct option_list command_options(const struct command *command)
{
	struct option_list list = { 0 };

	for (const struct option_spec *option = command->options; option && option->name; option++)
		VECTOR_ADD(list, option);
	for (const struct option_spec *option = common_options; !command->run && option->name;
	     option++)
		if (!command_refusal(command, option->name))
			VECTOR_ADD(list, option);
	VECTOR_ADD(list, &help_options[0]);
	return list;
}

bool option_is_own(const struct command *command, const struct option_spec *option)
{
	for (const struct option_spec *own = command->options; own && own->name; own++)
		if (own == option)
			return true;
	return false;
}

static void add_tables(const struct command *command, struct strings *names)
{
	strings_add(names, "rows");
	for (const struct shape *const *shape = command->tables; shape && *shape; shape++)
		strings_add(names, (*shape)->name);
	if (command->over_unit)
		strings_add(names, "events");
	if (command->has_in_flight)
		strings_add(names, "in_flight");
	if (!command_refusal(command, "overhead"))
		strings_add(names, "overhead");
}

void option_choices(const struct command *command, const struct option_spec *option,
		    struct strings *choices)
{
	for (const char *const *choice = option->choices; choice && *choice; choice++)
		strings_add(choices, *choice);
	for (const struct key *key = command->keys; option->completion == COMPLETE_KEY && key->name;
	     key++)
		strings_add(choices, key->name);
	if (option->completion == COMPLETE_TABLE)
		add_tables(command, choices);
	if (option->completion == COMPLETE_COLUMN) {
		struct layout *layout =
			layout_standard(command->columns, IN_ROWS, command->default_by);

		field_names(layout, choices);
		layout_free(layout);
	}
}

char *option_help(const struct command *command, const struct option_spec *option)
{
	struct strings choices = { 0 };
	char *help;
	size_t size;
	FILE *out = memory_stream(&help, &size);

	fputs(option->help, out);
	if (option->completion != COMPLETE_COLUMN)
		option_choices(command, option, &choices);
	for (size_t i = 0; i < choices.count; i++) {
		bool is_default = option->completion == COMPLETE_KEY && command->keys[i].bit &&
				  !(command->keys[i].bit & ~command->default_by);

		fprintf(out, "%s %s%s", i ? "," : ":", choices.items[i],
			is_default ? " (default)" : "");
	}
	memory_stream_close(out);
	strings_free(&choices);
	return help;
}
