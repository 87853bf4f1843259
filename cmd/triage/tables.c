#include "cmd/triage/tables.h"

#include "report/table.h"

#define PID_HELP "The process; null outside the caller's pid namespace."

static const struct column party_columns[PARTY_COUNT + 1] = {
	[PARTY_PID] = { .name = "pid", .role = ROLE_KEY, .unit = UNIT_ID, .help = PID_HELP },
	[PARTY_COMM] = { .name = "comm",
			 .role = ROLE_LABEL,
			 .unit = UNIT_TEXT,
			 .help = "Its name." },
};

static const struct column tally_columns[PARTY_END + 1] = {
	[PARTY_PID] = { .name = "pid", .role = ROLE_KEY, .unit = UNIT_ID, .help = PID_HELP },
	[PARTY_COMM] = { .name = "comm", .role = ROLE_KEY, .unit = UNIT_TEXT, .help = "Its name." },
	[PARTY_COUNT] = { .name = "count",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Findings that name this process." },
	[PARTY_LOST] = { .name = "time_lost_ns",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "Time lost in the findings that name this process." },
};

static const struct shape party_shape = { .columns = party_columns };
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
			   .help = "Why the kind was not checked, or what the check left "
				   "undecided." },
	[CHECK_VICTIMS] = { .name = "victims",
			    .role = ROLE_LIST,
			    .items = &tally_shape,
			    .help = "The victims that its findings name." },
	[CHECK_CULPRITS] = { .name = "culprits",
			     .role = ROLE_LIST,
			     .items = &tally_shape,
			     .help = "The culprits that they name." },
};

#define SEEN(seen_name, seen_unit, seen_help)                                 \
	{                                                                     \
		.name = (seen_name), .role = ROLE_LABEL, .unit = (seen_unit), \
		.flags = ONLY_IF_SET, .help = (seen_help)                     \
	}

static const struct column evidence_columns[SEEN_END + 1] = {
	[SEEN_LOST] = SEEN("time_lost_ns", UNIT_NS,
			   "The part of the finding's lost time that the worst case accounts for."),
	[SEEN_COUNT] = SEEN("count", UNIT_COUNT,
			    "The waits, slow calls, slow requests, retransmits, failures, "
			    "allocations or bursts."),
	[SEEN_P99] = SEEN("p99_ns", UNIT_NS, "The 99th percentile of the victim's waits."),
	[SEEN_MAX] = SEEN("max_ns", UNIT_NS, "The longest of them."),
	[SEEN_CPU] = SEEN("cpu_ns", UNIT_NS,
			  "CPU time: all that a burst used, or the victim's in the window, of "
			  "which up to 2 ms a thread may be missing."),
	[SEEN_CULPRIT_SHARE] = SEEN("culprit_pct", UNIT_PERCENT,
				    "The culprit's share of the waiting, or of the burst."),
	[SEEN_CGROUP] = SEEN("cgroup", UNIT_TEXT, "The cgroup whose limit was reached."),
	[SEEN_QUOTA] = SEEN("quota_ns", UNIT_NS, "Its CPU time per period."),
	[SEEN_PERIOD] = SEEN("period_ns", UNIT_NS, "That period."),
	[SEEN_START] = SEEN("start", UNIT_TIME, "When the burst began."),
	[SEEN_DURATION] = SEEN("duration_ns", UNIT_NS, "How long it lasted."),
	[SEEN_USUAL] = SEEN("usual_pct", UNIT_PERCENT, "The median CPU use, where 100 is one CPU."),
	[SEEN_TID] = SEEN("tid", UNIT_ID, "The thread that is stuck."),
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
	[FINDING_VICTIM] = OBJECT("victim", &party_shape,
				  "The process that lost most, as an object, or null."),
	[FINDING_CULPRIT] =
		OBJECT("culprit", &party_shape, "The process to blame, as an object, or null."),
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
