/* What a profile could not see, and the notes that say why and what to do. */
#pragma once

#include "cmd/profile/stacks.h"

enum gap_kind {
	GAP_CUT,
	GAP_STRIPPED,
	GAP_BROKEN,
	GAP_NOT_FOUND,
	GAP_NO_PERF_MAP,
	GAP_STALLED,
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
	bool has_leaf_only;
};

void gaps_add(struct gaps *gaps, const struct named_stack *stack, uint64_t weight);

/* Adds the notes, and leaves the gaps empty. */
void gaps_explain(struct gaps *gaps, const struct stacks *stacks, struct report *report);
