/*
 * A target chooses the victims, but their cause may lie outside it. So most sources watch the whole
 * machine even then, and a second `top` lists the processes that the target holds. Where that
 * cannot run, or the target is single threads, every source is given the target instead.
 */
#include "cmd/triage/sources.h"

#include <stdlib.h>

#include "cli/arguments.h"
#include "cli/options.h"
#include "cmd/triage/own_probe.h"
#include "loader/open.h"

#define MOST_WORDS 10
#define MACHINE_COUNTERS "cpu.busy,pressure,mem.oom_kills,mem.major_faults,mem.available_bytes"

static const struct {
	bool keeps_target;
	const char *line[MOST_WORDS]; /* as the user would type it */
	bool notes_are_gaps; /* its notes say what it could not see, so triage repeats them */
} plans[SOURCES] = {
	[FROM_TARGET] = { true, { "top" }, false },
	[FROM_OWN_HOOKS] = { true, { "triage" }, false },
	[FROM_RUNQLAT] = { false, { "runqlat" }, false },
	[FROM_WAITS] = { false, { "waits", "--by", "process,wait,object,waker" }, true },
	[FROM_SOCKETS] = { false, { "sockets", "--light" }, true },
	[FROM_TOP] = { false, { "top", "--by", "process,cgroup" }, true },
	[FROM_BIOSIZE] = { false, { "biosize", "--by", "device,op,process" }, false },
	[FROM_TCPRETRANS] = { false, { "tcpretrans" }, false },
	[FROM_KMALLOC] = { true, { "kmalloc", "--by", "process,site" }, false },
	[FROM_COUNTERS] = { true,
			    { "counters", "--by", "name", "--rate", "10", "-e", MACHINE_COUNTERS },
			    false },
};

/* The other counters of a cgroup are perf events, which cost time at each of its switches. */
static const char *const counters_of_cgroup[MOST_WORDS] = {
	"counters", "--by", "name", "--rate", "10", "-e", "pressure",
};

const char *source_command(enum source source)
{
	return plans[source].line[0];
}

static int check_target(const struct command *command, enum source source,
			const struct target *target, struct error *error)
{
	const char *refusal = target->tids.count ? command_refusal(command, "tid") : NULL;

	if (source == FROM_COUNTERS && target_names_processes(target))
		refusal = "the kernel keeps pressure only for the machine and for cgroups";
	return refusal ? fail(error, STATUS_USAGE, "%s", refusal) : 0;
}

struct probe *source_open(const struct command *command, struct settings *settings,
			  const char *const *line, struct error *error)
{
	struct probe *probe = probe_new(command, settings);
	struct arguments arguments = { .command = command,
				       .settings = settings,
				       .state = probe->state };
	char *words[MOST_WORDS] = { 0 };
	int count = 0;

	for (; line[count]; count++)
		words[count] = (char *)line[count];
	if (!arguments_parse(&arguments, count, words, error) && !probe_configure(probe, error) &&
	    !probe_open(probe, error))
		return probe;
	probe_free(probe);
	return NULL;
}

/* Few processes use a disk, and those rows are the largest. */
static uint32_t rows_for(enum source source, uint32_t max_rows)
{
	return source == FROM_BIOSIZE ? (max_rows + 3) / 4 : max_rows;
}

static struct probe *open_planned(struct sources *sources, enum source source,
				  const struct settings *asked, struct error *error)
{
	struct settings *settings = &sources->settings[source];
	const char *const *line = source == FROM_COUNTERS && asked->target.cgroups.count
					  ? counters_of_cgroup
					  : plans[source].line;
	const struct command *command =
		source == FROM_OWN_HOOKS ? &own_probe_command : command_find(line[0], error);

	*settings = (struct settings){ .duration_ns = asked->duration_ns,
				       .interval_ns = asked->interval_ns,
				       .format = FORMAT_JSON,
				       .strict = asked->strict,
				       .verbose = asked->verbose,
				       .is_part = true,
				       .max_rows = rows_for(source, asked->max_rows),
				       .ready_fd = -1 };
	/* The target stays the caller's. */
	if (plans[source].keeps_target || !sources->probes[FROM_TARGET])
		settings->target = asked->target;
	if (check_target(command, source, &settings->target, error))
		return NULL;
	return source_open(command, settings, line, error);
}

