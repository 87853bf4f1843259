/* The table `bursts`, which is found in the history of CPU use that triage's own hooks keep. */
#pragma once

#include "bpf/triage/abi.h"
#include "report/report.h"

/* CPU use in each whole slot of one report. All zero is empty. */
struct cpu_history {
	uint64_t first_slot;
	uint64_t lead_ns; /* from the start of the report to that of the first slot */
	size_t slots;
	uint64_t *used_ns;
	VECTOR(struct cpu_block) blocks;
	bool has_gaps;
};

extern const struct shape bursts_shape;

/* Empties it, for a report that ended then by the clock of the hooks. */
void cpu_history_start(struct cpu_history *history, uint64_t end_ns, uint64_t duration_ns);
void cpu_history_add(struct cpu_history *history, const struct cpu_block *block);
void cpu_history_free(struct cpu_history *history);

void bursts_find(const struct cpu_history *history, struct report *triage);
