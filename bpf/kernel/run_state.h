/* What the state of a task that is off its CPU means. The task must be a typed pointer. */
#pragma once

#include "bpf/kernel/types.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED_OR_TRACED 0xc
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NEW 0x800

struct sched_entity___queued {
	unsigned char sched_delayed; /* since 6.12 */
} KERNEL_TYPE;

struct task_struct___queued {
	int on_rq;
	struct sched_entity___queued se;
} KERNEL_TYPE;

/* For flags whose width differs between kernels. The barrier stops libbpf from checking it. */
static __always_inline __u8 first_byte(const void *object, __u64 offset)
{
	barrier_var(offset);
	return *((const __u8 *)object + offset);
}

/* A task that was preempted on its way to sleep has a sleeper's state, and still wants a CPU. */
static __always_inline bool is_queued(struct task_struct___queued *task)
{
	return first_byte(task, bpf_core_field_offset(task->on_rq)) &&
	       !(bpf_core_field_exists(task->se.sched_delayed) && task->se.sched_delayed);
}

static __always_inline bool wants_cpu(struct task_struct *task, __u32 state)
{
	return state == TASK_RUNNING || state & TASK_WAKING || is_queued((void *)task);
}

/* Of a sleeper; as D in ps. Idle kernel threads sleep uninterruptibly too, but say so. */
static __always_inline bool is_disk_sleep(__u32 state)
{
	return !(state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED));
}
