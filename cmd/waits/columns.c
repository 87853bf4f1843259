#include "cmd/waits/columns.h"

#define KEY(key_name, key_unit, ...)                                                \
	{                                                                           \
		.name = (key_name), .role = ROLE_KEY, .unit = key_unit, __VA_ARGS__ \
	}
#define LABEL(label_name, label_unit, ...)                                                \
	{                                                                                 \
		.name = (label_name), .role = ROLE_LABEL, .unit = label_unit, __VA_ARGS__ \
	}

#define WAIT_HELP                                                                           \
	"The kind of wait: futex, pipe, socket, file_lock, kernel_lock, disk, filesystem, " \
	"memory, timer, child, signal or other."

/* clang-format off */
#define WHAT_COLUMNS_AT(first, reason_by, object_by)                                               \
	[(first) + WHAT_REASON] = KEY("reason", UNIT_TEXT, .header = "REASON", .by = (reason_by),  \
		.help = "What the kernel tells beyond the kind. For a socket: request (a server "  \
			"waits for one), reply or full. For a pipe: full. For a futex: lock, "     \
			"convoy or timeout. For a disk: read, write, fsync, journal, "             \
			"dirty_throttle or io_throttle. For a filesystem: frozen or server. For "  \
			"memory: swap_in, refault, reclaim, cgroup_reclaim, memory_high or "       \
			"compaction. For a kernel lock: mmap_lock, inode_lock, mutex or rwsem."),  \
	[(first) + WHAT_OBJECT] = KEY("object", UNIT_TEXT, .header = "OBJECT", .by = (object_by),  \
		.help = "The futex's address, the path, the pipe or the socket. A connection "     \
			"goes by its server's address, except in in_flight and events, which "     \
			"have the whole flow."),                                                   \
	[(first) + WHAT_SYSCALL] = KEY("syscall", UNIT_TEXT, .by = (object_by),                    \
		.help = "The system call; null outside one, as in a page fault."),                 \
	[(first) + WHAT_DIRECTION] = KEY("direction", UNIT_TEXT, .by = (object_by),                \
		.help = "One of reading, writing, accepting and connecting."),                     \
	[(first) + WHAT_STATE] = KEY("state", UNIT_TEXT, .by = (object_by),                        \
		.help = "The thread's state: interruptible, uninterruptible, stopped, traced or "  \
			"frozen."),                                                                \
	[(first) + WHAT_MOUNT] = KEY("mount", UNIT_TEXT, .by = (object_by),                        \
		.help = "The mount point of the file."),                                           \
	[(first) + WHAT_FSTYPE] = KEY("fstype", UNIT_TEXT, .by = (object_by),                      \
		.help = "The type of its filesystem."),                                            \
	[(first) + WHAT_DEVICE] = KEY("device", UNIT_TEXT, .by = (object_by),                      \
		.help = "The block device of that filesystem, such as sda1.")
/* clang-format on */

