/* What the state of a task that is off its CPU means. The task must be a typed pointer. */
#pragma once

#include "bpf/kernel/types.h"

/* A task that was preempted on its way to sleep has a sleeper's state, and still wants a CPU. */
static __always_inline bool is_queued(struct task_struct *task)
{
	return first_byte(task, bpf_core_field_offset(task->on_rq)) &&
	       !(bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed);
}

static __always_inline bool wants_cpu(struct task_struct *task, __u32 state)
{
	return state == TASK_RUNNING || state & TASK_WAKING || is_queued(task);
}

/* Of a sleeper; as D in ps. Idle kernel threads sleep uninterruptibly too, but say so. */
static __always_inline bool is_disk_sleep(__u32 state)
{
	return !(state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED));
}

/* By a signal or by a debugger; as T and t in ps. */
static __always_inline bool is_stopped(__u32 state)
{
	return state & (TASK_STOPPED | TASK_TRACED);
}

/* By a cgroup's freezer, as in a paused container. Version 1 has a state, and version 2 a trap. */
static __always_inline bool is_frozen(struct task_struct *task, __u32 state)
{
	return state & TASK_FROZEN ||
	       (state & TASK_INTERRUPTIBLE && task->jobctl & JOBCTL_TRAP_FREEZE);
}
