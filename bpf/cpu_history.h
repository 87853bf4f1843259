/* When each process used a CPU, from the time that the scheduler has already booked. */
#pragma once

#include "path.h"
#include "triage_abi.h"
#include "who.h"

/* Less than this waits for the thread's next switch, so most switches read no clock. */
#define LEAST_BOOKED_NS 2000000
#define MOST_SLOTS_AT_ONCE 512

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

/* Books a run that ends at `end`. */
__noinline int history_add_run(__u32 epoch, __u64 task_address, __u64 end, __u64 length)
{
	__u64 last = end / SLOT_NS, room = end % SLOT_NS;

	for (int i = 0; i < MOST_SLOTS_AT_ONCE && length; i++) {
		__u64 part = length < room ? length : room;

		history_add(epoch, task_address, last - i, part / 1000);
		length -= part;
		room = SLOT_NS;
	}
	return 0;
}
