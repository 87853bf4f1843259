#include "cmd/triage/tables.h"

#include "report/wait_chain.h"

#include "report/table.h"

#define PID_HELP "The process; null outside the caller's pid namespace."

static const struct column process_columns[NAMED_COUNT + 1] = {
	[NAMED_PID] = { .name = "pid", .role = ROLE_KEY, .unit = UNIT_ID, .help = PID_HELP },
	[NAMED_COMM] = { .name = "comm",
			 .role = ROLE_LABEL,
			 .unit = UNIT_TEXT,
			 .help = "Its name." },
};

static const struct column tally_columns[NAMED_END + 1] = {
	[NAMED_PID] = { .name = "pid", .role = ROLE_KEY, .unit = UNIT_ID, .help = PID_HELP },
	[NAMED_COMM] = { .name = "comm", .role = ROLE_KEY, .unit = UNIT_TEXT, .help = "Its name." },
	[NAMED_COUNT] = { .name = "count",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Findings that name this process." },
	[NAMED_LOST] = { .name = "time_lost_ns",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "Time lost in the findings that name this process." },
};

static const struct shape process_shape = { .columns = process_columns };
static const struct shape tally_shape = { .title = "PROCESS",
					  .columns = tally_columns,
					  .sort = "time_lost_ns" };

const struct column check_columns[CHECK_END + 1] = {
	[CHECK_KIND] = { .name = "kind",
			 .header = "KIND",
			 .role = ROLE_KEY,
			 .unit = UNIT_TEXT,
			 .help = "What was looked for. Every kind has a row." },
	[CHECK_COUNT] = { .name = "count",
			  .header = "FINDINGS",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Findings; null if the kind was not checked." },
	[CHECK_LOST] = { .name = "time_lost_ns",
			 .header = "LOST",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "Time that the victims lost. A cause and its symptom both count "
				 "it." },
	[CHECK_SKIPPED] = { .name = "not_checked",
			    .header = "NOT-CHECKED",
			    .role = ROLE_SUM,
			    .unit = UNIT_COUNT,
			    .help = "Checks that could not be made: 1 or 0 for one kind in one "
				    "report." },
	[CHECK_REMARK] = { .name = "remark",
			   .header = "REMARK",
			   .role = ROLE_LABEL,
			   .unit = UNIT_TEXT,
			   .flags = NOT_IN_PROM,
			   .help = "Why the kind was not checked, or was checked only in part." },
	[CHECK_VICTIMS] = { .name = "victims",
			    .role = ROLE_LIST,
			    .items = &tally_shape,
			    .help = "The victims that its findings name." },
	[CHECK_CULPRITS] = { .name = "culprits",
			     .role = ROLE_LIST,
			     .items = &tally_shape,
			     .help = "The culprits that they name." },
	[CHECK_LEADS] = { .name = "leads",
			  .header = "LEADS",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Leads, which are no part of count." },
};

#define SEEN(seen_name, seen_unit, seen_help)                                 \
	{                                                                     \
		.name = (seen_name), .role = ROLE_LABEL, .unit = (seen_unit), \
		.flags = ONLY_IF_SET, .help = (seen_help)                     \
	}

static const struct column evidence_columns[SEEN_END + 1] = {
	[SEEN_LOST] = SEEN("time_lost_ns", UNIT_NS,
			   "The part of the finding's lost time that the worst case accounts for."),
	[SEEN_COUNT] = SEEN(
		"count", UNIT_COUNT,
		"The waits, replies, failures, exits or other events that the summary counts."),
	[SEEN_P99] = SEEN("p99_ns", UNIT_NS, "The 99th percentile of the victim's waits."),
	[SEEN_MAX] = SEEN("max_ns", UNIT_NS, "The longest of them."),
	[SEEN_CPU] = SEEN("cpu_ns", UNIT_NS,
			  "CPU time: all that a burst used, or that of the victim in the window."),
	[SEEN_CULPRIT_SHARE] = SEEN("culprit_pct", UNIT_PERCENT,
				    "The culprit's share of the waiting, or of the burst."),
	[SEEN_CGROUP] = SEEN("cgroup", UNIT_TEXT, "The cgroup whose limit was reached."),
	[SEEN_QUOTA] = SEEN("quota_ns", UNIT_NS, "Its CPU time per period."),
	[SEEN_PERIOD] = SEEN("period_ns", UNIT_NS, "That period."),
	[SEEN_START] = SEEN("start", UNIT_TIME, "When the burst began."),
	[SEEN_DURATION] = SEEN("duration_ns", UNIT_NS, "How long it lasted."),
	[SEEN_USUAL] = SEEN("usual_pct", UNIT_PERCENT, "The median CPU use, where 100 is one CPU."),
	[SEEN_TID] = SEEN("tid", UNIT_ID, "The thread that is stuck or busy."),
	[SEEN_SYSCALL] = SEEN("syscall", UNIT_TEXT, "The call that is slow, stuck or failing."),
	[SEEN_ERRNO] = SEEN("errno", UNIT_TEXT, "Its error."),
	[SEEN_WCHAN] = SEEN("wchan", UNIT_TEXT, "The kernel function that the thread sleeps in."),
	[SEEN_PATH] =
		SEEN("path", UNIT_TEXT,
		     "The file, pipe or socket; of failures, the commonest path in a sample."),
	[SEEN_MOUNT] = SEEN("mount", UNIT_TEXT, "The file's mount point."),
	[SEEN_DEVICE] = SEEN("device", UNIT_TEXT, "The disk."),
	[SEEN_OP] = SEEN("op", UNIT_TEXT, "What it was asked to do."),
	[SEEN_LADDR] = SEEN("laddr", UNIT_TEXT, "The local address of the worst flow."),
	[SEEN_LPORT] = SEEN("lport", UNIT_ID, "Its local port."),
	[SEEN_RADDR] = SEEN("raddr", UNIT_TEXT, "Its remote address."),
	[SEEN_RPORT] = SEEN("rport", UNIT_ID, "Its remote port."),
	[SEEN_SITE] = SEEN("site", UNIT_TEXT, "The kernel function that allocated."),
	[SEEN_BYTES] = SEEN("allocated_bytes", UNIT_BYTES, "What it was given."),
	[SEEN_RECLAIM] = SEEN("reclaim_ns", UNIT_NS, "Time that the victim spent freeing memory."),
	[SEEN_PAGING] = SEEN("paging_ns", UNIT_NS,
			     "Time that it slept for swap or evicted pages, or under memory.high."),
	[SEEN_PRESSURE] = SEEN("pressure_pct", UNIT_PERCENT,
			       "The share of the window in which some task waited for memory."),
	[SEEN_OOM_KILLS] = SEEN("oom_kills", UNIT_COUNT, "Processes killed for want of memory."),
	[SEEN_ENDPOINT] =
		SEEN("endpoint", UNIT_TEXT, "The address and port, or the path, of the server."),
	[SEEN_P50] = SEEN("p50_ns", UNIT_NS, "The median time of its replies."),
	[SEEN_UNANSWERED] =
		SEEN("unanswered", UNIT_COUNT, "Requests that had no reply by the end."),
	[SEEN_UNANSWERED_AGE] = SEEN("unanswered_ns", UNIT_NS, "The age of the oldest of them."),
	[SEEN_UNREAD] = SEEN("unread_bytes", UNIT_BYTES, "What the reader has not read."),
	[SEEN_THREADS] = SEEN("threads", UNIT_COUNT, "The threads that waited for the lock."),
	[SEEN_FUNCTION] = SEEN("function", UNIT_TEXT,
			       "The function in which the culprit spent most of a short sample."),
	[SEEN_RESOURCE] = SEEN("resource", UNIT_TEXT, "What ran out, as in the limits of top."),
	[SEEN_SETTING] = SEEN("setting", UNIT_TEXT, "Where the limit is set."),
	[SEEN_LIMIT] = SEEN("limit", UNIT_COUNT, "Its value, in bytes or as a count."),
	[SEEN_USED] = SEEN("used", UNIT_COUNT, "The use, in the same unit."),
	[SEEN_GROWTH] = SEEN("growth_bytes", UNIT_BYTES, "The growth in one second."),
	[SEEN_TIME_LEFT] = SEEN("time_left_ns", UNIT_NS, "The time until the limit, at that rate."),
	[SEEN_STATUS] = SEEN("status", UNIT_ID, "The exit status."),
	[SEEN_SIGNAL] = SEEN("signal", UNIT_TEXT, "The signal that ended the process."),
	[SEEN_CPU_NUMBER] = SEEN("cpu", UNIT_ID, "The CPU that lost most."),
	[SEEN_CPU_SHARE] = SEEN("cpu_pct", UNIT_PERCENT, "The share of its time that it lost."),
	[SEEN_SOURCE] = SEEN("source", UNIT_TEXT, "Its most frequent interrupt."),
};

static const struct shape evidence_shape = { .columns = evidence_columns };

#define LABEL(label_name, label_header, label_unit, label_help)                     \
	{                                                                           \
		.name = (label_name), .header = (label_header), .role = ROLE_LABEL, \
		.unit = (label_unit), .help = (label_help)                          \
	}
#define OBJECT(object_name, object_shape, object_help)                        \
	{                                                                     \
		.name = (object_name), .role = ROLE_LIST, .flags = IS_OBJECT, \
		.items = (object_shape), .help = (object_help)                \
	}

static const struct column finding_columns[FINDING_END + 1] = {
	[FINDING_RANK] = LABEL("rank", "RANK", UNIT_ID, "Its place in its own report, from 1."),
	[FINDING_KIND] = LABEL("kind", "KIND", UNIT_TEXT, "One of the kinds in rows."),
	[FINDING_SUMMARY] = LABEL("summary", "SUMMARY", UNIT_TEXT,
				  "The finding, for people. Its wording may change."),
	[FINDING_VICTIM] = OBJECT("victim", &process_shape,
				  "The process that lost most, as an object, or null."),
	[FINDING_CULPRIT] =
		OBJECT("culprit", &process_shape, "The process to blame, as an object, or null."),
	[FINDING_LOST] = { .name = "time_lost_ns",
			   .header = "LOST",
			   .role = ROLE_GAUGE,
			   .unit = UNIT_NS,
			   .help = "Time that all its victims lost, summed over threads; null "
				   "where no loss can be measured." },
	[FINDING_OTHERS] = LABEL("other_victims", NULL, UNIT_COUNT,
				 "Further processes that suffered from the same cause."),
	[FINDING_CAUSE] = LABEL("symptom_of", NULL, UNIT_ID,
				"The rank of the finding that explains this one, or null."),
	[FINDING_EVIDENCE] = OBJECT(
		"evidence", &evidence_shape,
		"What was measured of the worst case, as an object with the fields that apply."),
	[FINDING_NEXT] =
		LABEL("next", "NEXT", UNIT_TEXT, "The command to run next, quoted for a shell."),
	[FINDING_TIME] = LABEL("time", NULL, UNIT_TIME,
			       "The start of its own report, which a merge would otherwise lose."),
	[FINDING_SUBJECT] =
		LABEL("subject", NULL, UNIT_TEXT,
		      "With the kind, what makes findings one incident from report to report."),
	[FINDING_SINCE] = LABEL("since", NULL, UNIT_TIME,
				"With --interval: the start of the first of the reports in a row "
				"that had this incident."),
	[FINDING_CHAIN] = OBJECT(
		"chain", &chains_shape,
		"The victim's wait followed to its root, as in the chains of waits, or null."),
};

/* Release 0.1.0 wrote no subject, so the name of the victim stands in for it. */
static char *identify_finding(const struct row *finding)
{
	const char *kind = row_text(finding, FINDING_KIND),
		   *subject = row_text_of(finding, "subject");
	const struct table *victim = finding->values[FINDING_VICTIM].table;

	if (!subject && row_has(finding, FINDING_VICTIM) && victim->rows.count)
		subject = row_text_of(victim->rows.items[0], "comm");
	return xasprintf("%s %s", kind ? kind : "", subject ? subject : "");
}

const struct shape findings_shape = {
	.name = "findings",
	.help = "The findings, the most serious first, and each symptom after its cause.",
	.columns = finding_columns,
	.identify = identify_finding,
};

const struct shape leads_shape = {
	.name = "leads",
	.help = "What is true, but of which the kernel cannot tell whether it hurts. They have the "
		"fields of findings.",
	.columns = finding_columns,
	.identify = identify_finding,
};
