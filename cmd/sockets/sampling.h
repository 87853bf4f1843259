/* --light: pausing each set of hooks while it is costly, and weighting what it sees in between. */
#pragma once

#include "bpf/sockets/abi.h"
#include "loader/pacing.h"
#include "sockets/sockets.skel.h"

struct paced_hooks {
	uint64_t *costs; /* on each CPU, when the slice began */
	bool is_costly;
	bool is_detached;
	bool was_sampled; /* in this report */
	uint64_t switched_at;
	uint64_t slice_ns; /* as long as the latest ones were */
};

struct sampling {
	struct sockets_bpf *skel;
	struct pacing packets; /* also for the hooks of connections */
	struct pacing calls;
	struct paced_hooks sets[HOOK_SETS];
	bool slice_has_ended;
};

void sampling_begin(struct sampling *sampling, struct sockets_bpf *skel);

/* For each tick. Returns whether sampling_apply() will detach or attach the hooks of packets. */
bool sampling_update(struct sampling *sampling);
int sampling_apply(struct sampling *sampling, struct loader *loader, struct error *error);

/* Says which of the report's figures are estimates. */
void sampling_note(struct sampling *sampling, struct report *report);

void sampling_free(struct sampling *sampling);
