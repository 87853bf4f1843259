/* Typed rows, and tables that merge rows with equal keys. */
#pragma once

#include <stdint.h>

#include "base/index.h"
#include "report/column.h"

struct table;

union value {
	uint64_t number;
	double real;
	char *text;
	struct hist *hist;
	struct table *table;
};

/* A value that was never set is null: it could not be measured. */
struct row {
	const struct layout *layout;
	column_set set;
	union value values[];
};

struct table {
	const struct layout *layout;
	struct {
		struct row **items;
		size_t count;
		size_t capacity;
	} rows;
	struct index by_key;
	size_t max_rows; /* past this, rows go to the "other" row; 0 for no limit */
	uint64_t omitted;
};

struct row *row_new(const struct layout *layout);
void row_free(struct row *row);

struct row *row_copy(const struct row *row);

/* These ignore -1 and a column that the table does not show, so a command need not ask. */
void row_set(struct row *row, int column, uint64_t number);
void row_set_real(struct row *row, int column, double real);
void row_set_text(struct row *row, int column, const char *text); /* cleans it; NULL is null */
void row_take_text(struct row *row, int column, char *text);      /* the same, and frees it */
void row_set_hist(struct row *row, int column, const struct hist *hist);

/* Makes the value null. */
void row_unset(struct row *row, int number);

/* Makes a list or map empty rather than null, and returns it; NULL if it is not shown. */
struct table *row_list(struct row *row, int column);

static inline bool row_has(const struct row *row, int column)
{
	return column >= 0 && row->set >> column & 1;
}

/* 0 for null. */
static inline uint64_t row_number(const struct row *row, int column)
{
	return row_has(row, column) ? row->values[column].number : 0;
}

static inline const char *row_text(const struct row *row, int column)
{
	return row_has(row, column) ? row->values[column].text : NULL;
}

/* These find a column by its name, for code that reads the report of another command or release. */
static inline int row_column(const struct row *row, const char *name)
{
	return layout_find(row->layout, name);
}

static inline bool row_has_named(const struct row *row, const char *name)
{
	return row_has(row, row_column(row, name));
}

static inline uint64_t row_number_of(const struct row *row, const char *name)
{
	return row_number(row, row_column(row, name));
}

static inline const char *row_text_of(const struct row *row, const char *name)
{
	return row_text(row, row_column(row, name));
}

/* Whether both rows have the same text there, or both have none. A NULL row has none. */
bool same_text(const struct row *a, const struct row *b, const char *name);

/* Of a number that is set, however it is stored. */
static inline double row_real(const struct row *row, int column)
{
	const struct column *described = &row->layout->columns[column];
	union value value = row->values[column];

	if (unit_is_real(described->unit))
		return value.real;
	return described->flags & IS_SIGNED ? (double)(int64_t)value.number : (double)value.number;
}

static inline enum unit row_unit(const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];

	return column->unit_in ? column->unit_in(row) : column->unit;
}

static inline bool row_is_other(const struct row *row)
{
	return row_has(row, row->layout->other_column);
}

/* The columns that JSON writes of the row, as bits. A total has no keys and labels. */
column_set row_members(const struct row *row, bool with_names);

enum across {
	ACROSS_ROWS,
	ACROSS_TIME,
};

/* Merges the measured values, and leaves the keys and labels alone. */
void row_merge_values(struct row *into, const struct row *from, enum across across);

struct table *table_new(const struct layout *layout);
void table_free(struct table *table);

/* Takes the row, and merges it with one of the same keys. */
void table_add(struct table *table, struct row *row);

/* Merges a copy of the row. */
void table_merge(struct table *table, const struct row *row, enum across across);

/* Takes the row, and keeps it apart: for events. */
void table_append(struct table *table, struct row *row);

/* The row with the same keys, or NULL. */
struct row *table_find(const struct table *table, const struct row *like);

bool table_has_nonzero(const struct table *table, const char *column);

/* Merges the row's values into the table's "other" row. */
void table_spill(struct table *table, const struct row *row);

/* Keeps the first rows and the "other" row, and counts the rest as omitted. */
void table_cut(struct table *table, size_t keep);
