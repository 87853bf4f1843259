/* A thread's CPU time, also on a nohz_full CPU, where the kernel books it only once a second. */
#pragma once

#include "bpf/core/window.h"

/* Longer than any tick. Less is left to the next one, as the kernel's own figures leave it. */
#define LEAST_UNBOOKED_NS 11000000

/*
 * For a task iterator: what a thread that is on a CPU has run beyond its sum_exec_runtime, which
 * must have been read first. Its queue's clock stands still too, so ours tells the time: nohz_full
 * needs a clock that all CPUs share.
 */
static __always_inline __u64 unbooked_run_time(struct task_struct *task)
{
	if (!config.has_tickless_cpus || !bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	struct task_struct *reader = (void *)bpf_get_current_task();
	struct rq *queue = BPF_CORE_READ(task, se.cfs_rq, rq);
	__s64 unbooked = BPF_CORE_READ(reader, se.cfs_rq, rq, clock) - BPF_CORE_READ(queue, clock) +
			 BPF_CORE_READ(queue, clock_task) - BPF_CORE_READ(task, se.exec_start);

	return unbooked >= LEAST_UNBOOKED_NS ? unbooked : 0;
}
