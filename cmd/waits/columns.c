#include "cmd/waits/columns.h"

const struct column waits_columns[COL_END + 1] = {
	[COL_WAIT] = { KEY_COLUMN("wait", "WAIT", UNIT_TEXT), .by = BY_WAIT, .help = WAIT_HELP },
	WHAT_COLUMNS_AT(COL_WHAT, BY_WAIT, BY_OBJECT),
	[COL_WAKER_PID] = { KEY_COLUMN("waker_pid", "WAKER", UNIT_ID), .by = BY_WAKER,
			    .help = "The process that ended the wait or, if none has yet, that "
				    "holds the lock or the other end. Null where no task is the "
				    "cause, or the kernel does not know it." },
	[COL_WAKER_TID] = { KEY_COLUMN("waker_tid", NULL, UNIT_ID), .in = IN_EVENTS | IN_FLIGHT,
			    .help = "Its thread, where that is known." },
	[COL_WAKER_COMM] = { KEY_COLUMN("waker_comm", "WAKER-COMM", UNIT_TEXT), .by = BY_WAKER,
			     .help = "The name of that process." },
	[COL_WCHAN] = { LABEL_COLUMN("wchan", NULL, UNIT_TEXT), .in = IN_FLIGHT,
			.help = "The kernel function in which the thread sleeps." },
	[COL_HAS_TIMEOUT] = { LABEL_COLUMN("has_timeout", NULL, UNIT_BOOL), .in = IN_FLIGHT,
			      .help = "Whether the wait will end by itself." },
	[COL_DEADLOCK] = { LABEL_COLUMN("deadlock", NULL, UNIT_BOOL), .in = IN_FLIGHT,
			   .help = "Whether the wait is part of a cycle that nothing can end." },
	[COL_CHAIN] = { KEY_COLUMN("chain", NULL, UNIT_TEXT), .by = BY_CHAIN, .in = IN_ROWS,
			.flags = IS_STACK,
			.help = "The wait, and each wait behind it up to the root. With --stacks, "
				"the call stack of the waiter comes first." },
	[COL_IS_IDLE] = { KEY_COLUMN("idle", NULL, UNIT_BOOL), .in = IN_ROWS | IN_EVENTS,
			  .help = "Whether the thread only waited for work." },
	[COL_COUNT] = { .name = "count",
			.header = "COUNT",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.help = "Waits that ended. One that times out and resumes is one wait." },
	[COL_BLOCKED] = { .name = "blocked_ns",
			  .header = "BLOCKED",
			  .role = ROLE_DIST,
			  .unit = UNIT_NS,
			  .in = IN_ROWS | IN_EVENTS | IN_FLIGHT,
			  .statistics = { [STAT_SUM] = "TOTAL",
					  [STAT_P50] = "P50",
					  [STAT_MAX] = "MAX" },
			  .help = "Time from going to sleep until the wake-up. Rows and in_flight "
				  "have the part of each wait that lies in the window, whether or "
				  "not it ended." },
};

static bool is_idle_row(const struct row *row)
{
	return row_number_of(row, "idle");
}

/* Text tells chains that are alike as one, so it needs them all. */
const char *waits_uncut_table(const struct settings *settings)
{
	return settings->format == FORMAT_TEXT ? chains_shape.name : NULL;
}

static void restyle(struct report *report, const struct settings *settings)
{
	report->style.uncut = waits_uncut_table(settings);
}

const struct merge_rules waits_merge_rules = { .is_idle = is_idle_row, .restyle = restyle };
