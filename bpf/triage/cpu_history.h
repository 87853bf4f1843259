/* When each process used a CPU, from the time that the scheduler has already booked. */
#pragma once

#include "bpf/track/path.h"
#include "bpf/triage/abi.h"
#include "bpf/core/task_identity.h"

/* Less than this waits for the thread's next switch, so most switches read no clock. */
#define LEAST_BOOKED_NS 2000000
#define SLOTS_PER_ROUND 256
#define MOST_ROUNDS 64 /* nearly seven minutes on a CPU without a switch or a report */

EPOCH_MAP(cpu_blocks, struct cpu_block, 1);

bool history_overflowed[2];

__noinline int history_add(__u32 epoch, __u64 task_address, __u64 slot, __u32 used_us)
{
	struct task_info process;

	process_info_read(&process, (struct task_struct *)task_address, false);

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

/* Books the part of a run that lies `back` slots before its end. False once that is its first. */
__noinline int history_add_part(__u32 epoch, __u64 task_address, __u64 end, __u64 length,
				__u32 back)
{
	__u64 slot = end / SLOT_NS - back, from = slot * SLOT_NS, to = from + SLOT_NS;

	if (to > end)
		to = end;
	if (from < end - length)
		from = end - length;
	if (to > from)
		history_add(epoch, task_address, slot, (to - from) / 1000);
	return from > end - length;
}

/* The loops do no sums of their own, which older verifiers would follow round by round. */
__noinline int history_add_round(__u32 epoch, __u64 task_address, __u64 end, __u64 length,
				 __u32 round)
{
	for (__u32 i = 0; i < SLOTS_PER_ROUND; i++)
		if (!history_add_part(epoch, task_address, end, length,
				      round * SLOTS_PER_ROUND + i))
			return false;
	return true;
}

__noinline int history_add_run(__u32 epoch, __u64 task_address, __u64 end, __u64 length)
{
	for (__u32 round = 0; round < MOST_ROUNDS; round++)
		if (!history_add_round(epoch, task_address, end, length, round))
			return 0;
	history_overflowed[bounded(epoch, 2)] = true;
	return 0;
}
