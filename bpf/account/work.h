/* Items that a measured thread hands to a kernel workqueue, from then until they have run. */
#pragma once

#include "bpf/account/clock.h"
#include "bpf/track/interrupt.h"

/* By the item's address. One that is cancelled just ages out. */
MAP(queued_work, LRU_HASH, __u64, struct work_record, 16384, 0);
HASH_MAP(running_work, __u64, struct work_record, 4096);

/* One item can run on two workers, and a bottom-half item in the middle of a worker's own. */
static __always_inline __u64 run_key(__u64 item)
{
	return mix(mix(0, item), bpf_get_current_task());
}

SEC("tp_btf/workqueue_queue_work")
int on_work_queued(__u64 *ctx)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);
	__u64 item = address_of((void *)ctx[2]);

	if (!state || window_has_closed() || in_interrupt(task)) {
		/* A measured thread may have queued it before, and cancelled it. */
		if (bpf_map_lookup_elem(&queued_work, &item))
			bpf_map_delete_elem(&queued_work, &item);
		return 0;
	}

	struct work_record work = { .thread = measured_thread_id(state, task),
				    .tid = task_tid(task),
				    .in_action = state->in_action };

	state->usage.entries[ENTRY_WORK_ITEMS]++;
	head_fill(&work.head, task, RECORD_WORK, bpf_ktime_get_ns());
	work.head.action = state->action;
	comm_read((__u64 *)work.comm, task, TASKS_ARE_TYPED);
	if (bpf_map_update_elem(&queued_work, &item, &work, BPF_ANY))
		lose(LOST_NO_MEMORY);
	return 0;
}

/* From here on the item may be queued again, or freed. */
SEC("tp_btf/workqueue_execute_start")
int on_work_start(__u64 *ctx)
{
	__u64 item = address_of((void *)ctx[0]), run = run_key(item);
	struct work_record *work = bpf_map_lookup_elem(&queued_work, &item);

	if (!work)
		return 0;
	work->started = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&running_work, &run, work, BPF_ANY))
		lose(LOST_NO_MEMORY);
	bpf_map_delete_elem(&queued_work, &item);
	return 0;
}

SEC("tp_btf/workqueue_execute_end")
int on_work_end(__u64 *ctx)
{
	__u64 run = run_key(address_of((void *)ctx[0]));
	struct work_record *work = bpf_map_lookup_elem(&running_work, &run);

	if (!work)
		return 0;

	struct work_record *record = window_has_closed() ? NULL : record_reserve(sizeof(*record));

	if (record) {
		*record = *work;
		record->head.drops = ONCE(drops);
		record->ended = bpf_ktime_get_ns();
		/* The verifier refuses a plain load of a pointer to a function. */
		bpf_probe_read_kernel(&record->function, sizeof(record->function), &ctx[1]);
		bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	}
	bpf_map_delete_elem(&running_work, &run);
	return 0;
}
