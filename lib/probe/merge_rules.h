/*
 * What merging a command's saved reports takes beyond its columns. Most commands need nothing: rows
 * with equal keys merge, sums and distributions add, and gauges follow their `rule`.
 */
#pragma once

#include "probe/settings.h"

/*
 * Every member may be left out. Unless it says otherwise, a hook gets the rows of the standard
 * tables and the total. A further table has the `derive` of its shape.
 */
struct merge_rules {
	/* Makes the same change to the layout of `events` that a live run does. */
	void (*prepare_events)(struct layout *events);
	/* Computes again what follows from other columns, in a row that was merged from several. */
	void (*derive)(struct row *row);
	/* Fills in the TEXT_ONLY columns, which JSON does not carry. */
	void (*restore)(struct row *row, const struct settings *settings);
	/* Chooses the columns of text once the keys are known. It gets every table. */
	void (*present)(struct layout *layout, struct table *table,
			const struct settings *settings);
	/* Takes out what would be wrong in a sum, before the row loses these keys to --by. */
	void (*regroup)(struct row *row, column_set dropped);
	/* Sets what the command's `configure` would have set in the style. */
	void (*restyle)(struct report *report, const struct settings *settings);
	/* Whether the row is a wait for work, which text sets aside. */
	bool (*is_idle)(const struct row *row);
	/* A row with a null key already covers those that have one, so --by drops them. */
	bool has_subtotals;
	/* Columns that count samples, each with the one for the time that they stand for. */
	struct {
		const char *samples;
		const char *time;
	} times[2];
	const char *average; /* that time as a rate, if samples keep to their period only roughly */
	bool has_sampled_percentiles;
};
