/* Time that threads spend freeing memory, less their waits for a CPU meanwhile. */
#pragma once

static __always_inline __u64 time_less_queued_ns(struct task_struct *task)
{
	__u64 now = bpf_ktime_get_ns();

	return bpf_core_field_exists(task->sched_info.run_delay)
		       ? now - READ(task, sched_info.run_delay)
		       : now;
}

__noinline int reclaim_begins(void)
{
	struct task_state *state = state_of_current();

	if (state)
		state->reclaim_mark = time_less_queued_ns(current_task());
	return 0;
}

__noinline int reclaim_ends(__u32 event)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	WINDOW(window);

	if (!state || !state->reclaim_mark)
		return 0;

	__s64 spent = time_less_queued_ns(task) - state->reclaim_mark;
	struct row_key key = { .number = -1, .event = event };

	state->reclaim_mark = 0;
	if (window_is_open(&window) && spent > 0)
		add_to_row(window.epoch, &key, 1, 0, spent);
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_reclaim(__u64 *ctx)
{
	reclaim_begins();
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int on_reclaimed(__u64 *ctx)
{
	reclaim_ends(DIRECT_RECLAIM);
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int on_cgroup_reclaim(__u64 *ctx)
{
	reclaim_begins();
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int on_cgroup_reclaimed(__u64 *ctx)
{
	reclaim_ends(CGROUP_RECLAIM);
	return 0;
}
