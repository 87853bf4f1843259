#include "cmd/counters/series.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define MOST_SLACK_NS (15 * NS_PER_MS)

/* The usual level is the median of this many samples, or of this long if that is more. */
#define USUAL_SAMPLES 256
#define USUAL_SPAN_NS (4 * NS_PER_S)

/* A burst is this many times the usual level, and one of the amounts below on top. */
#define BURST_FACTOR 3
#define BURST_EVENTS 50
#define BURST_TROUBLES 2
#define BURST_BYTES (256 * 1024)
#define BURST_LEVEL 4
#define BURST_POINTS 20 /* a percentage has no room to triple, and need only rise by this */

/* Buckets count in fractions of a unit. Powers of two nest in the grid of whole units. */
static const uint64_t fractions[KINDS] = {
	[KIND_EVENTS] = 16, [KIND_BYTES] = 16, [KIND_TIME] = 1024,
	[KIND_LEVEL] = 1,   [KIND_SIZE] = 1,   [KIND_RATIO] = 1024,
};

uint64_t least_of_period(uint64_t period_ns, uint64_t tick_ns)
{
	if (period_ns <= tick_ns)
		return tick_ns / 2;
	return period_ns - (tick_ns / 2 < MOST_SLACK_NS ? tick_ns / 2 : MOST_SLACK_NS);
}

void series_init(struct series *series, const struct counter *counter, uint64_t period_ns,
		 uint64_t tick_ns)
{
	uint64_t least = least_of_period(period_ns, tick_ns);
	uint64_t rounding =
		counter->flags & IN_TICKS ? ROUNDING_NS * (period_ns / TICKS_PERIOD_NS) : 0;

	if (least < 4 * rounding)
		least = 4 * rounding;
	*series = (struct series){
		.counter = counter,
		.period_ns = (least + tick_ns - 1) / tick_ns * tick_ns,
		.least_ns = least,
		.rounding_ns = rounding,
	};
}

static double cpus_of(const struct series *series)
{
	return series->cpus ? series->cpus : 1;
}

static double weight_of_time(const struct series *series, uint64_t ns)
{
	return series->counter->kind == KIND_TIME ? (double)ns * cpus_of(series) / 100
						  : (double)ns / NS_PER_S;
}

static double within_bounds(const struct series *series, double value)
{
	return fmax(series->counter->kind == KIND_TIME && series->cpus ? fmin(value, 100) : value,
		    0);
}

static double threshold_of(const struct series *series, double usual, uint64_t length_ns)
{
	double per_second = NS_PER_S / fmin((double)length_ns, (double)series->period_ns);

	switch (series->counter->kind) {
	case KIND_TIME:
		/* The sample may be rounded up, and the usual level down. */
		return usual + fmax(BURST_POINTS, 2 * (double)series->rounding_ns /
							  weight_of_time(series, series->least_ns));
	case KIND_EVENTS:
		return BURST_FACTOR * usual +
		       (series->counter->flags & TROUBLE ? BURST_TROUBLES : BURST_EVENTS) *
			       per_second;
	case KIND_BYTES:
		return BURST_FACTOR * usual + BURST_BYTES * per_second;
	case KIND_LEVEL:
		return BURST_FACTOR * usual + BURST_LEVEL;
	default:
		return INFINITY;
	}
}

/* By insertion, because qsort() allocates. */
static double usual_level(const struct history *history)
{
	size_t held = history->added < history->capacity ? history->added : history->capacity;
	size_t count = held < USUAL_SAMPLES ? held : USUAL_SAMPLES;
	double sorted[USUAL_SAMPLES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		double value = history->ring[i * held / count].value;
		size_t at = i;

		for (; at && sorted[at - 1] > value; at--)
			sorted[at] = sorted[at - 1];
		sorted[at] = value;
	}
	return count ? sorted[(count - 1) / 2] : 0;
}

/* In batches: a sample then touches little memory, and is judged by what came after it too. */
static void digest(struct series *series)
{
	struct history *history = series->history;
	double fraction = (double)fractions[series->counter->kind];
	double usual = history->digested < history->added ? usual_level(history) : 0;

	for (; history->digested < history->added; history->digested++) {
		struct sample sample = history->ring[history->digested % history->capacity];

		history->buckets[grid_index((uint64_t)fmin(sample.value * fraction, 0x1p63))]++;
		sparkline_add(&history->sparkline, sample);
		bursts_add(&history->bursts, sample, usual,
			   threshold_of(series, usual, sample.length_ns));
	}
}

static void begin_history(struct series *series)
{
	size_t capacity = USUAL_SPAN_NS / series->period_ns;

	if (capacity < USUAL_SAMPLES)
		capacity = USUAL_SAMPLES;

	struct history *history = xcalloc(1, sizeof(*history) + capacity * sizeof(struct sample));

	history->capacity = capacity;
	history->added = history->digested = series->zeros;
	history->buckets[0] = series->tally.samples;
	sparkline_start(&history->sparkline, series->tally.start_ns);
	series->history = history;
}

