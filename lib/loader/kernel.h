/* The user-space half of bpf/core/probe.h: loads a command's BPF object and reads it into reports.
 */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/abi/abi.h"
#include "probe/probe.h"

#define TABLE_WAS_FULL                                                                        \
	"the table was full, so some events are in the row \"other\"; the totals are exact, " \
	"and a larger --max-rows names more"

/* One row of one epoch, as the hooks left it. */
struct kernel_row {
	uint64_t id;                    /* ROW_OTHER for what did not fit */
	struct hist series[ROW_SERIES]; /* in a tally, a bucket's index is the slot */
	uint64_t counters[CELL_SLOTS];
};

/* How a command's BPF side becomes rows. `key` is its struct row_key. */
struct kernel_plan {
	size_t key_size;
	unsigned int cells_per_row; /* expected, on average; 0 for the 6 of one latency histogram */
	unsigned int keys_per_row;  /* expected, where several keys merge into one row; 0 for 1 */
	bool names_culprits;        /* calls name_watch() and cgroup_remember() whatever --by is */
	bool preallocates;          /* its hooks would see the allocations of tables that grow */
	bool keeps_own_books; /* of the shared tables it needs only cgroups; see raw_events.h */
	bool rings_alarm;     /* its hooks wake the runner, for a tick, when a ring fills up */
	uint32_t finished_ring_bytes; /* 0 for the usual size */

	void (*fill_key)(struct probe *probe, struct row *row, const void *key); /* may be NULL */
	void (*fill_row)(struct probe *probe, struct row *row, const struct kernel_row *from);
	/* For `events` and `in_flight`; may be NULL. */
	void (*fill_event)(struct probe *probe, struct row *row, const struct event_head *from);
	bool (*is_idle)(const void *key); /* may be NULL */
	/* Tried before each run of `scan`, which is left out if this returns true; may be NULL. */
	bool (*scan_instead)(struct probe *probe);
};

/* For a command's `open`: what to give NAME_bpf__open_opts(), and what to return if it fails. */
const struct bpf_object_open_opts *kernel_open_options(void);
int kernel_fail_to_open(struct error *error);

/*
 * For a command's `open`. Loads and attaches an opened skeleton, and owns it from then on, even
 * on failure. A task iterator named `scan` is run when the window opens and before each report.
 */
int kernel_load(struct probe *probe, void *skel, struct bpf_object_skeleton *skeleton,
		const struct kernel_plan *plan, struct error *error);

/* For a command's `read`: the rows, events, operations in flight and losses of the ended epoch. */
int kernel_read(struct probe *probe, struct report *report, struct error *error);

/* Visits and deletes the ended epoch's entries in an EPOCH_MAP. */
int kernel_drain(struct kernel *kernel, const struct bpf_map *map,
		 void (*visit)(void *context, uint64_t key, const void *value), void *context,
		 struct error *error);

/* The epoch being read. */
uint32_t kernel_epoch(const struct kernel *kernel);

/* The monotonic clock as hooks read it, which in a time namespace is not ours. */
uint64_t kernel_now(const struct kernel *kernel);

/* How many keys the kernel's table holds in one epoch. */
uint32_t kernel_most_keys(const struct probe *probe, const struct kernel_plan *plan);

/* When that epoch ended, by the clock of the hooks. */
uint64_t kernel_epoch_end(const struct kernel *kernel);

/* A time by the clock of the hooks, as ns since 1970. */
uint64_t kernel_wall_time(const struct kernel *kernel, uint64_t time_ns);

/* The size for an EPOCH_MAP that holds this many per epoch: two overlap while one is read. */
uint32_t kernel_map_size(const struct probe *probe, uint32_t per_epoch);

/* Before kernel_load(): lets a hash map, if not NULL, allocate as it fills, where that is safe. */
void kernel_grow_on_demand(const struct probe *probe, struct bpf_map *map);

/* Sets a pid, with the latest name and the start time in the given columns. */
void kernel_set_process(const struct kernel *kernel, struct row *row, const struct task_info *task,
			int pid_column, int comm_column, int started_column);

/* The path that cgroup_remember() saved in this epoch, or one made of the id. */
const char *kernel_cgroup_path(struct kernel *kernel, uint64_t id);

/* The rest is for the runner. */
void kernel_capture_log(bool verbose);
int kernel_check(struct error *error);
int kernel_prepare(struct kernel *kernel, struct error *error);
void kernel_open_gate(struct kernel *kernel);
void kernel_collect(struct kernel *kernel);
void kernel_end_epoch(struct kernel *kernel, bool last);
int kernel_settle(struct kernel *kernel, struct error *error);
void kernel_free(struct kernel *kernel);
