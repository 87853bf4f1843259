/*
 * What reading a command's saved reports takes beyond its column descriptors. Most commands need
 * nothing: sums, distributions and lists add, and gauges follow their `rule`.
 */
#pragma once

#include "probe/command.h"
#include "probe/settings.h"

/* All but the name may be left out. The hooks get the rows of every table, and the total. */
struct saved_rules {
	const char *command;
	/* Sets the rules of columns, before anything is read. */
	void (*prepare)(struct layout *layout);
	/* Computes again what follows from other columns, in a row that was merged from several. */
	void (*derive)(struct row *row);
	/* Fills in the TEXT_ONLY columns, which JSON does not carry. */
	void (*restore)(struct row *row, const struct settings *settings);
	/* Once the keys are known: chooses the columns of text, or orders a further table. */
	void (*present)(struct layout *layout, struct table *table,
			const struct settings *settings);
	/* Takes out what would be wrong in a sum, before the row loses these keys to --by. */
	void (*regroup)(struct row *row, uint64_t dropped);
	/* Sets what the command's `configure` would have in the style. */
	void (*restyle)(struct report *report, const struct settings *settings);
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

/* As `prepare` and `derive`, for the table that any command may have. */
void prepare_overhead(struct layout *layout);
void derive_overhead(struct row *row);

/* Never NULL. */
const struct saved_rules *saved_rules_of(const char *command);
