#include <stdlib.h>

#include "base/memory.h"
#include "bpf/abi/grid.h"
#include "report/hist.h"
#include "unit.h"

/* Every magnitude is as likely as any other. */
static uint64_t random_value(void)
{
	return random_u64() >> (64 - GRID_TOP_BIT + random_below(GRID_TOP_BIT));
}

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

TEST(the_grid_is_the_documented_one)
{
	for (uint32_t index = 0; index < GRID_LAST; index++) {
		uint64_t low = grid_low(index), high = grid_low(index + 1);
		uint64_t width = low < 32 ? 1 : (UINT64_C(1) << (63 - __builtin_clzll(low))) / 16;

		ck_assert_uint_eq(high - low, width);
		ck_assert_uint_eq(grid_index(low), index);
		ck_assert_uint_eq(grid_index(high - 1), index);
	}
	ck_assert_uint_eq(grid_low(0), 0);
	ck_assert_uint_eq(grid_low(GRID_LAST), UINT64_C(1) << 48);
	ck_assert_uint_eq(grid_index(UINT64_C(1) << 48), GRID_LAST);
	ck_assert_uint_eq(grid_index(UINT64_MAX), GRID_LAST);
}

TEST(percentiles_are_within_the_bound_of_nearest_rank)
{
	static const unsigned int per_milles[] = { 500, 900, 990, 999, 1000 };
	static uint64_t values[3000];

	for (int round = 0; round < 400; round++) {
		size_t count = 1 + random_below(round % 2 ? COUNT_OF(values) : 12);
		struct hist hist = { 0 };
		uint64_t sum = 0;

		for (size_t i = 0; i < count; i++) {
			sum += values[i] = random_value();
			hist_add(&hist, values[i]);
		}
		qsort(values, count, sizeof(*values), ascending);
		ck_assert(hist.count == count && hist.sum == sum && hist.max == values[count - 1]);
		for (size_t i = 0; i < COUNT_OF(per_milles); i++) {
			uint64_t truth = values[(count * per_milles[i] + 999) / 1000 - 1];
			uint64_t found = hist_percentile(&hist, per_milles[i]);

			ck_assert_uint_le(found, hist.max);
			ck_assert_uint_le(found > truth ? found - truth : truth - found,
					  truth / 32);
		}
		hist_free(&hist);
	}
}

TEST(merging_loses_nothing)
{
	for (int round = 0; round < 200; round++) {
		struct hist whole = { 0 }, merged = { 0 }, parts[4] = { 0 };

		for (uint64_t left = random_below(500); left; left--) {
			uint64_t value = random_value();

			hist_add(&whole, value);
			hist_add(&parts[random_below(COUNT_OF(parts))], value);
		}
		for (size_t i = 0; i < COUNT_OF(parts); i++) {
			hist_merge(&merged, &parts[i]);
			hist_free(&parts[i]);
		}
		ck_assert(merged.count == whole.count && merged.sum == whole.sum &&
			  merged.max == whole.max);
		ck_assert_uint_eq(merged.buckets.count, whole.buckets.count);
		for (size_t i = 0; i < whole.buckets.count; i++)
			ck_assert(merged.buckets.items[i].index == whole.buckets.items[i].index &&
				  merged.buckets.items[i].count == whole.buckets.items[i].count);
		hist_free(&whole);
		hist_free(&merged);
	}
}

TEST(huge_counts_do_not_wrap_and_empty_ones_have_no_percentiles)
{
	struct hist hist = { 0 };
	uint64_t value;

	ck_assert(!hist_statistic(&hist, STAT_P50, &value) &&
		  !hist_statistic(&hist, STAT_MAX, &value));
	hist_add_bucket(&hist, 5, UINT64_C(1) << 62);
	hist_add_bucket(&hist, 9, UINT64_C(1) << 58);
	hist.max = 9;
	ck_assert_uint_eq(hist_percentile(&hist, 900), 5);
	ck_assert_uint_eq(hist_percentile(&hist, 990), 9);
	hist_free(&hist);
}

TEST(round_sizes_are_given_exactly)
{
	struct hist hist = { 0 };

	for (int i = 0; i < 10; i++)
		hist_add(&hist, i < 8 ? 4096 : 65536);
	ck_assert_uint_eq(hist_percentile(&hist, 500), 4096);
	hist_free(&hist);
}