struct opening {
	struct sources *sources;
	const struct settings *asked;
	enum source next;
};

static void open_the_rest(void *context)
{
	struct opening *opening = context;

	while (opening->next < SOURCES) {
		enum source source = opening->next++;

		opening->sources->probes[source] =
			open_planned(opening->sources, source, opening->asked,
				     &opening->sources->refusals[source]);
	}
}

int sources_open(struct sources *sources, struct probe *triage, struct error *error)
{
	const struct settings *asked = triage->settings;
	bool lists_target = !target_is_everything(&asked->target) && !asked->target.tids.count;

	/* What the others watch depends on whether this one runs. */
	if (lists_target)
		sources->probes[FROM_TARGET] =
			open_planned(sources, FROM_TARGET, asked, &sources->refusals[FROM_TARGET]);

	struct opening opening = { sources, asked, FROM_TARGET + 1 };

	loader_while_verifying(open_the_rest, &opening);
	open_the_rest(&opening);
	loader_while_verifying(NULL, NULL);
	for (enum source source = lists_target ? FROM_TARGET : FROM_TARGET + 1; source < SOURCES;
	     source++) {
		struct error *refusal = &sources->refusals[source];

		if (sources->probes[source]) {
			VECTOR_ADD(triage->parts, sources->probes[source]);
		} else if (asked->strict && source != FROM_COUNTERS) {
			*error = *refusal;
			return error_prefix(error, "--strict needs every check");
		} else if (!triage->limitation.status) {
			triage->limitation = *refusal;
			error_prefix(&triage->limitation, "it leaves checks out");
		}
	}
	if (sources->probes[FROM_OWN_HOOKS] && sources->probes[FROM_KMALLOC])
		own_probe_pace_too(sources->probes[FROM_OWN_HOOKS], sources->probes[FROM_KMALLOC]);
	if (triage->parts.count)
		return 0;
	*error = sources->refusals[FROM_OWN_HOOKS];
	return -1;
}

struct report *sources_report(const struct sources *sources, enum source source)
{
	const struct probe *probe = sources->probes[source];

	return probe && !probe->failure.status ? probe->report : NULL;
}

const struct error *sources_failure(const struct sources *sources, enum source source)
{
	const struct probe *probe = sources->probes[source];

	return probe ? &probe->failure : &sources->refusals[source];
}

static bool has_overflowed(const struct table *table)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (row_is_other(table->rows.items[i]))
			return true;
	return false;
}

static void add_losses(const struct report *part, enum source source, struct report *report)
{
	/* No finding rests on the single samples of a counter. */
	for (int i = 0; source != FROM_COUNTERS && i < LOSS_REASONS; i++)
		report->lost[i] += part->lost[i];
	for (size_t i = 0; i < part->table_count; i++) {
		const struct table *table = part->tables[i];

		if (has_overflowed(table))
			report_note(report, "a table was full, so findings may be missing; a "
					    "larger --max-rows avoids that");
		if (table->omitted && source != FROM_COUNTERS)
			report_note(report,
				    "%s could not list all of %s, so findings may be missing",
				    part->command, table->layout->name);
	}
	for (size_t i = 0; plans[source].notes_are_gaps && i < part->notes.count; i++)
		report_note(report, "%s: %s", part->command, part->notes.items[i]);
}

void sources_attach(const struct sources *sources, const struct probe *triage,
		    struct report *report)
{
	size_t top = triage->settings->top ? triage->settings->top : SIZE_MAX;

	report->has_parts = true;
	for (enum source source = 0; source < SOURCES; source++) {
		struct report *part = sources_report(sources, source);

		if (!part)
			continue;
		add_losses(part, source, report);
		if (source == FROM_OWN_HOOKS || source == FROM_TARGET)
			continue;
		if (part->in_flight)
			table_cut(part->in_flight, MAX_IN_FLIGHT);
		report_arrange(part, &sources->probes[source]->order, top);
		report_add_part(report, part);
	}
}

void sources_close(struct sources *sources)
{
	for (enum source source = 0; source < SOURCES; source++) {
		probe_free(sources->probes[source]);
		strings_free(&sources->settings[source].by);
	}
}
