/* How long a CPU quota has kept a task from running, and whose quota it is. */
#pragma once

#include "bpf/core/task_identity.h"

#define FIRST_FAIR_PRIO 100
#define MAX_QUOTA_DEPTH 64
#define NO_QUOTA (~0ULL)

/* A reading of the kernel's own throttle clock, taken when a wait begins. */
struct throttle_mark {
	struct cfs_rq *queue; /* NULL if no quota can delay this wait */
	__u64 clock;
	int level; /* of the cgroup whose quota ran out, or -1 if none had by then */
};

/* The total time that this queue, or one above it, has been throttled on its CPU. */
static __always_inline __u64 throttle_clock(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self_time)) {
		__u64 since = queue->throttled_clock_self;

		return queue->throttled_clock_self_time + (since ? queue->rq->clock - since : 0);
	}
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time)) {
		__u64 total = queue->throttled_clock_pelt_time;

		if (queue->throttle_count)
			total += queue->rq->clock_pelt - queue->rq->lost_idle_time -
				 queue->throttled_clock_pelt;
		return total;
	}

	__u64 total = queue->throttled_clock_task_time;

	if (queue->throttle_count)
		total += queue->rq->clock_task - queue->throttled_clock_task;
	return total;
}

static __always_inline bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count);
}

/* A rank is a cgroup's share of a CPU, or 0 if that has run out, and below it the level. */
#define RANK_LEVELS 256
#define NO_RANK (~0ULL / RANK_LEVELS * RANK_LEVELS)

/* Of `least` and the entity's cgroup. Global, because in a loop its branches would multiply. */
__noinline __u64 least_rank(__u64 least, __u64 entity, __u32 level)
{
	if (!kernel_has_quotas())
		return least;

	struct cfs_rq *queue = BPF_CORE_READ((struct sched_entity *)entity, cfs_rq);
	struct task_group *group = BPF_CORE_READ(queue, tg);
	__u64 share = 0;

	if (!BPF_CORE_READ_BITFIELD_PROBED(queue, throttled)) {
		__u64 quota = BPF_CORE_READ(group, cfs_bandwidth.quota);

		if (quota == NO_QUOTA)
			return least;
		share = quota / ((__u64)BPF_CORE_READ(group, cfs_bandwidth.period) / 1024 + 1) + 1;
	}

	__u64 rank = share * RANK_LEVELS + level;

	return rank < least ? rank : least;
}

/*
 * How many levels above the task's own the limiting cgroup is: the one throttled now, or else the
 * tightest; MAX_QUOTA_DEPTH if it may lie beyond that. Global, so that the loop is verified once.
 */
__noinline int throttle_level(__u64 task_address)
{
	if (!kernel_has_quotas())
		return 0;

	struct sched_entity *entity =
		(void *)task_address + bpf_core_field_offset(struct task_struct, se);
	__u64 least = NO_RANK;

	for (__u32 level = 0; entity && level < MAX_QUOTA_DEPTH; level++) {
		least = least_rank(least, (__u64)entity, level);
		entity = BPF_CORE_READ(entity, parent);
	}
	return entity && least >= RANK_LEVELS ? MAX_QUOTA_DEPTH : (int)(least % RANK_LEVELS);
}

static __always_inline struct task_group *throttle_group(__u64 task_address, int level)
{
	struct task_group *group =
		BPF_CORE_READ((struct task_struct *)task_address, sched_task_group);

	for (int i = 0; i < MAX_QUOTA_DEPTH && i < level; i++)
		group = BPF_CORE_READ(group, parent);
	return group;
}

static __always_inline void throttle_begin(struct throttle_mark *mark, struct task_struct *task,
					   bool woken)
{
	mark->queue = NULL;
	if (!kernel_has_quotas())
		return;
	/* Newer kernels let a task of a throttled group run until they stop that very task. */
	if (bpf_core_field_exists(task->throttled) && (woken || LIKELY(!task->throttled)))
		return;

	struct cfs_rq *queue = task->se.cfs_rq;

	mark->queue = queue;
	mark->clock = throttle_clock(queue);
	mark->level = queue->throttle_count ? throttle_level(address_of(task)) : -1;
}

/* Time throttled since the mark. A move to another CPU or cgroup means another clock, so 0. */
static __always_inline __u64 throttle_since(const struct throttle_mark *mark,
					    struct task_struct *task)
{
	if (!kernel_has_quotas() || !mark->queue)
		return 0;

	struct cfs_rq *queue = task->se.cfs_rq, *compared = queue;

	/* Or the compiler would read on through the saved pointer, which has no type. */
	barrier_var(compared);
	if (compared != mark->queue)
		return 0;

	__s64 elapsed = throttle_clock(queue) - mark->clock;

	return elapsed > 0 && task->prio >= FIRST_FAIR_PRIO ? elapsed : 0;
}
