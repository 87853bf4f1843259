/* How long ago a task last had a CPU, for a task iterator. */
#pragma once

#include "bpf/kernel/types.h"

/* A lower bound: this clock leaves out interrupts, and stands still on an idle CPU. */
static __always_inline __u64 time_since_it_ran(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	__u64 ran = task->se.exec_start;
	__u64 now = task->se.cfs_rq->rq->clock_task;

	return ran && now > ran ? now - ran : 0;
}
