#include "saved/rates.h"

#include <math.h>
#include <string.h>

#include "base/units.h"

#define SAMPLES "samples"
#define FEWEST_TELLING 10 /* samples, in a report that did not last a whole interval */
#define UNEQUAL_PERIODS 1.25

/* For a command whose samples keep to their period only roughly. */
#define LOOSE_SHARE 0.05
#define LOOSE_PERIODS 2

static double number_of(const struct row *row, const char *name)
{
	int column = layout_find(row->layout, name);

	return row_has(row, column) ? row_real(row, column) : 0;
}

double rates_period(const struct merge_rules *rules, const struct row *total)
{
	if (!rules->times[0].time || !total || number_of(total, SAMPLES) <= 0)
		return 0;

	double time_ns = number_of(total, rules->times[0].time);

	if (time_ns <= 0 && rules->average)
		time_ns = number_of(total, rules->average);
	return time_ns / number_of(total, SAMPLES);
}

void rates_fill(const struct merge_rules *rules, struct schema *schema, struct row *row,
		double period_ns)
{
	for (size_t i = 0; i < COUNT_OF(rules->times) && rules->times[i].time; i++) {
		int time = layout_find(row->layout, rules->times[i].time);
		int samples = layout_find(row->layout, rules->times[i].samples);

		if (time < 0 || row_has(row, time) || !row_has(row, samples))
			continue;
		row_set(row, time,
			(uint64_t)fmax(0, fmin(round(row_real(row, samples) * period_ns), 0x1p63)));
		schema->filled |= bit_of(time);
		schema->present |= bit_of(time);
		schema->valued |= bit_of(time);
	}
}

void rates_see_period(struct merge *merge, uint64_t period_ns)
{
	if (period_ns && (!merge->periods_ns[0] || period_ns < merge->periods_ns[0]))
		merge->periods_ns[0] = period_ns;
	if (period_ns > merge->periods_ns[1])
		merge->periods_ns[1] = period_ns;
}

void rates_count_samples(const struct merge *merge, const struct row *row, uint64_t *most)
{
	/* A device may have been there for only a part of the report. */
	if (merge->rules->has_sampled_percentiles && !row_has_named(row, "device") &&
	    row_number_of(row, SAMPLES) > *most)
		*most = row_number_of(row, SAMPLES);
}

void rates_see_report(struct merge *merge, const struct envelope *envelope, uint64_t most)
{
	if (envelope->reports <= 1 &&
	    (most >= FEWEST_TELLING || (most && envelope->ended == ENDED_INTERVAL)))
		rates_see_period(merge, envelope->duration_ns / most);
}

static bool strays_from(const struct merge_rules *rules, const struct row *row, double period_ns)
{
	for (size_t i = 0; i < COUNT_OF(rules->times) && rules->times[i].time; i++) {
		double time_ns = number_of(row, rules->times[i].time);
		double off_ns = fabs(time_ns - number_of(row, rules->times[i].samples) * period_ns);

		if (rules->average ? off_ns > fmax(LOOSE_SHARE * time_ns, LOOSE_PERIODS * period_ns)
				   : off_ns > period_ns / 1000)
			return true;
	}
	return false;
}

/* The rows tell, so this holds for a report that was merged before, too. */
static bool are_mixed(const struct merge *merge)
{
	const struct table *rows = merge->report.rows;
	double period_ns = rates_period(merge->rules, merge->report.total);

	for (size_t i = 0; period_ns > 0 && merge->reports > 1 && i < rows->rows.count; i++)
		if (strays_from(merge->rules, rows->rows.items[i], period_ns))
			return true;
	return false;
}

static bool are_unequal(double a, double b, double factor)
{
	return a > 0 && b > 0 && (a > factor * b || b > factor * a);
}

void rates_settle(struct merge *merge)
{
	if (are_unequal((double)merge->periods_ns[0], (double)merge->periods_ns[1],
			UNEQUAL_PERIODS))
		report_note(
			&merge->report,
			"the rates differ, with %s to %s between samples: percentiles count "
			"each sample once, and so lean to the faster; totals and means are right",
			show_ns(merge->periods_ns[0]).text, show_ns(merge->periods_ns[1]).text);
	merge->has_mixed_rates = are_mixed(merge);
	if (!merge->has_mixed_rates)
		return;
	merge->report.style.weight = merge->rules->times[0].time;
	report_note(&merge->report,
		    "the reports were sampled at different rates, so the order, shares and "
		    "stacks go by %s and not by samples",
		    merge->report.style.weight);
}

bool rates_differ(const struct merge *before, const struct merge *after)
{
	const struct merge_rules *rules = after->rules;

	return before->has_mixed_rates || after->has_mixed_rates ||
	       are_unequal(rates_period(rules, before->report.total),
			   rates_period(rules, after->report.total),
			   rules->average ? 1 + LOOSE_SHARE : 1.001);
}

bool rates_of_percentiles_differ(const struct merge *before, const struct merge *after)
{
	return are_unequal((double)before->periods_ns[0], (double)after->periods_ns[0],
			   UNEQUAL_PERIODS);
}

bool rates_counts_samples(const struct merge_rules *rules, const struct column *column)
{
	for (size_t i = 0; i < COUNT_OF(rules->times) && rules->times[i].time; i++)
		if (strcmp(column->name, rules->times[i].samples) == 0)
			return true;
	return false;
}
