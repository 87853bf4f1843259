#include "report/wait_chain.h"

#include <string.h>

static const struct column hop_columns[HOP_END + 1] = {
	[HOP_PID] = { KEY_COLUMN("pid", NULL, UNIT_ID), .help = "The process that waited." },
	[HOP_TID] = { LABEL_COLUMN("tid", NULL, UNIT_ID),
		      .help = "Its thread that waited longest." },
	[HOP_COMM] = { KEY_COLUMN("comm", NULL, UNIT_TEXT), .help = "The name of the process." },
	[HOP_WAIT] = { KEY_COLUMN("wait", NULL, UNIT_TEXT), .help = WAIT_HELP },
	WHAT_COLUMNS_AT(HOP_WHAT, 0, 0),
	[HOP_BLOCKED] = { .name = "blocked_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "The part of lost_ns that was spent in this wait or behind it." },
};

static const struct column root_columns[HOP_END + 1] = {
	[HOP_PID] = { KEY_COLUMN("pid", NULL, UNIT_ID),
		      .help = "The process; null for a peer on another host." },
	[HOP_TID] = { LABEL_COLUMN("tid", NULL, UNIT_ID), .help = "Its thread." },
	[HOP_COMM] = { KEY_COLUMN("comm", NULL, UNIT_TEXT), .help = "The name of the process." },
	[HOP_WAIT] = { KEY_COLUMN("activity", NULL, UNIT_TEXT),
		       .help = "What it spent the time on: cpu, runq, throttled, stopped, remote "
			       "or a kind of wait." },
	WHAT_COLUMNS_AT(HOP_WHAT, 0, 0),
	[HOP_BLOCKED] = { .name = "spent_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "The part of lost_ns that this activity explains." },
};

static const struct shape hop_shape = { .columns = hop_columns };
static const struct shape root_shape = { .columns = root_columns };

static const struct column chain_columns[CHAIN_END + 1] = {
	[CHAIN_PID] = { KEY_COLUMN("pid", "PID", UNIT_ID), .help = "The process that lost time." },
	[CHAIN_COMM] = { LABEL_COLUMN("comm", "COMM", UNIT_TEXT), .help = "Its name." },
	[CHAIN_STARTED] = { KEY_COLUMN("started_ns", NULL, UNIT_NS),
			    .help = "When it started, since boot." },
	[CHAIN_WAIT] = { KEY_COLUMN("wait", "WAIT", UNIT_TEXT), .help = "As in the first hop." },
	[CHAIN_OBJECT] = { KEY_COLUMN("object", "OBJECT", UNIT_TEXT),
			   .help = "As in the first hop." },
	[CHAIN_LOST] = { .name = "lost_ns",
			 .header = "LOST",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "The time that its threads spent in this wait, added up." },
	[CHAIN_LOST_PCT] = { .name = "lost_pct",
			     .header = "LOST%",
			     .role = ROLE_GAUGE,
			     .unit = UNIT_PERCENT,
			     .rule = GAUGE_MEAN,
			     .help = "The share of the window that each of those threads lost, on "
				     "average." },
	[CHAIN_COUNT] = { .name = "count",
			  .header = "COUNT",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Waits that ended." },
	[CHAIN_THREADS] = { .name = "threads",
			    .header = "THREADS",
			    .role = ROLE_GAUGE,
			    .unit = UNIT_COUNT,
			    .rule = GAUGE_MAX,
			    .help = "The threads that waited." },
	[CHAIN_PROCESS_THREADS] = { .name = "process_threads",
				    .role = ROLE_GAUGE,
				    .unit = UNIT_COUNT,
				    .rule = GAUGE_MAX,
				    .help = "All the threads of the process." },
	[CHAIN_IDLE] = { KEY_COLUMN("idle", NULL, UNIT_BOOL), .flags = SORTS_LAST,
			 .help = "Whether it looks like a wait for work, as of a consumer whose "
				 "producer sleeps. A hung call can look the same." },
	[CHAIN_CERTAIN] = { KEY_COLUMN("certain", NULL, UNIT_BOOL),
			    .help = "Whether the kernel shows that the wait holds up work: it is "
				    "for a disk, memory, a lock, a full buffer, a stopped peer or "
				    "a name server, or a server's own clients wait meanwhile." },
	[CHAIN_DEADLOCK] = { KEY_COLUMN("deadlock", NULL, UNIT_BOOL),
			     .help = "Whether the chain ends in a cycle that nothing can end." },
	[CHAIN_HOPS] = { .name = "hops",
			 .role = ROLE_LIST,
			 .items = &hop_shape,
			 .rule = GAUGE_MAX,
			 .flags = NOT_IN_PROM,
			 .help = "The waits in order, from that of this process to the last." },
	[CHAIN_ROOT] = { .name = "root",
			 .role = ROLE_LIST,
			 .items = &root_shape,
			 .rule = GAUGE_WITH_MAX,
			 .flags = IS_OBJECT | NOT_IN_PROM,
			 .help = "Where the chain ends. If that is a wait, it is also the last "
				 "hop." },
};

const struct shape chains_shape = {
	.name = "chains",
	.help = "Each significant wait of a process, followed to its root. Idle ones come last.",
	.columns = chain_columns,
	.sort = "lost_ns",
};

const struct row *chain_item(const struct row *chain, const char *list, size_t position)
{
	int column = chain ? row_column(chain, list) : -1;
	const struct table *items =
		chain && row_has(chain, column) ? chain->values[column].table : NULL;

	return items && position < items->rows.count ? items->rows.items[position] : NULL;
}

bool chain_ends_in_wait(const struct row *chain)
{
	const struct row *root = chain_item(chain, "root", 0);

	/* Only a wait has a state. */
	return !root || row_has_named(root, "state");
}

const char *chain_activity_words(const char *activity)
{
	static const struct {
		const char *activity;
		const char *words;
	} phrases[] = {
		{ "cpu", "was busy on a CPU" },
		{ "runq", "was waiting for a CPU" },
		{ "throttled", "was throttled by a CPU quota" },
		{ "stopped", "was stopped or frozen" },
		{ "remote", "is on another host" },
		{ "timer", "was asleep on a timer" },
	};

	for (size_t i = 0; activity && i < COUNT_OF(phrases); i++)
		if (strcmp(activity, phrases[i].activity) == 0)
			return phrases[i].words;
	return NULL;
}
