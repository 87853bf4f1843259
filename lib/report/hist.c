#include "report/hist.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "bpf/abi/grid.h"

const char *const statistic_names[] = {
	"count", "sum", "mean", "p50", "p90", "p99", "p999", "max", NULL,
};

const enum statistic saved_statistics[SAVED_STATISTICS] = {
	STAT_COUNT, STAT_SUM, STAT_MAX, STAT_P50, STAT_P90, STAT_P99, STAT_P999,
};

void hist_add_bucket(struct hist *hist, uint32_t index, uint64_t count)
{
	size_t low = 0, high = hist->buckets.count;

	if (!count)
		return;
	/* Buckets mostly come in order. */
	if (high && hist->buckets.items[high - 1].index < index)
		low = high;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (hist->buckets.items[middle].index < index)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == hist->buckets.count || hist->buckets.items[low].index != index) {
		VECTOR_ADD(hist->buckets, (struct bucket){ 0 });

		struct bucket *at = &hist->buckets.items[low];

		memmove(at + 1, at, (hist->buckets.count - 1 - low) * sizeof(*at));
		*at = (struct bucket){ .index = index };
	}
	hist->buckets.items[low].count += count;
	hist->count += count;
}

void hist_add(struct hist *hist, uint64_t value)
{
	hist_add_bucket(hist, grid_index(value), 1);
	hist->sum += value;
	if (value > hist->max)
		hist->max = value;
}

void hist_merge(struct hist *into, const struct hist *from)
{
	for (size_t i = 0, at = 0; i < from->buckets.count; i++) {
		struct bucket bucket = from->buckets.items[i];

		while (at < into->buckets.count && into->buckets.items[at].index < bucket.index)
			at++;
		if (at == into->buckets.count || into->buckets.items[at].index != bucket.index) {
			hist_add_bucket(into, bucket.index, bucket.count);
			continue;
		}
		into->buckets.items[at].count += bucket.count;
		into->count += bucket.count;
	}
	into->sum += from->sum;
	if (from->max > into->max)
		into->max = from->max;
}

void hist_free(struct hist *hist)
{
	free(hist->buckets.items);
	*hist = (struct hist){ 0 };
}

/* True of block sizes, say, which would otherwise read as 4.12K. */
static bool all_values_are_bucket_starts(const struct hist *hist)
{
	uint64_t least_sum = 0;

	for (size_t i = 0; i < hist->buckets.count; i++)
		least_sum += grid_low(hist->buckets.items[i].index) * hist->buckets.items[i].count;
	return least_sum == hist->sum;
}

uint64_t hist_percentile(const struct hist *hist, unsigned int per_mille)
{
	uint64_t rank =
		hist->count / 1000 * per_mille + (hist->count % 1000 * per_mille + 999) / 1000;
	uint64_t seen = 0;

	for (size_t i = 0; rank < hist->count && i < hist->buckets.count; i++) {
		uint32_t index = hist->buckets.items[i].index;

		seen += hist->buckets.items[i].count;
		if (seen < rank)
			continue;
		if (all_values_are_bucket_starts(hist))
			return grid_low(index);

		uint64_t middle = (grid_low(index) + grid_low(index + 1)) / 2;

		return index < GRID_LAST && middle < hist->max ? middle : hist->max;
	}
	return hist->max;
}

bool hist_statistic(const struct hist *hist, enum statistic statistic, uint64_t *value)
{
	static const unsigned int per_mille[STATISTICS] = {
		[STAT_P50] = 500,  [STAT_P90] = 900,  [STAT_P99] = 990,
		[STAT_P999] = 999, [STAT_MAX] = 1000,
	};

	if (statistic == STAT_COUNT || statistic == STAT_SUM) {
		*value = statistic == STAT_COUNT ? hist->count : hist->sum;
		return true;
	}
	if (!hist->count)
		return false;
	*value = statistic == STAT_MEAN ? hist->sum / hist->count
					: hist_percentile(hist, per_mille[statistic]);
	return true;
}
