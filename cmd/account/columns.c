#include "cmd/account/columns.h"

#include "cmd/account/parts.h"

static const struct column split_columns[SPLIT_END + 1] = {
	[SPLIT_SUBSYSTEM] = { KEY_COLUMN("subsystem", NULL, UNIT_TEXT),
			      .help = "filesystem, block, network, memory, locks, sleep or "
				      "other." },
	[SPLIT_CPU] = { SUM_COLUMN("cpu_ns", NULL, UNIT_NS),
			.help = "Kernel CPU time in the subsystem." },
	[SPLIT_BLOCKED] = { SUM_COLUMN("blocked_ns", NULL, UNIT_NS), .flags = ADDS_WEIGHT,
			    .help = "Time blocked in the subsystem." },
};

static void list_subsystems(struct strings *names)
{
	for (int i = 0; i < SUBSYSTEMS; i++)
		strings_add(names, subsystem_names[i]);
}

static const struct shape split_shape = { .columns = split_columns, .list_keys = list_subsystems };

static const struct column called_columns[CALLED_END + 1] = {
	[CALLED_SYSCALL] = { KEY_COLUMN("syscall", NULL, UNIT_TEXT), .help = "The call's name." },
	[CALLED_SUBSYSTEM] = { KEY_COLUMN("subsystem", NULL, UNIT_TEXT),
			       .help = "The subsystem that it was made to." },
	[CALLED_TIME] = { SUM_COLUMN("time_ns", NULL, UNIT_NS),
			  .help = "Time in the call, on a CPU or blocked." },
	[CALLED_TAIL] = { SUM_COLUMN("tail_ns", NULL, UNIT_NS), .flags = ONLY_IF_SET | NOT_IN_PROM,
			  .help = "The part of it in the tail; not in events." },
	[CALLED_MEDIAN] = { SUM_COLUMN("median_ns", NULL, UNIT_NS),
			    .flags = ONLY_IF_SET | NOT_IN_PROM,
			    .help = "The part of it around the median; not in events." },
};

static const struct shape called_shape = { .columns = called_columns, .sort = "time_ns" };

static const struct column worked_columns[WORKED_END + 1] = {
	[WORKED_FUNCTION] = { KEY_COLUMN("function", NULL, UNIT_TEXT),
			      .help = "The work function; null if the kernel hides its name." },
	[WORKED_RUN] = { SUM_COLUMN("run_ns", NULL, UNIT_NS), .help = "Its part of work_run_ns." },
	[WORKED_WAIT] = { SUM_COLUMN("wait_ns", NULL, UNIT_NS),
			  .help = "Its part of work_wait_ns." },
	[WORKED_COUNT] = { SUM_COLUMN("count", NULL, UNIT_COUNT), .help = "Items that finished." },
};

static const struct shape worked_shape = { .columns = worked_columns, .sort = "run_ns" };

static const struct column compared_columns[COMPARED_END + 1] = {
	[COMPARED_PART] = { KEY_COLUMN("part", NULL, UNIT_TEXT),
			    .help = "user, runq, throttled, paused, unaccounted, or a subsystem." },
	[COMPARED_TAIL] = { SUM_COLUMN("tail_ns", NULL, UNIT_NS),
			    .help = "Its time in all tail_count actions." },
	[COMPARED_MEDIAN] = { SUM_COLUMN("median_ns", NULL, UNIT_NS),
			      .help = "Its time in all median_count actions." },
};

static void list_parts(struct strings *names)
{
	for (int part = 0; part < PARTS; part++)
		strings_add(names, part_name(part));
}

static const struct shape compared_shape = { .columns = compared_columns, .list_keys = list_parts };

static const struct column given_columns[GIVEN_END + 1] = {
	[GIVEN_NAME] = { KEY_COLUMN("name", NULL, UNIT_TEXT),
			 .help = "The name that the program gave." },
	[GIVEN_VALUE] = { SUM_COLUMN("value", NULL, UNIT_COUNT), .flags = IS_SIGNED,
			  .help = "Its latest value, a signed 64-bit integer." },
};

static const struct shape given_shape = { .columns = given_columns };

static const struct column cached_columns[CACHED_END + 1] = {
	[CACHED_HITS] = { SUM_COLUMN("hits", "HITS", UNIT_COUNT),
			  .help = "Pages that read calls asked for, less the misses." },
	[CACHED_MISSES] = { SUM_COLUMN("misses", "MISSES", UNIT_COUNT),
			    .help = "Pages brought into the cache by reads and faults, readahead "
				    "included." },
	[CACHED_DIRTIED] = { SUM_COLUMN("dirtied", "DIRTIED", UNIT_COUNT),
			     .help = "Clean pages that were written to." },
	[CACHED_EVICTED] = { SUM_COLUMN("evicted", "EVICTED", UNIT_COUNT),
			     .help = "Pages that left the cache, whoever caused it." },
	[CACHED_FILE] = { KEY_COLUMN("file", "FILE", UNIT_TEXT), .help = "The path." },
	[CACHED_OTHER] = { KEY_COLUMN("other", NULL, UNIT_BOOL), .flags = ONLY_IF_SET,
			   .help = "Present, and true, on the entry for files that no measured "
				   "call named, or that did not fit in --max-rows." },
};

