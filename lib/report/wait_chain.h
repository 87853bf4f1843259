/* The table of chains, each of which follows a wait to its root. A finding carries one too. */
#pragma once

#include "report/table.h"

/* What a thread waited on. Rows, hops and roots have these columns, in this order. */
enum {
	WHAT_REASON,
	WHAT_OBJECT,
	WHAT_SYSCALL,
	WHAT_DIRECTION,
	WHAT_STATE,
	WHAT_MOUNT,
	WHAT_FSTYPE,
	WHAT_DEVICE,
	WHAT_COLUMNS,
};

#define WAIT_HELP                                                                           \
	"The kind of wait: futex, pipe, socket, file_lock, kernel_lock, disk, filesystem, " \
	"memory, timer, child, signal or other."

/* clang-format off */
#define WHAT_COLUMNS_AT(first, reason_by, object_by)                                               \
	[(first) + WHAT_REASON] = { KEY_COLUMN("reason", "REASON", UNIT_TEXT), .by = (reason_by),  \
		.help = "What the kernel tells beyond the kind. For a socket: request (a server "  \
			"waits for one), reply or full. For a pipe: full. For a futex: lock, "     \
			"convoy or timeout. For a disk: read, write, fsync, journal, "             \
			"dirty_throttle or io_throttle. For a filesystem: frozen or server. For "  \
			"memory: swap_in, refault, reclaim, cgroup_reclaim, memory_high or "       \
			"compaction. For a kernel lock: mmap_lock, inode_lock, mutex or rwsem." }, \
	[(first) + WHAT_OBJECT] = { KEY_COLUMN("object", "OBJECT", UNIT_TEXT), .by = (object_by),  \
		.help = "The futex's address, the path, the pipe or the socket. A connection "     \
			"goes by its server's address, except in in_flight and events, which "     \
			"have the whole flow." },                                                  \
	[(first) + WHAT_SYSCALL] = { KEY_COLUMN("syscall", NULL, UNIT_TEXT), .by = (object_by),    \
		.help = "The system call; null outside one, as in a page fault." },                \
	[(first) + WHAT_DIRECTION] = { KEY_COLUMN("direction", NULL, UNIT_TEXT), .by = (object_by), \
		.help = "One of reading, writing, accepting and connecting." },                    \
	[(first) + WHAT_STATE] = { KEY_COLUMN("state", NULL, UNIT_TEXT), .by = (object_by),        \
		.help = "The thread's state: interruptible, uninterruptible, stopped, traced or "  \
			"frozen." },                                                               \
	[(first) + WHAT_MOUNT] = { KEY_COLUMN("mount", NULL, UNIT_TEXT), .by = (object_by),        \
		.help = "The mount point of the file." },                                          \
	[(first) + WHAT_FSTYPE] = { KEY_COLUMN("fstype", NULL, UNIT_TEXT), .by = (object_by),      \
		.help = "The type of its filesystem." },                                           \
	[(first) + WHAT_DEVICE] = { KEY_COLUMN("device", NULL, UNIT_TEXT), .by = (object_by),      \
		.help = "The block device of that filesystem, such as sda1." }
/* clang-format on */

enum {
	HOP_PID,
	HOP_TID,
	HOP_COMM,
	HOP_WAIT,
	HOP_WHAT,
	HOP_BLOCKED = HOP_WHAT + WHAT_COLUMNS,
	HOP_END,
};

enum {
	CHAIN_PID,
	CHAIN_COMM,
	CHAIN_STARTED,
	CHAIN_WAIT,
	CHAIN_OBJECT,
	CHAIN_LOST,
	CHAIN_LOST_PCT,
	CHAIN_COUNT,
	CHAIN_THREADS,
	CHAIN_PROCESS_THREADS,
	CHAIN_IDLE,
	CHAIN_CERTAIN,
	CHAIN_DEADLOCK,
	CHAIN_HOPS,
	CHAIN_ROOT, /* has the columns of a hop, with the activity as HOP_WAIT */
	CHAIN_END,
};

extern const struct shape chains_shape;

/* An item of the list "hops" or "root". NULL past its end, and for a NULL chain. */
const struct row *chain_item(const struct row *chain, const char *list, size_t position);

/* Whether the root is the last hop again. */
bool chain_ends_in_wait(const struct row *chain);

/* Such as "was busy on a CPU". NULL for an activity that is told by its object. */
const char *chain_activity_words(const char *activity);
