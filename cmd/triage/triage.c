#include <stdlib.h>

#include "cmd/triage/bursts.h"
#include "cmd/triage/follow_up.h"
#include "cmd/triage/narrowing.h"
#include "cmd/triage/own_probe.h"
#include "cmd/triage/own_tables.h"
#include "cmd/triage/prose.h"
#include "cmd/triage/verdict.h"
#include "system/cgroup_name.h"

/* Text needs the row of every kind, whatever -n says. */
#define MOST_KINDS 64

struct triage {
	struct sources sources;
	struct index ongoing; /* see verdict.h */
};

static const struct shape *const tables[] = {
	&findings_shape, &leads_shape, &failures_shape, &reclaim_shape, &bursts_shape, NULL,
};

static int configure_triage(struct probe *probe, struct error *error)
{
	(void)error;
	for (size_t i = 0; tables[i]; i++)
		probe_add_table(probe, tables[i]);
	return 0;
}

static int open_triage(struct probe *probe, struct error *error)
{
	struct triage *triage = probe->state;

	return sources_open(&triage->sources, probe, error);
}

static void gather_reports(struct diagnosis *diagnosis, const struct sources *sources,
			   struct report *report)
{
	const struct probe *own = sources->probes[FROM_OWN_HOOKS];

	for (enum source source = 0; source < SOURCES; source++)
		diagnosis->reports[source] = sources_report(sources, source);
	diagnosis->watched_share = 1;
	if (!diagnosis->reports[FROM_OWN_HOOKS])
		return;
	diagnosis->reports[FROM_OWN_HOOKS] = report;
	diagnosis->lacks_bursts = !own_probe_fill_tables(own, report);
	diagnosis->watched_share = own_probe_watched_share(own);
}

/* A rule knows only that a report is missing. The reason is the source's. */
static void explain_missing_sources(struct diagnosis *diagnosis, const struct sources *sources)
{
	for (size_t i = 0; i < rule_count; i++) {
		struct check *check = &diagnosis->checks[i];

		if (!check->missing || check->remark)
			continue;

		unsigned int needed = check->missing & rules[i]->needs;
		const struct error *failure = sources_failure(
			sources, (enum source)__builtin_ctz(needed ? needed : check->missing));

		check->remark = xasprintf("%s%s%s", failure->message, *failure->remedy ? ". " : "",
					  failure->remedy);
	}
}

/* A mistyped name has no findings either, and must not pass for a healthy service. */
static void note_if_target_is_empty(const struct diagnosis *diagnosis, struct report *report)
{
	const struct table *members = source_table(diagnosis, FROM_TARGET, "rows");

	if (members && !members->rows.count)
		report_note(report, "the target holds nothing: no such process exists");
}

/* Sampling a suspect holds up the run for a moment, which a short interval cannot spare. */
static bool has_time_to_sample(const struct probe *probe, const struct report *report)
{
	return report->ended != ENDED_INTERVAL || probe->interval_ns >= NS_PER_S;
}

static int read_triage(struct probe *probe, struct report *report, struct error *error)
{
	struct triage *triage = probe->state;
	const struct target *target = &probe->settings->target;
	struct block_devices disks = { 0 };
	struct diagnosis diagnosis = {
		.disks = &disks,
		.name_cgroup = cgroup_title,
		.evidence =
			report_table(report, findings_shape.name)->layout->items[FINDING_EVIDENCE],
		.duration_ns = report->duration_ns,
		.names_processes = target_names_processes(target),
		.runs_program = target->program,
	};

	(void)error;
	block_devices_read(&disks);
	gather_reports(&diagnosis, &triage->sources, report);
	diagnosis_make(&diagnosis);
	explain_missing_sources(&diagnosis, &triage->sources);

	struct ranking ranking = rank_findings(&diagnosis);

	follow_up(&ranking, &triage->ongoing, has_time_to_sample(probe, report));
	verdict_write(&diagnosis, &ranking, probe, &triage->ongoing, report);
	note_if_target_is_empty(&diagnosis, report);
	narrow_to_target(&diagnosis, &triage->sources, report);
	free(ranking.findings.items);
	free(ranking.leads.items);
	diagnosis_free(&diagnosis);
	block_devices_free(&disks);
	sources_attach(&triage->sources, probe, report);
	return 0;
}

static void close_triage(struct probe *probe)
{
	struct triage *triage = probe->state;

	sources_close(&triage->sources);
	index_free(&triage->ongoing, free);
}

static struct example describe_kind(size_t position)
{
	return position < rule_count
		       ? (struct example){ rules[position]->name, rules[position]->help }
		       : (struct example){ 0 };
}

static const struct refusal refusals[] = {
	{ "by", "each finding names its own victim and culprit" },
	{ "sort", "findings are ranked by the time that their victims lost" },
	{ "over", "it lists no single events; the next command of a finding does" },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool triage", "Why is this machine slow?" },
	{ "rztool triage -p \"$(pidof nginx)\" -d 30", "What holds one service back" },
	{ "rztool triage -d inf -i 1 --until 'count>0'", "Wait for a stall that comes and goes" },
	{ "rztool triage --json -o incident.json",
	  "Keep the findings and the reports behind them" },
	{ "rztool triage --fail-if 'count>0' --fail-if 'not_checked>0' -- make check",
	  "Fail a CI job that has any finding, or could not be checked" },
	{ 0 },
};

const struct command triage_command = {
	.name = "triage",
	.question = QUESTION_WHAT_IS_WRONG,
	.summary = "Find out why a service or the machine is slow",
	.description =
		"Watches CPUs, waits, sockets, files, disks, limits and memory in one window, and "
		"prints findings: who suffered, because of whom, the evidence, and the command to "
		"run next. They are ranked by the time that the victims lost, and a cause comes "
		"before its symptoms. What is true, but may do no harm, is listed after them as a "
		"lead.\n"
		"A target chooses the victims, and their cause may lie outside it. A kind whose "
		"probe cannot run here is listed as not checked, and the rest go on; --strict "
		"makes that an error.\n"
		"JSON also has `reports`, with the report of each command that ran. CSV carries "
		"the findings, and prom their count and lost time by kind and process.",
	.limits =
		"Thresholds are fixed, and most are shares of the window, so a long window hides "
		"a short incident: use --interval. A process that is meant to wait, such as a "
		"batch job of low priority, is a victim like any other. A long poll that passes "
		"through a proxy on this host cannot be told from a slow peer.\n"
		"Where a CPU makes over 100,000 system calls a second, failed calls and the "
		"kernel's allocations are watched for a twentieth of the time, and the report says "
		"so. With --strict or PROGRAM they are watched throughout.",
	.terms_title = "Kinds of finding",
	.term = describe_kind,
	.examples = examples,
	.refusals = refusals,
	.style = { .title = "Triage",
		   .nothing = "No findings.",
		   .leaders = MOST_KINDS,
		   .print_body = prose_print },
	.keys = (const struct key[]){ { 0 } },
	.columns = check_columns,
	.default_sort = "kind",
	.default_table = "findings",
	.tables = tables,
	.state_size = sizeof(struct triage),
	.configure = configure_triage,
	.open = open_triage,
	.read = read_triage,
	.close = close_triage,
};
