/*
 * Merging rows of any reports, in any order. Between fold_begin() and fold_end(), a row's rates and
 * means are held multiplied by their time, so that they add like sums.
 */
#pragma once

#include "saved/sheet.h"

enum gauge_rule column_rule(const struct column *column);
bool layout_has_rule(const struct layout *layout, enum gauge_rule rule);

void fold_begin(struct row *row, uint64_t end_ns, uint64_t duration_ns);

/* Makes the row as late as any, so that its latest values add to those of other hosts. */
void fold_forget_time(struct row *row);

/* These take `from`, and are false if a sum passed 2^64. `*into` may be NULL. */
bool fold_row(struct row **into, struct row *from);
bool fold_into_table(struct table *table, struct row *from);

/* Rates are of `span_ns`. */
void fold_end(struct row *row, uint64_t span_ns);

/* No table shows these columns, so row_set() would ignore them. */
void fold_set_added(struct row *row, enum added_column column, uint64_t number);

void row_swap_value(struct row *into, struct row *from, int number);
struct row *row_copy(const struct row *row);
