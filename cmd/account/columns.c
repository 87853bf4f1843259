#include "cmd/account/columns.h"

#include "cmd/account/parts.h"

#define SUM_OF(what) .role = ROLE_SUM, .unit = what
#define TEXT_KEY .role = ROLE_KEY, .unit = UNIT_TEXT

static const struct column split_columns[SPLIT_END + 1] = {
	[SPLIT_SUBSYSTEM] = { .name = "subsystem",
			      TEXT_KEY,
			      .help = "filesystem, block, network, memory, locks, sleep or "
				      "other." },
	[SPLIT_CPU] = { .name = "cpu_ns",
			SUM_OF(UNIT_NS),
			.help = "Kernel CPU time in the subsystem." },
	[SPLIT_BLOCKED] = { .name = "blocked_ns",
			    SUM_OF(UNIT_NS),
			    .flags = ADDS_WEIGHT,
			    .help = "Time blocked in the subsystem." },
};

static void list_subsystems(struct strings *names)
{
	for (int i = 0; i < SUBSYSTEMS; i++)
		strings_add(names, subsystem_names[i]);
}

static const struct shape split_shape = { .columns = split_columns, .list_keys = list_subsystems };

static const struct column called_columns[CALLED_END + 1] = {
	[CALLED_SYSCALL] = { .name = "syscall", TEXT_KEY, .help = "The call's name." },
	[CALLED_SUBSYSTEM] = { .name = "subsystem",
			       TEXT_KEY,
			       .help = "The subsystem that it was made to." },
	[CALLED_TIME] = { .name = "time_ns",
			  SUM_OF(UNIT_NS),
			  .help = "Time in the call, on a CPU or blocked." },
	[CALLED_TAIL] = { .name = "tail_ns",
			  SUM_OF(UNIT_NS),
			  .flags = ONLY_IF_SET | NOT_IN_PROM,
			  .help = "The part of it in the tail; not in events." },
	[CALLED_MEDIAN] = { .name = "median_ns",
			    SUM_OF(UNIT_NS),
			    .flags = ONLY_IF_SET | NOT_IN_PROM,
			    .help = "The part of it around the median; not in events." },
};

static const struct shape called_shape = { .columns = called_columns, .sort = "time_ns" };

static const struct column compared_columns[COMPARED_END + 1] = {
	[COMPARED_PART] = { .name = "part",
			    TEXT_KEY,
			    .help = "user, runq, throttled, paused, unaccounted, or a subsystem." },
	[COMPARED_TAIL] = { .name = "tail_ns",
			    SUM_OF(UNIT_NS),
			    .help = "Its time in all tail_count actions." },
	[COMPARED_MEDIAN] = { .name = "median_ns",
			      SUM_OF(UNIT_NS),
			      .help = "Its time in all median_count actions." },
};

static void list_parts(struct strings *names)
{
	for (int part = 0; part < PARTS; part++)
		strings_add(names, part_name(part));
}

static const struct shape compared_shape = { .columns = compared_columns, .list_keys = list_parts };

static const struct column given_columns[GIVEN_END + 1] = {
	[GIVEN_NAME] = { .name = "name", TEXT_KEY, .help = "The name that the program gave." },
	[GIVEN_VALUE] = { .name = "value",
			  SUM_OF(UNIT_COUNT),
			  .flags = IS_SIGNED,
			  .help = "Its latest value, a signed 64-bit integer." },
};

static const struct shape given_shape = { .columns = given_columns };