const struct shape account_files_shape = {
	.name = "files",
	.title = "Page cache, in pages",
	.help = "What the page cache did for each file that was read, written or mapped, in pages.",
	.columns = cached_columns,
	.sort = "misses",
};

static const struct column evictor_columns[EVICTOR_END + 1] = {
	[EVICTOR_PID] = { KEY_COLUMN("pid", "PID", UNIT_ID),
			  .help = "The process that evicted the pages; null outside rztool's pid "
				  "namespace." },
	[EVICTOR_COMM] = { KEY_COLUMN("comm", "COMM", UNIT_TEXT), .help = "Its name." },
	[EVICTOR_CAUSE] = { KEY_COLUMN("cause", "CAUSE", UNIT_TEXT),
			    .help = "reclaim if it was freeing memory; dropped if it did so by "
				    "fadvise, drop_caches, truncation or a direct write." },
	[EVICTOR_MISSES] = { SUM_COLUMN("misses", "MISSES", UNIT_COUNT),
			     .help = "Pages that it evicted, and a measured thread then missed." },
	[EVICTOR_FILE] = { KEY_COLUMN("file", "FILE", UNIT_TEXT),
			   .help = "The path; null if no measured call named it in this report." },
};

const struct shape account_evictors_shape = {
	.name = "evictors",
	.title = "Who had evicted the missed pages",
	.help = "The processes that evicted pages which were then missed. An eviction is seen once "
		"a measured thread has read, written or mapped the file.",
	.columns = evictor_columns,
	.sort = "misses",
};

#define COST_COLUMN(name, header, unit) SUM_COLUMN(name, header, unit), .in = IN_ROWS | IN_EVENTS
#define OF_TAIL .by = BY_ACTION, .in = IN_ROWS, .flags = NOT_IN_PROM

