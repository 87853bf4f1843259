#include "cmd/triage/history.h"

#include <stdlib.h>

#include "base/clock.h"

void history_start(struct history *history, uint64_t end_ns, uint64_t duration_ns)
{
	uint64_t start_ns = end_ns - duration_ns, end_slot = end_ns / SLOT_NS;

	history_free(history);
	history->first_slot = start_ns / SLOT_NS + 1;
	history->lead_ns = history->first_slot * SLOT_NS - start_ns;
	history->slots = end_slot > history->first_slot ? end_slot - history->first_slot : 0;
	history->used_ns = xcalloc(history->slots + 1, sizeof(uint64_t));
}

static uint64_t process_key(uint64_t pid, uint64_t started_ns)
{
	return hash_word(hash_word(0, pid), started_ns);
}

void history_add(struct history *history, const struct cpu_block *block)
{
	uint64_t key = process_key(block->process.pid, block->process.started_ns);
	uint64_t *total = index_get(&history->by_process, key);

	if (!total) {
		total = xcalloc(1, sizeof(*total));
		index_put(&history->by_process, key, total);
	}
	for (size_t i = 0; i < BLOCK_SLOTS; i++) {
		uint64_t slot = block->first_slot + i - history->first_slot;

		*total += block->used_us[i] * NS_PER_US;
		if (slot < history->slots)
			history->used_ns[slot] += block->used_us[i] * NS_PER_US;
	}
	VECTOR_ADD(history->blocks, *block);
}

uint64_t history_cpu_ns(const struct history *history, uint64_t pid, uint64_t started_ns)
{
	const uint64_t *total = index_get(&history->by_process, process_key(pid, started_ns));

	return total ? *total : 0;
}

uint64_t history_block_ns(const struct history *history, const struct cpu_block *block,
			  size_t first, size_t end)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < BLOCK_SLOTS; i++) {
		uint64_t slot = block->first_slot + i - history->first_slot;

		if (slot >= first && slot < end)
			sum += block->used_us[i] * NS_PER_US;
	}
	return sum;
}

void history_free(struct history *history)
{
	free(history->blocks.items);
	free(history->used_ns);
	index_free(&history->by_process, free);
	*history = (struct history){ 0 };
}
