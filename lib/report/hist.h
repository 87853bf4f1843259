/* A distribution on the grid of bpf/abi/grid.h. Only buckets in use take memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bucket {
	uint64_t count;
	uint32_t index;
};

/* All zero is empty. */
struct hist {
	struct {
		struct bucket *items; /* by index */
		size_t count;
		size_t capacity;
	} buckets;
	uint64_t count;
	uint64_t sum;
	uint64_t max;
};

enum statistic {
	STAT_COUNT,
	STAT_SUM,
	STAT_MEAN,
	STAT_P50,
	STAT_P90,
	STAT_P99,
	STAT_P999,
	STAT_MAX,
	STATISTICS,
};

/* As JSON spells them, ending with NULL. */
extern const char *const statistic_names[];

/* Those that JSON and CSV carry, in their order. */
#define SAVED_STATISTICS 7
extern const enum statistic saved_statistics[SAVED_STATISTICS];

void hist_add(struct hist *hist, uint64_t value);

/* The caller adds to `sum` and raises `max`. */
void hist_add_bucket(struct hist *hist, uint32_t index, uint64_t count);
void hist_merge(struct hist *into, const struct hist *from);
void hist_free(struct hist *hist);

/* Nearest rank: the middle of its bucket at worst, and never above the maximum. 0 if empty. */
uint64_t hist_percentile(const struct hist *hist, unsigned int per_mille);

/* False for what an empty distribution does not have. */
bool hist_statistic(const struct hist *hist, enum statistic statistic, uint64_t *value);
