/*
 * Merging rows of any reports, in any order. Between fold_begin() and fold_end(), a row's rates and
 * means are held multiplied by their time, so that they add like sums.
 */
#pragma once

#include "saved/schema.h"

/* The columns that hold the latest value of each host, as bits. */
column_set layout_levels(const struct layout *layout);

/* Whether a further table keeps hosts apart: pids and levels mean nothing without theirs. */
static inline bool layout_is_per_host(const struct layout *layout)
{
	return layout_has_pids(layout) || layout_levels(layout);
}

/* For a row of a report that ended then, and whose rates are of `span_ns`. */
void fold_begin(struct row *row, uint64_t end_ns, uint64_t span_ns);

/* These take `from`, and are false if a sum passed 2^64. `*into` may be NULL. */
bool fold_row(struct row **into, struct row *from);
bool fold_into_table(struct table *table, struct row *from);

/* Rates are of `span_ns`. */
void fold_end(struct row *row, uint64_t span_ns);

/* Last of all: leaves of the added columns only what fold_begin() would not assume. */
void fold_mark(struct row *row, uint64_t end_ns, uint64_t span_ns);

/* Readies one host's row to be added to other hosts', and lists its part of the levels if asked. */
void fold_leave_host(struct row *row, bool lists_levels);

/* The reverse: a new row with the keys of `row` and the levels of an item of its ADDED_LEVELS. */
struct row *fold_levels_of_host(const struct row *row, struct row *item);

/* No table shows these columns, so row_set() would ignore them. */
void fold_set_added(struct row *row, enum added_column column, uint64_t number);

void row_swap_value(struct row *into, struct row *from, int number);

/* An order of all that the rows show, which does not depend on how they came. */
int row_compare(const struct row *a, const struct row *b);
