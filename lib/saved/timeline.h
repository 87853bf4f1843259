/* Reports by their time, for plots. Slots double in length so that their number stays bounded. */
#pragma once

#include "saved/fold.h"

#define MOST_SLOTS 240

struct slot {
	int64_t number;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t measured_ns; /* over all hosts */
	struct table *rows;   /* the total alone or, without one, the rows of the machine */
};

/* All zero is empty. */
struct timeline {
	VECTOR(struct slot) slots; /* in order */
	uint64_t origin_ns;
	uint64_t length_ns;
};

/* The slot for a report, until the next call. Fold its rows into `rows`. */
struct slot *timeline_slot(struct timeline *timeline, const struct layout *layout,
			   uint64_t start_ns, uint64_t duration_ns);
void timeline_free(struct timeline *timeline);
