/* The CPU time of the measured processes, by slots of the clock, over one report. */
#pragma once

#include "base/index.h"
#include "base/memory.h"
#include "bpf/triage/abi.h"

/* All zero is empty. Slots count from the report's first whole one. */
struct history {
	VECTOR(struct cpu_block) blocks;
	struct index by_process; /* the total of each, in ns */
	uint64_t *used_ns;       /* by all processes, in each slot */
	size_t slots;
	uint64_t first_slot;
	uint64_t lead_ns; /* from the start of the report to that slot */
	bool has_gaps;
};

/* Empties it, for a report that ends at this time of the hooks' clock. */
void history_start(struct history *history, uint64_t end_ns, uint64_t duration_ns);
void history_add(struct history *history, const struct cpu_block *block);

uint64_t history_cpu_ns(const struct history *history, uint64_t pid, uint64_t started_ns);

/* What the block has of the slots from `first` up to `end`. */
uint64_t history_block_ns(const struct history *history, const struct cpu_block *block,
			  size_t first, size_t end);
void history_free(struct history *history);
