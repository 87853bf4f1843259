/* What both layers of fslat share: a thread's state, and recording or listing an operation. */
#pragma once

#include "bpf/fslat/abi.h"
#include "bpf/core/probe.h"
#include "bpf/track/mount.h"
#include "bpf/kernel/syscall_regs.h"

#define MOST_NESTED 3

const volatile __u32 layer;

/* Counted by epoch, like the rows. */
__u64 submissions[2][ASYNC_KINDS];

/* A call of a filesystem's function. */
struct frame {
	__u64 stack;       /* where it lies on the kernel's stack; 0 once it has ended */
	__u64 fingerprint; /* of what lies there while the call lasts */
	__u64 since;
	struct place place;
	__u32 direct_bytes; /* what it asked for, if it is direct I/O */
	__s16 number;       /* of the system call around it */
	__u8 op;
};

struct task_state {
	__u64 described; /* the mount last described, with its epoch: saves a lookup */
	/* The scan alone writes these: when it first found the task in a call. Void once `seen`. */
	__u64 early_since;
	__u64 early_files[2]; /* of that call, as held_file() gave them */
	int number;
	__u8 in_call;
	__u8 seen;
	__u16 descriptor; /* with the number, tells this call from a later one with an unseen entry
			   */
	union {
		struct {
			__u64 since; /* 0 if it was not timed */
			/* Found at entry: another thread may close the descriptors. */
			struct place places[2];
		};
		struct frame frames[MOST_NESTED]; /* of the fs layer, the outermost first */
	};
};

#include "bpf/core/task_state.h"

static __always_inline void row_of_key(struct row *row, const struct window *window,
				       struct task_struct *task, const struct row_key *whole)
{
	struct row_key key = {
		.mount = config.by & (BY_MOUNT | BY_FILE) ? whole->mount : 0,
		.file = config.by & BY_FILE ? whole->file : 0,
		.op = config.by & BY_OP ? whole->op : 0,
	};

	row_of_task(row, window, task, &key);
	if (key.file == FILE_NOT_SAVED)
		row->id = ROW_OTHER;
}

static __always_inline __u64 or_not_saved(__u64 id)
{
	return id ? id : FILE_NOT_SAVED;
}

static __always_inline __u64 file_of_place(const struct place *place, __u32 epoch, __u32 user)
{
	return or_not_saved(
		path_remember(epoch, user, place->mount_id, place->mount, place->dentry));
}

static __always_inline void count_submissions(__u32 epoch, __u32 kind, __u64 count)
{
	__sync_fetch_and_add(&submissions[bounded(epoch, 2)][kind], count);
}

/* One operation, as it ends. */
struct ending {
	struct window window;
	struct row_key key;
	__u64 latency; /* 0 if its start was not seen */
	__u64 early_age;
	long result;
};

static __always_inline bool needs_path(const struct ending *ending)
{
	return config.by & BY_FILE || ending->early_age ||
	       (ending->latency && is_over(ending->latency));
}

static __always_inline void name_place(struct ending *ending, struct task_state *state,
				       const struct place *place, __u32 user)
{
	__u32 epoch = ending->window.epoch;
	__u64 described = epoch_key(epoch, place->mount_id);

	if (state->described != described &&
	    mount_remember(epoch, user, place->mount_id, place->mount))
		state->described = described;
	ending->key.mount = place->mount_id;
	ending->key.file = needs_path(ending) ? file_of_place(place, epoch, user) : 0;
}

static __always_inline void record(const struct ending *ending, struct task_struct *task)
{
	__u32 error = is_error(ending->result) ? -ending->result : 0;
	/* An open returns a descriptor, and the others that move no bytes return 0. */
	__u64 bytes = !error && ending->key.op != OP_OPEN ? ending->result : 0;
	struct row row;

	row_of_key(&row, &ending->window, task, &ending->key);
	if (ending->latency)
		row_measure(&row, SERIES_LATENCY, ending->latency,
			    layer == LAYER_FS ? ANY_WRITER : ONE_WRITER);
	else
		row_count(&row, COUNTER_UNTIMED, 1);
	if (bytes | error)
		row_count(&row, error ? COUNTER_ERRORS : COUNTER_BYTES, error ? 1 : bytes);
	if (ending->early_age)
		event_submit(finished_reserve(&ending->window, task, &ending->key,
					      ending->early_age, 0));
	if (ending->latency && is_over(ending->latency)) {
		struct event *event =
			event_reserve(&ending->window, task, &ending->key, ending->latency);

		if (event) {
			event->head.values[VALUE_BYTES] = bytes;
			event->head.values[VALUE_ERRNO] = error;
		}
		event_submit(event);
	}
}

/*
 * What a hook hands to the global functions, which cannot take pointers before Linux 5.12. Like the
 * scratch space for paths, it has an entry for each user.
 */
PERCPU_ARRAY(endings, struct ending, 1);

/* Global, so that it is verified once and not for every way to it. */
__noinline int record_ending(__u32 user)
{
	struct ending *ending = array_at(&endings, user);

	if (ending)
		record(ending, current_task());
	return 0;
}

static __always_inline bool key_of_pending(struct row_key *key, const struct place *place)
{
	if (!place->mount_id)
		return false;
	mount_remember(gate.scan_epoch, PATH_USER_SCAN, place->mount_id, place->mount);
	key->mount = place->mount_id;
	key->file = file_of_place(place, gate.scan_epoch, PATH_USER_SCAN);
	return true;
}

/* A task's operations in flight. Kept here, because the stack is small. */
static struct {
	struct place places[2];
	struct row_key keys[MOST_NESTED];
	__u64 since[MOST_NESTED]; /* 0 where there is none */
	bool entered;             /* a hook saw them begin */
	struct event event;
} pending;

static __noinline bool list_pending(struct bpf_iter__task *ctx, struct task_struct *task,
				    const struct row_key *key, __u64 since)
{
	struct window window = window_of_scan();

	event_fill(&pending.event, &window, task, key, gate.scan_time - since, 0);
	return in_flight_write(ctx, task, &pending.event);
}

static __noinline void count_pending(struct task_struct *task, const struct row_key *key)
{
	struct window window = window_of_scan();
	struct row row;

	row_of_key(&row, &window, task, key);
	row_count(&row, COUNTER_UNTIMED, 1);
}

static __always_inline void report_pending(struct bpf_iter__task *ctx, struct task_struct *task)
{
	for (int i = 0; i < MOST_NESTED; i++)
		if (pending.since[i] &&
		    !list_pending(ctx, task, &pending.keys[i], pending.since[i]))
			return;
	for (int i = 0; i < MOST_NESTED && pending.entered && gate.scan_kind == SCAN_FINAL; i++)
		if (pending.since[i])
			count_pending(task, &pending.keys[i]);
}
