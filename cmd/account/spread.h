/* The table `latency_parts`: where actions spent their time, by name, latency and largest part. */
#pragma once

#include "cmd/account/cost.h"
#include "cmd/account/parts.h"

enum {
	SPREAD_ACTION,
	SPREAD_FROM,
	SPREAD_TO,
	SPREAD_LARGEST,
	SPREAD_COUNT,
	SPREAD_PARTS, /* one for each */
	SPREAD_END = SPREAD_PARTS + PARTS,
};

#define SPREAD_TABLE "latency_parts"

extern const struct shape account_spread_shape;

/* All zero is empty. */
struct spread {
	struct index cells;
};

/* The name may be NULL, and is taken for NULL once there are `most_cells`. */
void spread_add(struct spread *spread, const char *name, const struct usage *usage,
		uint64_t latency_ns, size_t most_cells);

void spread_report(const struct spread *spread, struct table *table);
void spread_clear(struct spread *spread);
