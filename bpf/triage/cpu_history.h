/*
 * When each process of the target used a CPU. The scheduler's tick is a timer, so the expiry of any
 * timer is taken as a sample: whoever is running is charged the time since the last one.
 */
#pragma once

#include "bpf/track/path.h"

#define LEAST_SAMPLE_NS 1000000

/* An idle CPU has no ticks, so a longer gap than this was mostly idle. */
const volatile __u64 tick_ns;

EPOCH_MAP(cpu_blocks, struct cpu_block, 1);

bool history_overflowed[2];

__noinline int history_add(__u32 epoch, __u64 slot, __u32 used_us)
{
	struct task_info process;

	process_info_read(&process, current_task(), TASKS_ARE_TYPED);

	__u64 key = epoch_key(epoch, mix(process.id, slot / BLOCK_SLOTS));
	struct cpu_block *block = lookup_or_add(&cpu_blocks, &key);

	if (!block) {
		history_overflowed[bounded(epoch, 2)] = true;
		return 0;
	}
	__sync_fetch_and_add(&block->used_us[bounded(slot, BLOCK_SLOTS)], used_us);
	block->process = process;
	block->first_slot = slot - slot % BLOCK_SLOTS;
	block->epoch = epoch;
	return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int on_timer(__u64 *ctx)
{
	struct cpu_activity *cpu = this_cpu_activity();
	struct task_struct *task = current_task();
	__u64 now = bpf_ktime_get_ns();

	if (!cpu || now - cpu->sampled_at < LEAST_SAMPLE_NS * 3 / 4)
		return 0;

	__u64 gap = now - cpu->sampled_at;
	WINDOW(window);

	cpu->sampled_at = now;
	if (gap > 2 * tick_ns)
		gap = tick_ns;
	if (READ(task, pid) && window_is_open(&window) && task_is_wanted(task))
		history_add(window.epoch, (now - gap / 2) / SLOT_NS, gap / 1000);
	return 0;
}
