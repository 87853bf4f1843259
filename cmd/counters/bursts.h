/* Finding the stretches in which a counter stood well above its usual level. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_BURSTS 64 /* of one row in one report; the highest are kept */

struct sample {
	uint64_t start_ns;
	uint64_t length_ns;
	double value;
};

struct burst {
	uint64_t start_ns;
	uint64_t length_ns;
	double peak;
	double usual;
};

/* All zero is empty. */
struct bursts {
	struct burst kept[MOST_BURSTS];
	size_t kept_count;
	uint64_t count;

	bool is_open;
	struct sample before, first, last; /* `last` is the latest sample, in a burst or not */
	double peak, usual, threshold;
};

/* Takes samples in order. One above `threshold` begins a burst. */
void bursts_add(struct bursts *bursts, struct sample sample, double usual, double threshold);

/* Ends a burst that is under way: no sample will follow on from the last. */
void bursts_break(struct bursts *bursts);
