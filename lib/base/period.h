/* Stretches of time, and sets of them. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/memory.h"

/* A report's start is saved in whole milliseconds, so intervals seem to overlap or part by this. */
#define PERIOD_SLACK_NS (2 * NS_PER_MS)

struct period {
	uint64_t start_ns;
	uint64_t end_ns;
};

/* Like a VECTOR. */
struct periods {
	struct period *items;
	size_t count;
	size_t capacity;
};

/* Sorts them, and joins those that overlap or touch. */
void periods_unite(struct periods *periods);
