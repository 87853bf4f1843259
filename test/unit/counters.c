#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "cmd/counters/perf.h"
#include "cmd/counters/series.h"
#include "cmd/counters/source.h"
#include "unit.h"

static void keep_device(void *context, const struct record *record)
{
	ck_assert_uint_lt(strlen(record->device), sizeof(record->device));
	*(struct record *)context = *record;
}

/* The last device or, without one, the rest. The copy has no spare byte, so ASan sees an overrun.
 */
static struct record parse(enum syntax syntax, struct pick pick, const char *text, size_t size)
{
	struct record device = { 0 }, whole;
	struct parser parser = { syntax, { pick }, 1, keep_device, &device };
	char *copy = xcalloc(size ? size : 1, 1);

	memcpy(copy, text, size);
	procfs_parse(&parser, copy, size, &whole);
	free(copy);
	return *device.device ? device : whole;
}

#define ABSENT UINT64_MAX

static const struct {
	enum syntax syntax;
	struct pick pick;
	const char *text;
	uint64_t value;
} samples[] = {
	{ SYNTAX_STAT, { NULL, 3 }, "cpu  11 22 3 4 5 6 7 8 9 10 11 12\nctxt 5\n", 33 },
	{ SYNTAX_STAT, { NULL, 1 << 7 }, "cpu0 1 2 3 4 5 6 7 88\n", 88 },
	{ SYNTAX_STAT, { NULL, 1 << 7 }, "cpu0 1 2 3 4\n", ABSENT },
	{ SYNTAX_STAT, { "softirq", 1 << 2 }, "intr 1 2\nsoftirq 9 1 88 0\n", 88 },
	{ SYNTAX_NAMED, { "Cached", 1 }, "SwapCached: 1 kB\nCached:   42 kB\n", 42 },
	{ SYNTAX_NAMED, { "pgfault", 1 }, "pgfault 18446744073709551616\n", ABSENT },
	{ SYNTAX_NAMED, { "pgfault", 1 }, "pgfault -1\n", ABSENT },
	{ SYNTAX_PRESSURE, { "some", 0 }, "some avg10=0.41 new=1 total=47 more=2\n", 47 },
	{ SYNTAX_PRESSURE, { "full", 0 }, "some avg10=0.41 total=47\n", ABSENT },
	{ SYNTAX_DISKS, { NULL, 1 << 6 }, " 8 0 sda 1 2 3 4 5 6 77 8 9 10 11\n", 77 },
	{ SYNTAX_DISKS, { NULL, 1 << 6 }, "8 0 sda 1 2 3 4 5 6 77 8 9 1 1 1 1 1 1 1 1 1 1\n", 77 },
	{ SYNTAX_DISKS, { NULL, 1 << 6 }, "8 1 sda1 1 2 3 4\n", ABSENT },
	{ SYNTAX_LINKS,
	  { NULL, 1 },
	  "Inter-| Receive\n face |bytes\n eth0.7:123456789 2\n",
	  123456789 },
	{ SYNTAX_LINKS, { NULL, 1 << 8 }, "eth0: 1 2 3\n", ABSENT },
	{ SYNTAX_HEADED, { "Tcp:B", 0 }, "Ip: B\nIp: 1\nTcp: Max New B\nTcp: -1 5 66\n", 66 },
	{ SYNTAX_HEADED, { "Tcp:B", 0 }, "Tcp: A B C\nTcp: 1 3\n", ABSENT },
	{ SYNTAX_HEADED, { "Tcp:B", 0 }, "Tcp: A\nTcp: 1\n", ABSENT },
	{ SYNTAX_TASK, { NULL, 1 << 6 }, "7 (a b\n) S 1 7 7 0 -1 4 99 0\n", 99 },
	{ SYNTAX_NUMBERS, { NULL, 2 }, "10 20 30\n", 20 },
};

TEST(procfs_takes_more_and_fewer_columns)
{
	for (size_t i = 0; i < COUNT_OF(samples); i++) {
		struct record record = parse(samples[i].syntax, samples[i].pick, samples[i].text,
					     strlen(samples[i].text));

		ck_assert_msg((record.present ? record.values[0] : ABSENT) == samples[i].value,
			      "%s", samples[i].text);
	}
}

TEST(procfs_cut_anywhere_is_right_or_absent)
{
	for (size_t i = 0; i < COUNT_OF(samples); i++)
		for (size_t size = 0; size < strlen(samples[i].text); size++) {
			struct record record =
				parse(samples[i].syntax, samples[i].pick, samples[i].text, size);

			ck_assert(!record.present || record.values[0] == samples[i].value);
		}
}

TEST(procfs_survives_fuzzing)
{
	static const char likely[] = " \n\t:)|=0123456789cpu";

	for (int round = 0; round < 30000; round++) {
		size_t i = random_below(COUNT_OF(samples)), size = strlen(samples[i].text);
		struct pick pick = { samples[i].pick.key,
				     round % 2 ? samples[i].pick.columns : (uint32_t)random_u64() };
		char text[512];

		memcpy(text, samples[i].text, size);
		for (uint64_t edits = random_below(6); edits; edits--) {
			size_t at = random_below(size), run = random_below(2) * random_below(60);

			memmove(text + at + run, text + at, size - at);
			memset(text + at,
			       random_below(4) ? likely[random_below(sizeof(likely))]
					       : (int)random_below(256),
			       run + 1);
			size += run;
		}
		ck_assert_uint_le(
			parse(round % 3 ? samples[i].syntax : random_below(SYNTAX_NUMBERS + 1),
			      pick, text, size)
				.present,
			1);
	}
}