static const struct column cached_columns[CACHED_END + 1] = {
	[CACHED_HITS] = { .name = "hits",
			  .header = "HITS",
			  SUM_OF(UNIT_COUNT),
			  .help = "Pages that read calls asked for, less the misses." },
	[CACHED_MISSES] = { .name = "misses",
			    .header = "MISSES",
			    SUM_OF(UNIT_COUNT),
			    .help = "Pages brought into the cache by reads and faults, readahead "
				    "included." },
	[CACHED_DIRTIED] = { .name = "dirtied",
			     .header = "DIRTIED",
			     SUM_OF(UNIT_COUNT),
			     .help = "Clean pages that were written to." },
	[CACHED_EVICTED] = { .name = "evicted",
			     .header = "EVICTED",
			     SUM_OF(UNIT_COUNT),
			     .help = "Pages that left the cache, whoever caused it." },
	[CACHED_FILE] = { .name = "file", .header = "FILE", TEXT_KEY, .help = "The path." },
	[CACHED_OTHER] = { .name = "other",
			   .role = ROLE_KEY,
			   .unit = UNIT_BOOL,
			   .flags = ONLY_IF_SET,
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

#define COST(what) SUM_OF(what), .in = IN_ROWS | IN_EVENTS
#define OF_TAIL .by = BY_ACTION, .in = IN_ROWS, .flags = NOT_IN_PROM

const struct column account_columns[COL_END + 1] = {
	[COL_ACTION] = { .name = "action",
			 .header = "ACTION",
			 TEXT_KEY,
			 .by = BY_ACTION,
			 .help = "The name that the program gave; null if it could not be read." },
	[COL_ID] = { .name = "id",
		     .header = "ID",
		     .role = ROLE_LABEL,
		     .unit = UNIT_ID,
		     .in = IN_EVENTS | IN_FLIGHT,
		     .help = "The id that the program gave; null from 2^63 on." },
	[COL_ID_HEX] = { .name = "id_hex",
			 .role = ROLE_LABEL,
			 .unit = UNIT_TEXT,
			 .in = IN_EVENTS | IN_FLIGHT,
			 .help = "The id as 16 hexadecimal digits, which no JSON reader rounds." },
	[COL_TAIL_SUMMARY] = { .name = "tail_summary",
			       .role = ROLE_LABEL,
			       .unit = UNIT_TEXT,
			       OF_TAIL,
			       .rule = GAUGE_NONE,
			       .help = "What sets the tail apart from the median, in words; null "
				       "if nothing does." },
	[COL_COUNT] = { .name = "count",
			.header = "COUNT",
			SUM_OF(UNIT_COUNT),
			.help = "Actions that ended. Without that key: threads, each in the first "
				"report that has it." },
	[COL_LATENCY] = { .name = "latency_ns",
			  .header = "LATENCY",
			  .role = ROLE_DIST,
			  .unit = UNIT_NS,
			  .by = BY_ACTION,
			  .in = IN_ROWS | IN_EVENTS,
			  .statistics = { [STAT_P50] = "P50",
					  [STAT_P99] = "P99",
					  [STAT_MAX] = "MAX" },
			  .help = "Time from an action's begin to its end." },
	[COL_WALL] = { .name = "wall_ns",
		       .header = "WALL",
		       COST(UNIT_NS),
		       .help = "Elapsed time, added over threads." },
	[COL_USER] = { .name = "user_ns",
		       .header = "USER",
		       COST(UNIT_NS),
		       .help = "Time on a CPU in the program's own code." },
	[COL_KERNEL] = { .name = "kernel_ns",
			 .header = "KERNEL",
			 COST(UNIT_NS),
			 .help = "Time on a CPU in system calls and page faults." },
	[COL_RUNQ] = { .name = "runq_ns",
		       .header = "RUNQ",
		       COST(UNIT_NS),
		       .flags = TEXT_DETAIL,
		       .help = "Time waiting for a CPU." },
	[COL_THROTTLED] = { .name = "throttled_ns",
			    .header = "THROTTLED",
			    COST(UNIT_NS),
			    .flags = TEXT_DETAIL,
			    .help = "Time held back by a CPU quota." },
	[COL_BLOCKED] = { .name = "blocked_ns",
			  .header = "BLOCKED",
			  COST(UNIT_NS),
			  .help = "Time asleep." },
	[COL_PAUSED] = { .name = "paused_ns",
			 .header = "PAUSED",
			 COST(UNIT_NS),
			 .by = BY_ACTION,
			 .help = "Time in which an action was open and no thread worked for it." },
	[COL_UNACCOUNTED] = { .name = "unaccounted_ns",
			      COST(UNIT_NS),
			      .help = "Wall time that none of the parts above holds." },
	[COL_STEAL] = { .name = "steal_ns",
			COST(UNIT_NS),
			.help = "Time within user_ns and kernel_ns that a hypervisor took away." },
	[COL_SYSCALLS] = { .name = "syscalls", COST(UNIT_COUNT), .help = "System calls begun." },
	[COL_PAGE_FAULTS] = { .name = "page_faults",
			      COST(UNIT_COUNT),
			      .help = "Page faults, minor and major." },
	[COL_MAJOR_FAULTS] = { .name = "major_faults",
			       COST(UNIT_COUNT),
			       .help = "Page faults that had to wait." },
	[COL_SWITCHES] = { .name = "context_switches",
			   COST(UNIT_COUNT),
			   .help = "Times that a thread left its CPU." },
	[COL_READ_BYTES] = { .name = "disk_read_bytes",
			     COST(UNIT_BYTES),
			     .help = "Bytes fetched from storage." },
	[COL_WRITE_BYTES] = { .name = "disk_write_bytes",
			      COST(UNIT_BYTES),
			      .help = "Bytes sent to storage, or dirtied for it." },
	[COL_TCP_SENT] = { .name = "tcp_sent_bytes",
			   COST(UNIT_BYTES),
			   .help = "Bytes written to TCP sockets." },
	[COL_TCP_RECEIVED] = { .name = "tcp_received_bytes",
			       COST(UNIT_BYTES),
			       .help = "Bytes read from TCP sockets." },
	[COL_RETRANSMITS] = { .name = "retransmits",
			      COST(UNIT_COUNT),
			      .help = "TCP retransmissions on the sockets that it was the last to "
				      "send on." },
	[COL_ALLOCATIONS] = { .name = "allocations",
			      COST(UNIT_COUNT),
			      .help = "Kernel allocations, by kmalloc or from a slab cache." },
	[COL_WORK_ITEMS] = { .name = "work_items",
			     COST(UNIT_COUNT),
			     .help = "Items handed to kernel work queues." },
	[COL_SUBSYSTEMS] = { .name = "subsystems",
			     .role = ROLE_MAP,
			     .items = &split_shape,
			     .in = IN_ROWS | IN_EVENTS,
			     .help = "kernel_ns and blocked_ns by subsystem, as an object. For "
				     "--sort and --fail-if, subsystems.NAME is their sum." },
	[COL_CALLS] = { .name = "calls",
			.role = ROLE_LIST,
			.items = &called_shape,
			.by = BY_ACTION,
			.in = IN_ROWS | IN_EVENTS,
			.help = "Its system calls, those that took the most time first." },
	[COL_VALUES] = { .name = "values",
			 .role = ROLE_MAP,
			 .items = &given_shape,
			 .in = IN_EVENTS,
			 .help = "The program's own values, as an object such as {\"items\": 3}." },
	[COL_TAIL_COUNT] = { .name = "tail_count",
			     SUM_OF(UNIT_COUNT),
			     OF_TAIL,
			     .help = "Actions in the tail: the slowest 1%, rounded up." },
	[COL_MEDIAN_COUNT] = { .name = "median_count",
			       SUM_OF(UNIT_COUNT),
			       OF_TAIL,
			       .help = "Actions that stand for the median: the middle 10%, rounded "
				       "up." },
	[COL_TAIL_PARTS] = { .name = "tail_parts",
			     .role = ROLE_MAP,
			     .items = &compared_shape,
			     OF_TAIL,
			     .help = "The time of those two sets by part, as an object." },
};
