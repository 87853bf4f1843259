#include "cmd/runqlat/columns.h"

static char *describe_blamed(const struct row *item)
{
	return xasprintf("CPU held by %s (%s)", row_text(item, BLAMED_COMM),
			 row_has(item, BLAMED_PID) ? show_count(row_number(item, BLAMED_PID)).text
						   : "another pid namespace");
}

static char *describe_quota(const struct row *item)
{
	const char *cgroup = row_text(item, row_has(item, QUOTA_NAME) ? QUOTA_NAME : QUOTA_CGROUP);

	if (!row_has(item, QUOTA_QUOTA))
		return xasprintf("throttled by a lifted quota in %s", cgroup);
	return xasprintf("throttled to %s per %s in %s",
			 show_round_ns(row_number(item, QUOTA_QUOTA)).text,
			 show_round_ns(row_number(item, QUOTA_PERIOD)).text, cgroup);
}

static const struct column blamed_columns[BLAMED_END + 1] = {
	[BLAMED_PID] = { KEY_COLUMN("pid", NULL, UNIT_ID),
			 .help = "The process that held the CPU." },
	[BLAMED_COMM] = { LABEL_COLUMN("comm", NULL, UNIT_TEXT), .help = "Its name." },
	[BLAMED_STARTED] = { KEY_COLUMN("started_ns", NULL, UNIT_NS),
			     .help = "When it started, since boot." },
	[BLAMED_WAIT] = { SUM_COLUMN("wait_ns", "WAITED", UNIT_NS),
			  .help = "How long it held the CPU during the waits." },
};

static const struct column quota_columns[QUOTA_END + 1] = {
	[QUOTA_CGROUP] = { KEY_COLUMN("cgroup", NULL, UNIT_TEXT),
			   .help = "The cgroup whose quota ran out." },
	[QUOTA_QUOTA] = { KEY_COLUMN("quota_ns", NULL, UNIT_NS),
			  .help = "Its CPU time per period; null if the limit was lifted during "
				  "the wait." },
	[QUOTA_PERIOD] = { KEY_COLUMN("period_ns", NULL, UNIT_NS), .help = "Its period." },
	[QUOTA_THROTTLED] = { SUM_COLUMN("throttled_ns", "WAITED", UNIT_NS),
			      .help = "How long this quota held the threads back." },
	[QUOTA_NAME] = { LABEL_COLUMN("cgroup_name", NULL, UNIT_TEXT),
			 .flags = NOT_IN_PROM | ONLY_IF_SET,
			 .help = "That cgroup as a pod, container or unit, if it is one." },
};

static const struct shape blamed_shape = {
	.title = "CAUSE", .columns = blamed_columns, .sort = "wait_ns", .describe = describe_blamed
};
static const struct shape quota_shape = { .title = "CAUSE",
					  .columns = quota_columns,
					  .sort = "throttled_ns",
					  .describe = describe_quota };

const struct column runqlat_columns[COL_END + 1] = {
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT), .help = "Waits for a CPU." },
	[COL_LATENCY] = { DIST_COLUMN("latency_ns", "WAITED", UNIT_NS), .in = IN_ROWS | IN_EVENTS,
			  LATENCY_STATISTICS,
			  .help = "Time from becoming runnable to running, throttling included." },
	[COL_THROTTLED] = { SUM_COLUMN("throttled_ns", "THROTTLED", UNIT_NS),
			    .in = IN_ROWS | IN_EVENTS | IN_FLIGHT, .flags = TEXT_DETAIL,
			    .help = "The part of that time imposed by a CPU quota." },
	[COL_BLAMED] = { LIST_COLUMN("blamed", &blamed_shape), .in = IN_ROWS | IN_FLIGHT,
			 .help = "The processes that held the CPU meanwhile, the worst first." },
	[COL_QUOTAS] = { LIST_COLUMN("throttled_by", &quota_shape), .in = IN_ROWS | IN_FLIGHT,
			 .help = "The quotas behind throttled_ns." },
	[COL_UNATTRIBUTED] = { SUM_COLUMN("unattributed_ns", NULL, UNIT_NS),
			       .help = "Waiting time that is neither throttled nor blamed." },
};