TEST(perf_counts_are_scaled_by_each_readings_share)
{
	struct perf_group group = { .count = 1, .now = { 1, 100, 0, { 0 } } };
	struct record record;

	perf_group_record(&group, &record);
	ck_assert_uint_eq(record.present, 0);
	group.now = (struct perf_reading){ 1, 200, 50, { 1000 } };
	perf_group_record(&group, &record);
	ck_assert_uint_eq(record.values[0], 4000);
	group.now = (struct perf_reading){ 1, 300, 150, { 1010 } };
	perf_group_record(&group, &record);
	ck_assert_uint_eq(record.values[0], 4010);
	ck_assert(group.was_scaled);
}

TEST(kinds_of_core_add_up_and_are_not_scaled)
{
	struct perf_group group = { .count = 1, .now = { 1, 100, 30, { 900 } } };
	struct record record;

	perf_reading_add_kind(&group.now, &(struct perf_reading){ 1, 105, 75, { 700 } });
	perf_group_record(&group, &record);
	group.now = (struct perf_reading){ 1, 200, 130, { 3900 } };
	perf_reading_add_kind(&group.now, &(struct perf_reading){ 1, 201, 75, { 700 } });
	group.now.running_ns -= 4;
	perf_group_record(&group, &record);
	ck_assert_uint_eq(record.values[0], 4600);
	ck_assert(!group.was_scaled);
}

TEST(events_that_lose_the_pmu_for_a_report_are_unknown)
{
	struct feed feed = { .fd = -1,
			     .group = { .now = { 1, 1000, 100 }, .last = { 1, 950, 100 } } };
	struct source source = { .origin = &(struct origin){ 0 },
				 .feeds = { &feed, 1, 1 },
				 .enabled_ns = 900 };

	source_end_report(&source);
	ck_assert(!source.why_unknown && !source.missed);
	feed.group.last.enabled_ns = 100;
	source_end_report(&source);
	ck_assert(source.why_unknown && source.missed);
	ck_assert_uint_eq(perf_group_waiting_ns(&feed.group), 0);
	free(source.why_unknown);
}

/* Idle and iowait are each rounded down to ticks, as /proc/stat has them. */
TEST(rounding_to_ticks_is_small_and_makes_no_burst)
{
	static const struct counter busy = { .kind = KIND_TIME, .flags = IN_TICKS };

	for (int round = 0; round < 100; round++) {
		uint64_t tick = NS_PER_S / (1 + random_below(1000)), now = 0, booked = 0;
		uint64_t idle = random_below(101), iowait = random_below(101 - idle);
		struct series series;

		series_init(&series, &busy, TICKS_PERIOD_NS, tick);
		series.cpus = 1;
		while (now < 5 * NS_PER_S) {
			uint64_t next = now + tick / 2 + random_below(tick);
			uint64_t rest = (next * idle / 100 / USER_TICK_NS +
					 next * iowait / 100 / USER_TICK_NS) *
					USER_TICK_NS;

			series_add(&series, (int64_t)(next - now) - (int64_t)(rest - booked), 0,
				   now, next);
			now = next;
			booked = rest;
		}
		series_end_report(&series, true);
		ck_assert_double_le(series.tally.max, (double)(100 - idle - iowait) + 25);
		ck_assert_double_ge(series.tally.min, (double)(100 - idle - iowait) - 25);
		ck_assert(!series.history || !series.history->bursts.count);
		free(series.history);
	}
}

TEST(a_burst_has_its_edges_and_percentiles_are_near)
{
	static const struct counter events = { .kind = KIND_EVENTS };
	const uint64_t tick = 50 * NS_PER_MS;
	const int64_t amounts[20] = { [5] = 500, 1000, 1000, 1000, 500 };
	struct hist buckets = { 0 };
	struct series series;
	double percentiles[3];

	series_init(&series, &events, 0, tick);
	for (size_t i = 0; i < COUNT_OF(amounts); i++)
		series_add(&series, amounts[i], 0, i * tick, (i + 1) * tick);
	series_end_report(&series, true);
	series_spread(&series, percentiles, &buckets);
	ck_assert_uint_eq(series.history->bursts.count, 1);
	ck_assert_uint_eq(series.history->bursts.kept[0].start_ns, 275 * NS_PER_MS);
	ck_assert_uint_eq(series.history->bursts.kept[0].length_ns, 200 * NS_PER_MS);
	ck_assert_double_eq(percentiles[0], 0);
	ck_assert_double_eq_tol(percentiles[1], 20000, 640);
	ck_assert_uint_eq(buckets.count, 20);
	hist_free(&buckets);
	free(series.history);
}
