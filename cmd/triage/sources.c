#include "cmd/triage/sources.h"

#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/options.h"
#include "cmd/triage/stalls.h"
#include "loader/open.h"

#define MOST_WORDS 8
#define MACHINE_COUNTERS "cpu.busy,pressure,mem.oom_kills,mem.major_faults,mem.available_bytes"

/* Each as the user would type it. */
static const char *const command_lines[SOURCES][MOST_WORDS] = {
	[FROM_STALLS] = { "triage" },
	[FROM_RUNQLAT] = { "runqlat" },
	[FROM_BIOSIZE] = { "biosize", "--by", "device,op,process" },
	[FROM_TCPRETRANS] = { "tcpretrans" },
	[FROM_KMALLOC] = { "kmalloc", "--by", "process,site" },
	[FROM_COUNTERS] = { "counters", "--by", "name", "--rate", "10", "-e", MACHINE_COUNTERS },
};

/* The other counters of a cgroup are perf events, which cost time at each of its switches. */
static const char *const counters_of_cgroup[MOST_WORDS] = {
	"counters", "--by", "name", "--rate", "10", "-e", "pressure",
};

static int check_target(const struct command *command, enum source source,
			const struct target *target, struct error *error)
{
	const char *refusal = target->tids.count ? command_refusal(command, "tid") : NULL;

	if (source == FROM_COUNTERS && target_names_processes(target))
		refusal = "the kernel keeps pressure only for the machine and for cgroups";
	return refusal ? fail(error, STATUS_USAGE, "%s", refusal) : 0;
}

static int apply_line(struct probe *probe, struct settings *settings, const char *const *line,
		      struct error *error)
{
	struct arguments arguments = { .command = probe->command,
				       .settings = settings,
				       .state = probe->state };
	char *words[MOST_WORDS] = { 0 };
	int count = 0;

	for (; line[count]; count++)
		words[count] = (char *)line[count];
	return arguments_parse(&arguments, count, words, error);
}

/* Few processes use a disk, and those rows are the largest. */
static uint32_t rows_for(enum source source, uint32_t max_rows)
{
	return source == FROM_BIOSIZE ? (max_rows + 3) / 4 : max_rows;
}

static struct probe *open_source(enum source source, const struct settings *asked,
				 struct settings *settings, struct error *error)
{
	const char *const *line = source == FROM_COUNTERS && asked->target.cgroups.count
					  ? counters_of_cgroup
					  : command_lines[source];
	const struct command *command =
		source == FROM_STALLS ? &stalls_command : command_find(line[0], error);
	struct probe *probe = probe_new(command, settings);

	/* The target stays the caller's. */
	*settings = (struct settings){ .interval_ns = asked->interval_ns,
				       .target = asked->target,
				       .format = FORMAT_JSON,
				       .strict = asked->strict,
				       .verbose = asked->verbose,
				       .is_part = true,
				       .max_rows = rows_for(source, asked->max_rows),
				       .ready_fd = -1 };
	if (!check_target(command, source, &asked->target, error) &&
	    !apply_line(probe, settings, line, error) && !probe_configure(probe, error) &&
	    !probe_open(probe, error))
		return probe;
	probe_free(probe);
	return NULL;
}

int sources_open(struct sources *sources, struct probe *triage, struct error *error)
{
	for (enum source source = 0; source < SOURCES; source++) {
		struct error *refusal = &sources->refusals[source];

		sources->probes[source] =
			open_source(source, triage->settings, &sources->settings[source], refusal);
		if (sources->probes[source]) {
			VECTOR_ADD(triage->parts, sources->probes[source]);
		} else if (triage->settings->strict && source != FROM_COUNTERS) {
			*error = *refusal;
			return error_prefix(error, "--strict needs every check");
		} else if (!triage->limitation.status) {
			triage->limitation = *refusal;
			error_prefix(&triage->limitation, "it leaves checks out");
		}
	}
	if (triage->parts.count)
		return 0;
	*error = sources->refusals[FROM_STALLS];
	return -1;
}

const struct error *sources_failure(const struct sources *sources, enum source source)
{
	const struct probe *probe = sources->probes[source];

	return !probe ? &sources->refusals[source] : probe->failure.status ? &probe->failure : NULL;
}

static bool has_overflowed(const struct table *table)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (row_is_other(table->rows.items[i]))
			return true;
	return false;
}

void sources_attach(const struct sources *sources, const struct probe *triage,
		    struct report *report)
{
	enum format format = triage->settings->format;
	size_t top = triage->settings->top ? triage->settings->top : SIZE_MAX;

	report->has_parts = true;
	for (enum source source = 0; source < SOURCES; source++) {
		const struct probe *probe = sources->probes[source];

		if (sources_failure(sources, source))
			continue;
		/* No finding rests on the single samples of a counter. */
		for (int i = 0; source != FROM_COUNTERS && i < LOSS_REASONS; i++)
			report->lost[i] += probe->report->lost[i];
		if (has_overflowed(probe->report->rows))
			report_note(report, "a table was full, so findings may be missing; a "
					    "target or a larger --max-rows avoids that");
		if (probe->report->in_flight && probe->report->in_flight->omitted)
			report_note(report,
				    "%s could not list all that was under way, so findings may be "
				    "missing",
				    probe->command->name);
		if (source == FROM_STALLS || (format != FORMAT_JSON && format != FORMAT_HTML))
			continue;
		if (probe->report->in_flight)
			table_cut(probe->report->in_flight, MAX_IN_FLIGHT);
		report_arrange(probe->report, &probe->order, top);
		report_add_part(report, probe->report);
	}
}

void sources_close(struct sources *sources)
{
	for (enum source source = 0; source < SOURCES; source++) {
		probe_free(sources->probes[source]);
		strings_free(&sources->settings[source].by);
	}
}
