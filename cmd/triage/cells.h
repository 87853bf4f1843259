/*
 * Reading the rows of other commands' reports. That goes by the names of their columns, which never
 * change once released. A missing row or column reads as null.
 */
#pragma once

#include "report/report.h"

/* Visits each row of a table that may be NULL, but not the row "other", which names nobody. */
#define FOR_EACH_ROW(name, table)                                                 \
	for (const struct row *name, *const *at_##name = rows_of(table),          \
					    *const *end_##name = rows_end(table); \
	     (name = next_row(&at_##name, end_##name));)

/* These three are for FOR_EACH_ROW. */
const struct row *const *rows_of(const struct table *table);
const struct row *const *rows_end(const struct table *table);
const struct row *next_row(const struct row *const **at, const struct row *const *end);

uint64_t number_in(const struct row *row, const char *column);
double real_in(const struct row *row, const char *column);
const char *text_in(const struct row *row, const char *column);
const struct hist *hist_in(const struct row *row, const char *column); /* empty for null */
const struct table *list_in(const struct row *row, const char *column);

/* Whether the column holds one of the words, which are separated by spaces. */
bool text_is(const struct row *row, const char *column, const char *words);

/* The item of a list that weighs most, or NULL. */
const struct row *heaviest_in(const struct row *row, const char *list);

static inline bool is_in_flight(const struct row *row)
{
	return row_has(row, COL_AGE);
}

/* The values from `least` up: how many, and their sum to within the width of a bucket. */
struct tail {
	uint64_t count;
	uint64_t sum;
};

struct tail tail_of(const struct hist *hist, uint64_t least);
