/* For --stacks: the call stack with which each thread among the targets went to sleep. */
#pragma once

#include "bpf/track/call_stack.h"
#include "bpf/waits/describe.h"

__u32 sleeper_pass;

static __always_inline __u32 epoch_for_stacks(void)
{
	__u32 epoch = ONCE(gate.epoch);

	return epoch == EPOCH_BEFORE ? EPOCH_BEFORE + 1 : epoch;
}

SEC("tp_btf/sched_switch")
int keep_stack(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[1];
	__u32 run_state = task_run_state(task);

	if ((__u8)ctx[0] || run_state == TASK_RUNNING || run_state & TASK_DEAD ||
	    task->flags & PF_KTHREAD || window_has_closed() || !task_is_wanted(task))
		return 0;

	struct task_state *state = task_state_make(task);

	if (state)
		state->stack = call_stack_of_current(ctx, task, epoch_for_stacks());
	return 0;
}

/* For the threads that sleep already; see lib/loader/sleepers.h. */
static __always_inline int read_sleeper(struct bpf_iter__task *ctx, bool may_sleep)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (sleeper_pass == PASS_FIND_ROOT) {
		path_learn_root(task);
		return 0;
	}

	__u64 switches = task_switches(task);

	if (task->flags & PF_KTHREAD || task_run_state(task) & (TASK_DEAD | TASK_NEW) ||
	    task_is_on_cpu(task) || wants_cpu(task, task_run_state(task)) ||
	    !task_is_wanted(task) ||
	    (sleeper_pass == PASS_PYTHON && (!may_sleep || !runs_known_python(task))))
		return 0;

	__u64 stack = call_stack_of_other(task, epoch_for_stacks(), may_sleep);
	struct task_state *state = task_state_make(task);

	order_memory();
	if (state && !task_is_on_cpu(task) && task_switches(task) == switches)
		state->stack = stack;
	bpf_seq_write(ctx->meta->seq, zeros, 1);
	return 0;
}

SEC("iter.s/task")
int read_sleepers(struct bpf_iter__task *ctx)
{
	return read_sleeper(ctx, true);
}

/* Before Linux 5.18, only the innermost frame in user space can be had. */
SEC("iter/task")
int glance_at_sleepers(struct bpf_iter__task *ctx)
{
	return read_sleeper(ctx, false);
}
