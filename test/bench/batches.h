/* The best of many short batches: on a shared machine, only the least disturbed one repeats. */
#pragma once

#include "../workloads/workload.h"

#define BATCHES 600

/* A tool that pauses its hooks would cost nothing in the best batch, so this takes the mean. */
static inline void time_throughout(void (*batch)(long steps), long steps, long events_per_step,
				   long long length_ns)
{
	long long start = now_ns();
	long events = 0;

	for (; now_ns() - start < length_ns; events += steps * events_per_step)
		batch(steps);
	printf("%.1f %ld\n", (double)(now_ns() - start) / (double)events, events);
}

static inline void time_batches(void (*batch)(long steps), long steps, long events_per_step)
{
	if (getenv("BENCH_MEAN_MS")) {
		time_throughout(batch, steps, events_per_step,
				number(getenv("BENCH_MEAN_MS")) * MS);
		return;
	}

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
