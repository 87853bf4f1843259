#include "cmd/triage/prose.h"
#include "cmd/triage/rules.h"
#include "cmd/triage/tables.h"
#include "cmd/triage/verdict.h"

static int configure_triage(struct probe *probe, struct error *error)
{
	(void)error;
	probe_add_table(probe, &findings_shape);
	return 0;
}

static int open_triage(struct probe *probe, struct error *error)
{
	return sources_open(probe->state, probe, error);
}

static int read_triage(struct probe *probe, struct report *report, struct error *error)
{
	(void)error;
	verdict_write(probe->state, probe, report);
	sources_attach(probe->state, probe, report);
	return 0;
}

static void close_triage(struct probe *probe)
{
	sources_close(probe->state);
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
	{ "rztool triage --json -o incident.json",
	  "Keep the findings and the reports behind them" },
	{ "rztool triage --fail-if 'count>0' --fail-if 'not_checked>0' -- make check",
	  "Fail a CI job that has any finding, or could not be checked" },
	{ 0 },
};

const struct command triage_command = {
	.name = "triage",
	.question = QUESTION_WHAT_IS_WRONG,
	.summary = "Run the probes together, and rank what is wrong",
	.description =
		"Watches CPUs, files, disks, TCP, system calls and memory in one window, and "
		"prints "
		"findings: who suffered, because of whom, the evidence, and the command to run "
		"next. "
		"They are ranked by the time that the victims lost, and a cause comes before its "
		"symptoms.\n"
		"The kinds are cpu_contention, cpu_throttled, cpu_burst, fs_stall, disk_latency, "
		"tcp_loss, syscall_errors, hung, kernel_alloc and memory_pressure. One whose probe "
		"cannot run here is listed as not checked, and the rest go on; --strict makes that "
		"an error. A target chooses the victims, and a culprit may lie outside it.\n"
		"JSON also has `reports`, with the whole report of each command that ran. CSV "
		"carries the findings, and prom their count and lost time by kind and process.",
	.limits =
		"A wait on a pipe, socket or lock cannot be told from idleness. It is a hang only "
		"for "
		"a process that -p, -t, --comm or PROGRAM names, or on a pipe whose other end the "
		"waiter alone holds; otherwise a remark lists the waiters.\n"
		"Thresholds are fixed, and most are shares of the window, so a long window hides a "
		"short incident: use --interval. A process that is meant to wait, such as a batch "
		"job of low priority, is a victim like any other. Waits in io_uring, AIO and page "
		"faults show only as disk_latency, memory_pressure or hung.",
	.examples = examples,
	.refusals = refusals,
	.style = { .title = "Triage",
		   .nothing = "No findings.",
		   .leaders = FINDING_KINDS,
		   .print_body = prose_print },
	.keys = (const struct key[]){ { 0 } },
	.columns = check_columns,
	.default_sort = "kind",
	.default_table = "findings",
	.tables = (const struct shape *const[]){ &findings_shape, NULL },
	.state_size = sizeof(struct sources),
	.configure = configure_triage,
	.open = open_triage,
	.read = read_triage,
	.close = close_triage,
};
