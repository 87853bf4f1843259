/*
 * When to sample: once in each period, at a random moment of it, so that the rate cannot beat with
 * the workload's own.
 */
#pragma once

#include <stdint.h>

struct schedule {
	uint64_t period_ns;
	uint64_t period_start; /* of the next sample */
	uint64_t due;
};

void schedule_start(struct schedule *schedule, uint64_t now);

/* Passes over the periods for which it is too late, and returns how many. */
uint64_t schedule_skip_missed(struct schedule *schedule, uint64_t now);

/* Moves on to the next period. */
void schedule_advance(struct schedule *schedule);
