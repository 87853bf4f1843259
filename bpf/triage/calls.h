/* What triage's hooks and its scan both know about a thread and the call that it is in. */
#pragma once

#include "bpf/track/mount.h"
#include "bpf/track/saved_arguments.h"
#include "bpf/triage/abi.h"

/* A call that has slept more often than this has made progress. */
#define MOST_SLEEPS_OF_A_HANG 8

const volatile __u16 traits[ABI_COUNT * SYSCALL_NUMBERS];
const volatile __u64 slow_call_ns;

struct task_state {
	__u64 since;
	__u64 sleeps; /* these two as they were at `since` */
	__u64 awake_ns;
	int number;
	__u8 in_call;
	__u8 seen;
	__u8 path_samples;
	__u8 sampled_epoch;
	__u64 file; /* of a call that uses a descriptor; another thread may close or replace that */
	__u64 booked_ns; /* of its CPU time, in the history */

	__u64 failures;
	__u64 streak; /* the call and error of the failures that are in no row yet */
	__u64 streak_count;
	__u64 streak_ns;

	__u64 has_reclaimed;
	__u64 reclaim_mark;
	__u64 paging_since;
	__u64 paging_ns;     /* that is in no row yet */
	__u64 asleep_since;  /* of a sleep whose length its call does not tell */
	__u64 asleep_number; /* its count of sleeps then */
	/* The scan alone writes these. */
	__u64 scanned_switches;
	__u64 still_since;
};

#include "bpf/core/task_state.h"

static __always_inline __u32 traits_of(struct syscall_id call)
{
	__u64 index = (__u64)call.abi * SYSCALL_NUMBERS + (__u32)call.number;

	barrier_var(index);
	return (__u32)call.number < SYSCALL_NUMBERS && index < ABI_COUNT * SYSCALL_NUMBERS
		       ? traits[index]
		       : 0;
}

static __always_inline __u64 cpu_ns(struct task_struct *task)
{
	return READ(task, se.sum_exec_runtime);
}

static __always_inline __u64 queued_ns(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.run_delay) ? READ(task, sched_info.run_delay)
								 : 0;
}

static __always_inline struct task_state *state_of_wanted(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	/* rztool itself never gets one. */
	if (__builtin_expect(state && !config.filters, 1))
		return state;
	if (!task_is_wanted(task))
		return NULL;
	if (state)
		return state;
	state = task_state_make(task);
	if (state)
		state->booked_ns = cpu_ns(task);
	else
		lose(LOST_NO_MEMORY);
	return state;
}

static __always_inline void call_begins(struct task_state *state, struct task_struct *task,
					int number, __u64 now)
{
	state->since = now;
	state->sleeps = READ(task, nvcsw);
	state->awake_ns = cpu_ns(task) + queued_ns(task);
	state->number = number;
	barrier();
	state->in_call = 1;
}

/* Time on a CPU or waiting for one is not the filesystem's doing. */
static __always_inline __u64 asleep_ns(const struct task_state *state, struct task_struct *task,
				       __u64 now)
{
	__u64 awake = cpu_ns(task) + queued_ns(task) - state->awake_ns;

	return now > state->since + awake ? now - state->since - awake : 0;
}

/* Whether a sleeper has been stuck for as long as it has been in its call. */
static __always_inline bool call_tells_stillness(const struct task_state *state,
						 struct task_struct *task)
{
	return ONCE(state->in_call) && task->nvcsw - state->sleeps <= MOST_SLEEPS_OF_A_HANG;
}

static __always_inline struct row_key key_of_call(struct syscall_id call, enum stall stall)
{
	return (struct row_key){ .number = call.number, .abi = call.abi, .stall = stall };
}

static __always_inline void name_mount(struct row_key *key, __u64 id, __u64 mount, __u32 epoch,
				       __u32 user)
{
	mount_remember(epoch, user, id, mount);
	key->mount = id;
	key->device = BPF_CORE_READ((struct mount *)mount, mnt.mnt_sb, s_dev);
}

/* False if it is no regular file or folder. */
static __always_inline bool name_file(struct row_key *key, __u64 file, __u32 epoch, __u32 user)
{
	struct place place;

	place_of_file(&place, (struct file *)file);
	if (!place.mount_id)
		return false;
	name_mount(key, place.mount_id, place.mount, epoch, user);
	key->path = path_remember(epoch, user, place.mount_id, place.mount, place.dentry);
	return true;
}
