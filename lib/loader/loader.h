/* The user-space half of bpf/core/probe.h: it loads a BPF object and reads it into reports. */
#pragma once

#include <bpf/libbpf.h>

#include "bpf/abi/abi.h"
#include "probe/probe.h"

#define TABLE_WAS_FULL                                                                        \
	"the table was full, so some events are in the row \"other\"; the totals are exact, " \
	"and a larger --max-rows names more"

/* One row of one epoch, as the hooks left it. */
struct raw_row {
	uint64_t id;                    /* ROW_OTHER for what did not fit */
	struct hist series[ROW_SERIES]; /* in a tally, a bucket's index is the slot */
	uint64_t counters[CELL_SLOTS];
};

/* How a command's BPF side becomes rows. `key` is its struct row_key. */
struct loader_plan {
	size_t key_size;
	unsigned int cells_per_row; /* expected, on average; 0 for the 6 of one latency histogram */
	unsigned int keys_per_row;  /* expected, where several keys merge into one row; 0 for 1 */
	bool names_culprits;        /* calls name_watch() and cgroup_remember() whatever --by is */
	bool preallocates;          /* its hooks would see the allocations of tables that grow */
	bool takes_raw_events;   /* it has no rows, and calls loader_take_events() for loader_read()
				  */
	bool wakes_on_full_ring; /* its hooks wake the runner for a tick when a ring fills up */
	uint32_t finished_ring_bytes; /* 0 for the usual size */

	void (*fill_key)(struct probe *probe, struct row *row, const void *key); /* may be NULL */
	void (*fill_row)(struct probe *probe, struct row *row, const struct raw_row *from);
	/* For `events` and `in_flight`; may be NULL. */
	void (*fill_event)(struct probe *probe, struct row *row, const struct event_head *from);
	/* Gets each filled row but "other", in place of the report; may be NULL. Its key follows
	 * `head`. */
	void (*take_row)(struct probe *probe, struct row *row, const struct row_head *head,
			 const struct raw_row *from);
	bool (*is_idle)(const void *key); /* may be NULL */
	/* Tried before each run of `scan`, which is left out if this returns true; may be NULL. */
	bool (*scan_instead)(struct probe *probe);
};

/* For a command's `open`: what to give NAME_bpf__open_opts(), and what to return if it fails. */
const struct bpf_object_open_opts *loader_open_options(void);
int loader_fail_to_open(struct error *error);

/*
 * For a command's `open`. Loads and attaches an opened skeleton, and owns it from then on, even
 * on failure. A task iterator named `scan` is run when the window opens and before each report.
 */
int loader_load(struct probe *probe, void *skel, struct bpf_object_skeleton *skeleton,
		const struct loader_plan *plan, struct error *error);

/* For a command's `read`: the rows, events, operations in flight and losses of the ended epoch. */
int loader_read(struct probe *probe, struct report *report, struct error *error);

/* Before loader_read(): adds `struct event`s, end to end, to those that the scan wrote. */
void loader_add_in_flight(struct loader *loader, const void *events, size_t count);

/*
 * For a command that builds its own rows. The first hands over, oldest first, what `scan` wrote and
 * what came through the ring `finished`. The second adds what was lost since the last report.
 */
void loader_take_events(struct loader *loader,
			void (*visit)(void *context, const struct event_head *event),
			void *context);
void loader_read_losses(struct loader *loader, struct report *report);

/* For a `scan` that writes records of the command's own. The caller frees the items. */
struct bytes loader_take_scan(struct loader *loader);

/*
 * Runs an iterator to its end, and appends all that it wrote to `output`, which may be NULL. A link
 * of NULL is one that has just failed to attach.
 */
int iterator_read_all(const struct bpf_link *link, struct bytes *output, struct error *error);

struct iterator_pause {
	size_t after_bytes;
	void (*call)(void *context);
	void *context;
};

/* The same for one that also fills a ring, which the caller must empty as it goes. */
int iterator_read_pieces(const struct bpf_link *link, struct bytes *output,
			 struct iterator_pause pause, struct error *error);

/* Takes the names of tasks and cgroups that the hooks saved. loader_read() does this itself. */
int loader_read_names(struct loader *loader, struct error *error);

/* With takes_raw_events: makes the ended epoch's cgroups known, whatever --by is. */
int loader_settle_names(struct loader *loader, struct error *error);

/* Whether a task iterator sees less than the target, as inside a container. */
bool loader_scan_is_partial(const struct loader *loader);

/* Visits and deletes the ended epoch's entries in an EPOCH_MAP. */
int loader_drain(struct loader *loader, const struct bpf_map *map,
		 void (*visit)(void *context, uint64_t key, const void *value), void *context,
		 struct error *error);

/* The epoch being read. */
uint32_t loader_epoch(const struct loader *loader);

/* The epoch that hooks write to now; EPOCH_AFTER once the window has closed. */
uint32_t loader_live_epoch(const struct loader *loader);

/* The monotonic clock as hooks read it, which in a time namespace is not ours. */
uint64_t loader_now(const struct loader *loader);

/* How many keys the kernel's table holds in one epoch. */
uint32_t loader_most_keys(const struct probe *probe, const struct loader_plan *plan);

/* When that epoch ended, by the clock of the hooks. */
uint64_t loader_epoch_end(const struct loader *loader);

/* A time by the clock of the hooks, as ns since 1970. */
uint64_t loader_wall_time(const struct loader *loader, uint64_t time_ns);

/* The size for an EPOCH_MAP that holds this many per epoch: two overlap while one is read. */
uint32_t loader_map_size(const struct probe *probe, uint32_t per_epoch);

/* Before loader_load(): lets a hash map, if not NULL, allocate as it fills, where that is safe. */
void loader_grow_on_demand(const struct probe *probe, struct bpf_map *map);

/* Sets the shared columns that describe a task. */
void row_set_who(struct loader *loader, struct row *row, const struct who *who, bool latest_name);

/* Sets a pid, with the latest name and the start time in the given columns. */
void loader_set_process(const struct loader *loader, struct row *row, const struct task_info *task,
			int pid_column, int comm_column, int started_column);

/* The path that cgroup_remember() saved in this epoch, or one made of the id. */
const char *loader_cgroup_path(struct loader *loader, uint64_t id);

/* Explains an error of bpf() or libbpf in "cannot ACTION", with a remedy. Returns -1. */
int fail_in_kernel(struct error *error, const char *action, int negative_errno);

bool in_nested_pid_namespace(void);

/* The rest is for the runner. */
void loader_capture_log(bool verbose);
int loader_check(struct error *error);
int loader_prepare(struct loader *loader, struct error *error);
void loader_open_gate(struct loader *loader);
void loader_follow_cgroup(struct loader *loader, const struct cgroup *cgroup, bool exists);
void loader_collect(struct loader *loader);
void loader_end_epoch(struct loader *loader, bool last);
int loader_settle(struct loader *loader, struct error *error);
void loader_free(struct loader *loader);