const struct column waits_columns[COL_END + 1] = {
	[COL_WAIT] = KEY("wait", UNIT_TEXT, .header = "WAIT", .by = BY_WAIT, .help = WAIT_HELP),
	WHAT_COLUMNS_AT(COL_WHAT, BY_WAIT, BY_OBJECT),
	[COL_WAKER_PID] = KEY("waker_pid", UNIT_ID, .header = "WAKER", .by = BY_WAKER,
			      .help = "The process that ended the wait or, if none has yet, that "
				      "holds the lock or the other end. Null where no task is the "
				      "cause, or the kernel does not know it."),
	[COL_WAKER_TID] = KEY("waker_tid", UNIT_ID, .in = IN_EVENTS | IN_FLIGHT,
			      .help = "Its thread, where that is known."),
	[COL_WAKER_COMM] = KEY("waker_comm", UNIT_TEXT, .header = "WAKER-COMM", .by = BY_WAKER,
			       .help = "The name of that process."),
	[COL_WCHAN] = LABEL("wchan", UNIT_TEXT, .in = IN_FLIGHT,
			    .help = "The kernel function in which the thread sleeps."),
	[COL_HAS_TIMEOUT] = LABEL("has_timeout", UNIT_BOOL, .in = IN_FLIGHT,
				  .help = "Whether the wait will end by itself."),
	[COL_DEADLOCK] = LABEL("deadlock", UNIT_BOOL, .in = IN_FLIGHT,
			       .help = "Whether the wait is part of a cycle that nothing can end."),
	[COL_CHAIN] = KEY("chain", UNIT_TEXT, .by = BY_CHAIN, .in = IN_ROWS, .flags = IS_STACK,
			  .help = "The wait, and each wait behind it up to the root."),
	[COL_IS_IDLE] = KEY("idle", UNIT_BOOL, .in = IN_ROWS | IN_EVENTS,
			    .help = "Whether the thread only waited for work."),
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

static const struct column hop_columns[HOP_END + 1] = {
	[HOP_PID] = KEY("pid", UNIT_ID, .help = "The process that waited."),
	[HOP_TID] = LABEL("tid", UNIT_ID, .help = "Its thread that waited longest."),
	[HOP_COMM] = KEY("comm", UNIT_TEXT, .help = "The name of the process."),
	[HOP_WAIT] = KEY("wait", UNIT_TEXT, .help = WAIT_HELP),
	WHAT_COLUMNS_AT(HOP_WHAT, 0, 0),
	[HOP_BLOCKED] = { .name = "blocked_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "The part of lost_ns that was spent in this wait or behind it." },
};

static const struct column root_columns[HOP_END + 1] = {
	[HOP_PID] = KEY("pid", UNIT_ID, .help = "The process; null for a peer on another host."),
	[HOP_TID] = LABEL("tid", UNIT_ID, .help = "Its thread."),
	[HOP_COMM] = KEY("comm", UNIT_TEXT, .help = "The name of the process."),
	[HOP_WAIT] = KEY("activity", UNIT_TEXT,
			 .help = "What it spent the time on: cpu, runq, throttled, stopped, remote "
				 "or a kind of wait."),
	WHAT_COLUMNS_AT(HOP_WHAT, 0, 0),
	[HOP_BLOCKED] = { .name = "spent_ns",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "The part of lost_ns that this activity explains." },
};

static const struct shape hop_shape = { .columns = hop_columns };
static const struct shape root_shape = { .columns = root_columns };

static const struct column chain_columns[CHAIN_END + 1] = {
	[CHAIN_PID] = KEY("pid", UNIT_ID, .header = "PID", .help = "The process that lost time."),
	[CHAIN_COMM] = LABEL("comm", UNIT_TEXT, .header = "COMM", .help = "Its name."),
	[CHAIN_STARTED] = KEY("started_ns", UNIT_NS, .help = "When it started, since boot."),
	[CHAIN_WAIT] = KEY("wait", UNIT_TEXT, .header = "WAIT", .help = "As in the first hop."),
	[CHAIN_OBJECT] =
		KEY("object", UNIT_TEXT, .header = "OBJECT", .help = "As in the first hop."),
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
	[CHAIN_IDLE] = KEY("idle", UNIT_BOOL,
			   .help = "Whether it looks like a wait for work, as of a consumer whose "
				   "producer sleeps. A hung call can look the same."),
	[CHAIN_CERTAIN] =
		KEY("certain", UNIT_BOOL,
		    .help = "Whether the kernel shows that the wait holds up work: it is "
			    "for a disk, memory, a lock, a full buffer, a stopped peer or "
			    "a name server, or a server's own clients wait meanwhile."),
	[CHAIN_DEADLOCK] = KEY("deadlock", UNIT_BOOL,
			       .help = "Whether the chain ends in a cycle that nothing can end."),
	[CHAIN_HOPS] = { .name = "hops",
			 .role = ROLE_LIST,
			 .items = &hop_shape,
			 .rule = GAUGE_MAX,
			 .help = "The waits in order, from that of this process to the last." },
	[CHAIN_ROOT] = { .name = "root",
			 .role = ROLE_LIST,
			 .items = &root_shape,
			 .rule = GAUGE_WITH_MAX,
			 .flags = IS_OBJECT,
			 .help = "Where the chain ends. If that is a wait, it is also the last "
				 "hop." },
};

const struct shape chains_shape = {
	.name = "chains",
	.help = "Each significant wait of a process, followed to its root. Idle ones come last.",
	.columns = chain_columns,
};
