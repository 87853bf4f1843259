/* Reports that were sampled at different rates, whose samples stand for unequal times. */
#pragma once

#include "saved/merge.h"

/* The time that a sample stands for in the report of this total, after fold_begin(); or 0. */
double rates_period(const struct merge_rules *rules, const struct row *total);

/* Gives the row the times that earlier releases did not write. */
void rates_fill(const struct merge_rules *rules, struct schema *schema, struct row *row,
		double period_ns);

/*
 * For a command whose percentiles are of samples. The first finds the most samples of any row of a
 * report, the second takes the period from that, and the third takes a period unless it is 0.
 */
void rates_count_samples(const struct merge *merge, const struct row *row, uint64_t *most);
void rates_see_report(struct merge *merge, const struct envelope *envelope, uint64_t most);
void rates_see_period(struct merge *merge, uint64_t period_ns);

/* Once the rows are finished: if the rates differ, says so, and weighs stacks by their time. */
void rates_settle(struct merge *merge);

/* Of finished merges: whether a sample stands for another time in one than in the other. */
bool rates_differ(const struct merge *before, const struct merge *after);
bool rates_of_percentiles_differ(const struct merge *before, const struct merge *after);

/* Whether the column counts samples that another gives the time of. */
bool rates_counts_samples(const struct merge_rules *rules, const struct column *column);
