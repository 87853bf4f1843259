/* One counter of one device over time: readings become samples, and samples statistics. */
#pragma once

#include "cmd/counters/catalog.h"
#include "cmd/counters/sparkline.h"
#include "bpf/abi/grid.h"
#include "report/hist.h"

/* Two fields, each rounded to ticks, may be added up. */
#define ROUNDING_NS (2 * USER_TICK_NS)

/* What a series needs once it has been other than zero. Most never are. */
struct history {
	uint64_t buckets[GRID_LAST + 1];
	struct sparkline sparkline;
	struct bursts bursts;
	size_t capacity;
	uint64_t added;
	uint64_t digested;
	struct sample ring[]; /* the latest, across reports: they say what is usual */
};

/* Of the current report. */
struct tally {
	uint64_t start_ns;
	int64_t total;
	double weight; /* what the total is divided by, for the mean */
	uint64_t covered_ns;
	uint64_t samples;
	double min, max;
	uint64_t max_at_ns;
};

struct series {
	const struct counter *counter;
	uint64_t period_ns;
	uint64_t least_ns;    /* readings add up until a sample is this long */
	unsigned int cpus;    /* that a percentage is of; 0 if it may pass 100 */
	uint64_t rounding_ns; /* how far off a sample's time can be */

	int64_t open_amount;
	double open_weight;
	uint64_t open_ns;
	uint64_t end_ns; /* of the latest reading */

	struct tally tally;
	uint64_t zeros; /* samples before there was a history */
	struct history *history;
};

/* The shortest time that counts as a period, when ticks come a little early or late. */
uint64_t least_of_period(uint64_t period_ns, uint64_t tick_ns);

void series_init(struct series *series, const struct counter *counter, uint64_t period_ns,
		 uint64_t tick_ns);

/* What it grew by in that time or, of a level, where it stood. `per` is a ratio's divisor. */
void series_add(struct series *series, int64_t amount, int64_t per, uint64_t from_ns,
		uint64_t to_ns);

/* For a report whose readings cannot be trusted: it then has no figures. */
void series_forget_report(struct series *series);

/* Gives such a report a total and a mean, which are known from elsewhere. */
void series_set_total(struct series *series, int64_t total, uint64_t length_ns);

/* Makes the statistics and bursts current. */
void series_end_report(struct series *series, bool is_last);
void series_start_report(struct series *series, uint64_t now);

/* False if nothing, or too little, was read. */
bool series_mean(const struct series *series, double *mean);

/* Gives p50, p90 and p99, and the samples in whole units. The report must have a sample. */
void series_spread(const struct series *series, double percentiles[3], struct hist *buckets);

void series_free(struct series *series);