const struct column account_columns[COL_END + 1] = {
	[COL_ACTION] = { KEY_COLUMN("action", "ACTION", UNIT_TEXT), .by = BY_ACTION,
			 .help = "The name that the program gave; null if it could not be read." },
	[COL_ID] = { LABEL_COLUMN("id", "ID", UNIT_ID), .in = IN_EVENTS | IN_FLIGHT,
		     .help = "The id that the program gave; null from 2^63 on." },
	[COL_ID_HEX] = { LABEL_COLUMN("id_hex", NULL, UNIT_TEXT), .in = IN_EVENTS | IN_FLIGHT,
			 .help = "The id as 16 hexadecimal digits, which no JSON reader rounds." },
	[COL_TAIL_SUMMARY] = { LABEL_COLUMN("tail_summary", NULL, UNIT_TEXT), OF_TAIL,
			       .rule = GAUGE_NONE,
			       .help = "What sets the tail apart from the median, in words; null "
				       "if nothing does." },
	[COL_COUNT] = { SUM_COLUMN("count", "COUNT", UNIT_COUNT),
			.help = "Actions that ended. Without that key: threads, each in the first "
				"report that has it." },
	[COL_LATENCY] = { DIST_COLUMN("latency_ns", "LATENCY", UNIT_NS), .by = BY_ACTION,
			  .in = IN_ROWS | IN_EVENTS,
			  .statistics = { [STAT_P50] = "P50",
					  [STAT_P99] = "P99",
					  [STAT_MAX] = "MAX" },
			  .help = "Time from an action's begin to its end." },
	[COL_WALL] = { COST_COLUMN("wall_ns", "WALL", UNIT_NS),
		       .help = "Elapsed time, added over threads." },
	[COL_USER] = { COST_COLUMN("user_ns", "USER", UNIT_NS),
		       .help = "Time on a CPU in the program's own code." },
	[COL_KERNEL] = { COST_COLUMN("kernel_ns", "KERNEL", UNIT_NS),
			 .help = "Time on a CPU in system calls and page faults." },
	[COL_RUNQ] = { COST_COLUMN("runq_ns", "RUNQ", UNIT_NS), .flags = TEXT_DETAIL,
		       .help = "Time waiting for a CPU." },
	[COL_THROTTLED] = { COST_COLUMN("throttled_ns", "THROTTLED", UNIT_NS), .flags = TEXT_DETAIL,
			    .help = "Time held back by a CPU quota." },
	[COL_BLOCKED] = { COST_COLUMN("blocked_ns", "BLOCKED", UNIT_NS), .help = "Time asleep." },
	[COL_PAUSED] = { COST_COLUMN("paused_ns", "PAUSED", UNIT_NS), .by = BY_ACTION,
			 .help = "Time in which an action was open and no thread worked for it." },
	[COL_UNACCOUNTED] = { COST_COLUMN("unaccounted_ns", NULL, UNIT_NS),
			      .help = "Wall time that none of the parts above holds." },
	[COL_STEAL] = { COST_COLUMN("steal_ns", NULL, UNIT_NS),
			.help = "Time within user_ns and kernel_ns that a hypervisor took away." },
	[COL_SYSCALLS] = { COST_COLUMN("syscalls", NULL, UNIT_COUNT),
			   .help = "System calls begun." },
	[COL_PAGE_FAULTS] = { COST_COLUMN("page_faults", NULL, UNIT_COUNT),
			      .help = "Page faults, minor and major." },
	[COL_MAJOR_FAULTS] = { COST_COLUMN("major_faults", NULL, UNIT_COUNT),
			       .help = "Page faults that had to wait." },
	[COL_SWITCHES] = { COST_COLUMN("context_switches", NULL, UNIT_COUNT),
			   .help = "Times that a thread left its CPU." },
	[COL_READ_BYTES] = { COST_COLUMN("disk_read_bytes", NULL, UNIT_BYTES),
			     .help = "Bytes fetched from storage." },
	[COL_WRITE_BYTES] = { COST_COLUMN("disk_write_bytes", NULL, UNIT_BYTES),
			      .help = "Bytes written directly, and those of clean pages that it "
				      "dirtied, as write_bytes in /proc/PID/io. Overwriting a "
				      "dirty page adds nothing, and a page that is deleted before "
				      "writeback still counts." },
	[COL_TCP_SENT] = { COST_COLUMN("tcp_sent_bytes", NULL, UNIT_BYTES),
			   .help = "Bytes written to TCP sockets." },
	[COL_TCP_RECEIVED] = { COST_COLUMN("tcp_received_bytes", NULL, UNIT_BYTES),
			       .help = "Bytes read from TCP sockets." },
	[COL_RETRANSMITS] = { COST_COLUMN("retransmits", NULL, UNIT_COUNT),
			      .help = "TCP retransmissions on the sockets that it was the last to "
				      "send on." },
	[COL_ALLOCATIONS] = { COST_COLUMN("allocations", NULL, UNIT_COUNT),
			      .help = "Kernel allocations, by kmalloc or from a slab cache." },
	[COL_WORK_ITEMS] = { COST_COLUMN("work_items", NULL, UNIT_COUNT),
			     .help = "Items handed to kernel work queues." },
	[COL_WORK_RUN] = { COST_COLUMN("work_run_ns", NULL, UNIT_NS),
			   .help = "Time that kernel workers took over those items, on a CPU or "
				   "not. It is no part of wall_ns." },
	[COL_WORK_WAIT] = { COST_COLUMN("work_wait_ns", NULL, UNIT_NS),
			    .help = "Time that those items waited for a worker." },
	[COL_SUBSYSTEMS] = { MAP_COLUMN("subsystems", &split_shape), .in = IN_ROWS | IN_EVENTS,
			     .help = "kernel_ns and blocked_ns by subsystem, as an object. For "
				     "--sort and --fail-if, subsystems.NAME is their sum." },
	[COL_CALLS] = { LIST_COLUMN("calls", &called_shape), .by = BY_ACTION,
			.in = IN_ROWS | IN_EVENTS,
			.help = "Its system calls, those that took the most time first." },
	[COL_WORK] = { LIST_COLUMN("work", &worked_shape), .in = IN_ROWS | IN_EVENTS,
		       .help = "Those items by work function, each in the report in which it "
			       "finished." },
	[COL_VALUES] = { MAP_COLUMN("values", &given_shape), .in = IN_EVENTS,
			 .help = "The program's own values, as an object such as {\"items\": 3}." },
	[COL_TAIL_COUNT] = { SUM_COLUMN("tail_count", NULL, UNIT_COUNT), OF_TAIL,
			     .help = "Actions in the tail: the slowest 1%, rounded up." },
	[COL_MEDIAN_COUNT] = { SUM_COLUMN("median_count", NULL, UNIT_COUNT), OF_TAIL,
			       .help = "Actions that stand for the median: the middle 10%, rounded "
				       "up." },
	[COL_TAIL_PARTS] = { MAP_COLUMN("tail_parts", &compared_shape), OF_TAIL,
			     .help = "The time of those two sets by part, as an object." },
};
