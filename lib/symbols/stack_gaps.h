/* What the stacks of a report could not show, and the notes that say why and what to do. */
#pragma once

#include "report/report.h"
#include "symbols/stack_names.h"

enum gap_kind {
	GAP_ASTRAY,
	GAP_ASTRAY_IN_JAVA,
	GAP_TOO_DEEP,
	GAP_NO_ROOM,
	GAP_UNREADABLE,
	GAP_STRIPPED,
	GAP_BROKEN,
	GAP_NOT_FOUND,
	GAP_STALLED,
	GAP_NO_PERF_MAP,
	GAP_NO_JAVA_MAP,
	GAP_NO_NODE_MAP,
	GAP_PERF_MAP_UNREAD,
	GAP_AMBIGUOUS,
	GAP_UNKNOWN_PYTHON,
	GAP_KINDS,
};

struct gap {
	uint64_t weight;
	struct index by_module; /* of struct gap_share */
};

/* All zero is empty. */
struct gaps {
	struct gap of_kind[GAP_KINDS];
	uint64_t user_weight;
	bool has_kernel_frames;
};

void gaps_add(struct gaps *gaps, const struct named_stack *stack, uint64_t weight);

/* Adds the notes, and leaves the gaps empty. */
void gaps_explain(struct gaps *gaps, const struct call_stacks *stacks, struct report *report);
void gaps_free(struct gaps *gaps);
