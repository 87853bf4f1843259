/* Picks the few rows that will be shown, because building them all costs as much as the scan. */
#pragma once

#include "cmd/top/ledger.h"

#define LONGEST_SHORTLIST 100
#define NOTABLE_GROWTH_BYTES (4 << 20)

/* An order of rows: by the sum of these columns, of which the second may be -1. */
struct shortlist_order {
	const char *name;
	int columns[2];
	int64_t least; /* that makes a leader */
};

/* What text shows the leaders of. */
#define LEADER_RANKINGS 6
extern const struct shortlist_order leader_rankings[LEADER_RANKINGS];

/* What a column from COL_THREADS to COL_ANON_CHANGE counts; the time for COL_CPU_PCT. */
uint64_t usage_value(const struct usage *usage, int column);

/* Sets is_shortlisted in the first `length` rows by this ranking. */
void shortlist_mark(struct ledger *ledger, const struct shortlist_order *ranking, size_t length);
