/* What every BPF program and lib/loader exchange. */
#pragma once

#include <linux/types.h>

#define COMM_SIZE 16
#define MAX_COMM_FILTERS 16

/* The keys of --by that describe a task. A command numbers its own from BY_OWN. */
enum {
	BY_PROCESS = 1 << 0,
	BY_THREAD = 1 << 1,
	BY_COMM = 1 << 2,
	BY_CGROUP = 1 << 3,
	BY_CPU = 1 << 4,
	BY_OWN = 1 << 5,
	/* Hooks count these by cgroup, and user space joins the rows that get one name. */
	BY_UNIT = 1 << 28,
	BY_CONTAINER = 1 << 29,
	BY_POD = 1 << 30,
};
#define BY_CGROUP_NAME (BY_UNIT | BY_CONTAINER | BY_POD)
#define BY_TASK (BY_PROCESS | BY_THREAD | BY_COMM | BY_CGROUP)

enum {
	FILTER_PID = 1 << 0,
	FILTER_TID = 1 << 1,
	FILTER_COMM = 1 << 2,
	FILTER_CGROUP_V2 = 1 << 3,
	FILTER_CGROUP_V1 = 1 << 4,
	FILTER_PROGRAM = 1 << 5,
};

enum loss {
	LOST_SKIPPED,
	LOST_NO_MEMORY,
	LOST_UNMATCHED,
	LOST_EVENTS_DROPPED,
	LOST_SAMPLES_MISSED,
	LOSS_REASONS,
};

struct comm_filter {
	__u64 name[2];
	__u64 mask[2];
};

/* Fixed before loading, so that the verifier removes what is switched off. */
struct config {
	__u64 over; /* list events at or above this */
	__u32 by;
	__u32 filters;
	__u32 max_rows;
	__u32 max_cells;
	__u32 task_slot_mask;
	__u32 cpu_cells; /* for each epoch; a power of two */

	__u32 comm_count;
	__u8 list_events;
	__u8 strict;

	__u8 has_tickless_cpus;
	__u8 in_container; /* task iterators then miss the tasks outside */
	struct comm_filter comms[MAX_COMM_FILTERS];
};

/*
 * Each report has its own epoch. Hooks write under the current one, and user space reads and
 * deletes an epoch after moving the gate on, so nothing changes while it is read.
 */
#define EPOCH_BEFORE 0u   /* attached: hooks follow tasks and record nothing */
#define EPOCH_AFTER (~0u) /* closed: hooks change nothing */

struct epoch_usage {
	__u32 rows;
	__u32 cells;
	__u32 names;
	__u32 overflowed;
	__u32 in_flight_dropped;
	__u32 pad[11];
};

enum scan_kind {
	SCAN_OPENING,
	SCAN_INTERVAL,
	SCAN_FINAL,
};

#define MAX_HOOKS 64
#define MAX_FLAGGED_CPUS 1024 /* further ones share flags, which a note says */

struct gate {
	__u32 epoch;
	__u32 self; /* rztool's pid, as the kernel numbers it */
	__u64 pidns;
	__u32 pidns_level;
	__u32 scan_kind;
	__u32 scan_epoch;
	__u32 tasks_are_hashed;
	__u64 scan_time; /* when the scanned epoch ended, or the opening scan began */
	__u64 identified_at;
	__u64 program; /* the process id of PROGRAM */
	__u64 own_mm;  /* rztool's address space, which its workers share */
	/* The cache line above is read on every event, so the counters below are kept off it. */
	struct epoch_usage usage[2];
	__u8 busy[MAX_FLAGGED_CPUS][MAX_HOOKS];
};

struct cpu_status {
	__u64 lost[8];
};

enum target_kind {
	TARGET_PID,
	TARGET_TID,
	TARGET_CGROUP,            /* plus the hierarchy's number, which is 0 for v2 */
	TARGET_ON_PATH = 1 << 30, /* the same, for a target cgroup's ancestors; see path_step */
};

struct target_key {
	__u64 kind;
	__u64 id;
};

struct task_info {
	__u64 id; /* of the thread or process that comm names; never reused */
	__u64 started_ns;
	__u32 pid; /* in rztool's namespace, or 0 outside it */
	__u32 tid;
	char comm[COMM_SIZE];
};

struct who {
	struct task_info task;
	__u64 cgroup;
	__u32 cpu;
	__u32 known; /* 0 when no task owns the event */
};

/* Every map that loader_drain() empties has 8-byte keys, and values that begin with the epoch. */

/* The command's key follows. */
struct row_head {
	__u32 epoch;
	__u32 pad;
	struct who who;
};

/* A row holds a few sparse arrays: histograms, or tallies such as errnos. */
#define ROW_SERIES 4
#define SERIES_COUNTERS ROW_SERIES
#define SERIES_CELLS 256
#define CELL_SLOTS 16
#define ROW_PARTS ((ROW_SERIES + 1) * SERIES_CELLS)
#define ROW_OTHER 0

/* Sixteen neighbouring slots of one series: for a histogram, one power of two. */
struct cell {
	__u32 epoch;
	__u32 part;
	__u64 row;
	__u64 sum;
	__u64 max;
	__u64 slots[CELL_SLOTS];
};

/* Each CPU has some of its own for an epoch, which go to the first that need them. */
struct cpu_cell {
	__u64 key;
	__u64 claims; /* held while it changes hands */
	struct cell cell;
};

struct name_record {
	__u32 epoch;
	__u32 renamed;
	__u64 task;
	char comm[COMM_SIZE];
};

#define CGROUP_NAME_SIZE 256
#define CGROUP_NAMES_SIZE 512

/*
 * One folder on the way to a target cgroup. A cgroup that is made again has a new id, so the hooks
 * know it by its name and by the hash of its parent's path.
 */
struct path_step_key {
	__u64 parent_path;
	char name[CGROUP_NAME_SIZE];
};

struct path_step {
	__u64 path;
	__u64 is_target;
	__u64 latest_ids[2]; /* the work of the one before may outlast it */
};

struct cgroup_record {
	__u32 epoch;
	__u16 size;
	__u16 whole;
	__u64 id;
	char names[CGROUP_NAMES_SIZE + CGROUP_NAME_SIZE]; /* innermost first, each with its NUL */
};

enum {
	EVENT_IDLE = 1 << 0,
	EVENT_FINISHED = 1 << 1,
	EVENT_UNINTERRUPTIBLE = 1 << 2,
};

#define EVENT_VALUES 4

/* One entry of `events` or `in_flight`. The command's key follows. */
struct event_head {
	__u32 epoch;
	__u32 flags;
	__u64 time_ns;
	__u64 values[EVENT_VALUES]; /* the first is the age, or what --over compares */
	struct who who;
};
