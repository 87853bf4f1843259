/*
 * Pacing bounds the cost of hooks on a path that can be very hot. An attached hook slows its
 * tracepoint even if it returns at once, so the only cheap hook is a detached one. While the
 * hooks fire rarely they stay attached and their figures are exact. Once they are costly, they are
 * attached for one slice in 20, at random times so that nothing periodic can hide between slices.
 */
#pragma once

#include "loader/loader.h"

/* The length of a slice, and so the probe's tick_ns. */
#define PACING_SLICE_NS (25 * NS_PER_MS)

struct pacing {
	bool is_paused;
	uint64_t resume_at;
	uint64_t slice_start;
	uint64_t span_start;
	uint64_t watched_ns; /* within the span, before the current slice */
};

/* For a command's `begin`. */
void pacing_begin(struct pacing *pacing);

/*
 * For a command's `tick`. `is_costly` judges the slice since `slice_start`, and is ignored during a
 * pause. Returns whether `is_paused` has changed, and the caller then uses hooks_pause().
 */
bool pacing_update(struct pacing *pacing, bool is_costly);

/* For a command's `read`: the share of the time since the last call that was not paused, 0 to 1. */
double pacing_take_share(struct pacing *pacing);

/* Detaches the programs whose section's name has this text in it, or attaches them again. */
int hooks_pause(struct loader *loader, const char *section, bool is_paused, struct error *error);
