/* The best of many short batches: on a shared machine, only the least disturbed one repeats. */
#pragma once

#include "../workloads/workload.h"

#define BATCHES 600

static inline void time_batches(void (*batch)(long steps), long steps, long events_per_step)
{
	/* A count of instructions needs only one batch without a timer tick. */
	int batches = getenv("BENCH_COUNTS_INSTRUCTIONS") ? BATCHES / 20 : BATCHES;
	long long best = INT64_MAX;

	for (int i = 0; i < batches; i++) {
		long long start = now_ns();

		batch(steps);

		long long took = now_ns() - start;

		best = took < best ? took : best;
	}
	printf("%.1f %ld\n", (double)best / (double)(steps * events_per_step),
	       batches * steps * events_per_step);
}