static void add_sample(struct series *series, double value)
{
	struct sample sample = { series->end_ns - series->open_ns, series->open_ns,
				 within_bounds(series, value) };
	struct tally *tally = &series->tally;
	bool is_level = kind_is_level(series->counter->kind);

	if (!series->history && sample.value > 0)
		begin_history(series);
	if (!tally->samples || sample.value < tally->min)
		tally->min = sample.value;
	if (!tally->samples || sample.value > tally->max) {
		tally->max = sample.value;
		tally->max_at_ns = is_level ? series->end_ns : sample.start_ns;
	}
	tally->samples++;

	struct history *history = series->history;

	if (!history) {
		series->zeros++;
		return;
	}
	history->ring[history->added++ % history->capacity] = sample;
	if (history->added - history->digested == history->capacity)
		digest(series);
}

static void forget_open_sample(struct series *series)
{
	series->open_amount = 0;
	series->open_weight = 0;
	series->open_ns = 0;
}

static void close_sample(struct series *series)
{
	if (series->open_weight > 0)
		add_sample(series, (double)series->open_amount / series->open_weight);
	forget_open_sample(series);
}

/* No real counter comes near the limit, but a damaged file may. */
static void add_saturating(int64_t *sum, int64_t amount)
{
	if (__builtin_add_overflow(*sum, amount, sum))
		*sum = INT64_MAX;
}

void series_add(struct series *series, int64_t amount, int64_t per, uint64_t from_ns,
		uint64_t to_ns)
{
	enum counter_kind kind = series->counter->kind;
	struct tally *tally = &series->tally;
	uint64_t length = to_ns - from_ns;

	if (from_ns != series->end_ns)
		forget_open_sample(series);
	series->end_ns = to_ns;
	series->open_ns += length;
	tally->covered_ns += length;
	if (kind_is_level(kind)) {
		series->open_amount = amount;
		series->open_weight = 1;
		tally->weight += (double)amount * (double)length;
	} else {
		double weight = kind == KIND_RATIO ? (double)per : weight_of_time(series, length);

		add_saturating(&series->open_amount, amount);
		add_saturating(&tally->total, amount);
		series->open_weight += weight;
		tally->weight += weight;
	}
	if (series->open_ns >= series->least_ns)
		close_sample(series);
}

void series_forget_report(struct series *series)
{
	forget_open_sample(series);
	series->tally = (struct tally){ .start_ns = series->tally.start_ns };
}

void series_set_total(struct series *series, int64_t total, uint64_t length_ns)
{
	series->tally.total = total;
	series->tally.covered_ns = length_ns;
	series->tally.weight = weight_of_time(series, length_ns);
}

/* The end of the run cuts a sample short. Spread over a whole period, it cannot overstate. */
static void close_last_sample(struct series *series)
{
	double spread = (double)series->open_amount / weight_of_time(series, series->period_ns);

	if (!series->tally.samples && !series->rounding_ns)
		close_sample(series);
	else if (series->tally.samples && kind_grows(series->counter->kind) &&
		 within_bounds(series, spread) > series->tally.max)
		add_sample(series, spread);
}

void series_end_report(struct series *series, bool is_last)
{
	if (is_last && series->open_ns)
		close_last_sample(series);
	if (series->history)
		digest(series);
	if (series->history && is_last)
		bursts_break(&series->history->bursts);
}

void series_start_report(struct series *series, uint64_t now)
{
	struct history *history = series->history;
	/* Rounding can leave a total below zero. The next report repays it, so that they add up. */
	int64_t debt = series->tally.total < 0 ? series->tally.total : 0;

	series->tally = (struct tally){ .start_ns = now, .total = debt };
	if (!history)
		return;
	memset(history->buckets, 0, sizeof(history->buckets));
	sparkline_start(&history->sparkline, now);
	history->bursts.kept_count = 0;
	history->bursts.count = 0;
}

bool series_mean(const struct series *series, double *mean)
{
	const struct tally *tally = &series->tally;

	if (!tally->covered_ns || tally->covered_ns < 4 * series->rounding_ns)
		return false;
	if (kind_is_level(series->counter->kind))
		*mean = tally->weight / (double)tally->covered_ns;
	else if (tally->weight > 0)
		*mean = within_bounds(series, (double)tally->total / tally->weight);
	else
		return false;
	return true;
}

void series_spread(const struct series *series, double percentiles[3], struct hist *buckets)
{
	static const unsigned int per_mille[] = { 500, 900, 990 };
	const struct tally *tally = &series->tally;
	uint64_t fraction = fractions[series->counter->kind];
	struct hist fine = { .max = UINT64_MAX };

	if (!series->history)
		hist_add_bucket(&fine, 0, tally->samples);
	for (uint32_t i = 0; series->history && i <= GRID_LAST; i++)
		hist_add_bucket(&fine, i, series->history->buckets[i]);
	for (size_t i = 0; i < COUNT_OF(per_mille); i++) {
		double value = (double)hist_percentile(&fine, per_mille[i]) / (double)fraction;

		percentiles[i] = fmin(fmax(value, tally->min), tally->max);
	}
	for (size_t i = 0; i < fine.buckets.count; i++)
		hist_add_bucket(buckets,
				grid_index(grid_low(fine.buckets.items[i].index) / fraction),
				fine.buckets.items[i].count);
	hist_free(&fine);
}

void series_free(struct series *series)
{
	if (series)
		free(series->history);
	free(series);
}
