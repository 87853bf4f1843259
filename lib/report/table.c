#include "report/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

static bool is_text(const struct column *column)
{
	return column->unit == UNIT_TEXT && column->role != ROLE_DIST && !column_is_nested(column);
}

struct row *row_new(const struct layout *layout)
{
	struct row *row = xcalloc(1, sizeof(*row) + (size_t)layout->count * sizeof(union value));

	row->layout = layout;
	return row;
}

void row_unset(struct row *row, int number)
{
	if (!row_has(row, number))
		return;

	const struct column *column = &row->layout->columns[number];
	union value *value = &row->values[number];

	if (column->role == ROLE_DIST) {
		hist_free(value->hist);
		free(value->hist);
	} else if (column_is_nested(column)) {
		table_free(value->table);
	} else if (is_text(column)) {
		free(value->text);
	}
	value->number = 0;
	row->set &= ~bit_of(number);
}

void row_free(struct row *row)
{
	for (int i = 0; row && i < row->layout->count; i++)
		row_unset(row, i);
	free(row);
}

static bool is_shown(const struct row *row, int column)
{
	return column >= 0 && row->layout->is_shown[column];
}

static void store(struct row *row, int column, union value value)
{
	row_unset(row, column);
	row->values[column] = value;
	row->set |= bit_of(column);
}

void row_set(struct row *row, int column, uint64_t number)
{
	if (is_shown(row, column))
		store(row, column, (union value){ .number = number });
}

void row_set_real(struct row *row, int column, double real)
{
	if (is_shown(row, column))
		store(row, column, (union value){ .real = real });
}

void row_set_text(struct row *row, int column, const char *text)
{
	if (is_shown(row, column) && text)
		store(row, column, (union value){ .text = text_clean(text) });
}

void row_take_text(struct row *row, int column, char *text)
{
	row_set_text(row, column, text);
	free(text);
}

static struct hist *row_hist(struct row *row, int column)
{
	if (!row_has(row, column))
		store(row, column, (union value){ .hist = xcalloc(1, sizeof(struct hist)) });
	return row->values[column].hist;
}

void row_set_hist(struct row *row, int column, const struct hist *hist)
{
	if (is_shown(row, column))
		hist_merge(row_hist(row, column), hist);
}

struct table *row_list(struct row *row, int column)
{
	if (!is_shown(row, column))
		return NULL;
	if (!row_has(row, column))
		store(row, column, (union value){ .table = table_new(row->layout->items[column]) });
	return row->values[column].table;
}

static void copy_items(struct row *into, int number, const struct table *from)
{
	struct table *list = table_new(into->layout->items[number]);
	bool is_whole = column_is_whole_list(&into->layout->columns[number]);

	for (size_t i = 0; i < from->rows.count; i++)
		(is_whole ? table_append : table_add)(list, row_copy(from->rows.items[i]));
	store(into, number, (union value){ .table = list });
}

struct row *row_copy(const struct row *row)
{
	struct row *copy = row_new(row->layout);

	for (int i = 0; i < row->layout->count; i++) {
		const struct column *column = &row->layout->columns[i];
		union value value = row->values[i];

		if (!row_has(row, i))
			continue;
		if (column->role == ROLE_DIST)
			hist_merge(row_hist(copy, i), value.hist);
		else if (column_is_nested(column))
			copy_items(copy, i, value.table);
		else
			store(copy, i,
			      is_text(column) ? (union value){ .text = xstrdup(value.text) }
					      : value);
	}
	return copy;
}

column_set row_members(const struct row *row, bool with_names)
{
	column_set members = 0;

	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		if (!(column->flags & TEXT_ONLY) && (with_names || !column_names_row(column)) &&
		    (!(column->flags & ONLY_IF_SET) || row_has(row, number)))
			members |= bit_of(number);
	}
	return members;
}

static void merge_value(struct row *into, int number, union value from, enum across across)
{
	const struct column *column = &into->layout->columns[number];
	union value value = into->values[number];

	if (column->role == ROLE_DIST) {
		hist_merge(row_hist(into, number), from.hist);
	} else if (column_is_whole_list(column)) {
		if (is_shown(into, number))
			copy_items(into, number, from.table);
	} else if (column_is_nested(column)) {
		struct table *list = row_list(into, number);

		for (size_t i = 0; list && i < from.table->rows.count; i++)
			table_merge(list, from.table->rows.items[i], across);
	} else if (is_text(column)) {
		row_set_text(into, number, from.text);
	} else if (column->role == ROLE_GAUGE && across == ACROSS_TIME) {
		store(into, number, from);
	} else if (unit_is_real(column->unit)) {
		row_set_real(into, number, value.real + from.real);
	} else {
		row_set(into, number, value.number + from.number);
	}
}

void row_merge_values(struct row *into, const struct row *from, enum across across)
{
	bool is_higher = false;

	for (int i = 0; i < from->layout->count; i++) {
		const struct column *column = &from->layout->columns[i];
		bool is_peak = across == ACROSS_ROWS && column->role == ROLE_GAUGE &&
			       (column->rule == GAUGE_MAX || column->rule == GAUGE_WITH_MAX);

		if (is_peak && column->rule == GAUGE_MAX)
			is_higher = row_has(from, i) &&
				    (!row_has(into, i) || row_real(from, i) > row_real(into, i));
		if (is_peak && !is_higher)
			continue;
		/* A peak replaces a lower one, and takes along the columns that belong to it. */
		if (is_peak)
			row_unset(into, i);
		if (row_has(from, i) && !column_names_row(column))
			merge_value(into, i, from->values[i], across);
	}
}

static void copy_names(struct row *into, const struct row *from, enum role role)
{
	for (int i = 0; i < from->layout->count; i++) {
		const struct column *column = &from->layout->columns[i];
		union value value = from->values[i];

		if (!row_has(from, i) || column->role != role)
			continue;
		if (is_text(column))
			value.text = xstrdup(value.text);
		store(into, i, value);
	}
}

/* Rows are told apart by this hash alone, as they are in the kernel. */
static uint64_t key_hash(const struct row *row)
{
	uint64_t hash = 0;

	for (int i = 0; i < row->layout->count; i++) {
		const struct column *column = &row->layout->columns[i];

		if (column->role != ROLE_KEY || !row_has(row, i))
			continue;
		hash = hash_word(hash, (uint64_t)i);
		hash = is_text(column) ? hash_text(hash, row->values[i].text)
				       : hash_word(hash, row->values[i].number);
	}
	return hash;
}

struct table *table_new(const struct layout *layout)
{
	struct table *table = xcalloc(1, sizeof(*table));

	table->layout = layout;
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	for (size_t i = 0; i < table->rows.count; i++)
		row_free(table->rows.items[i]);
	free(table->rows.items);
	index_free(&table->by_key, NULL);
	free(table);
}

void table_append(struct table *table, struct row *row)
{
	VECTOR_ADD(table->rows, row);
}

struct row *table_find(const struct table *table, const struct row *like)
{
	return index_get(&table->by_key, key_hash(like));
}

bool table_has_nonzero(const struct table *table, const char *column)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (row_number_of(table->rows.items[i], column))
			return true;
	return false;
}

static void insert(struct table *table, struct row *row)
{
	table_append(table, row);
	index_put(&table->by_key, key_hash(row), row);
}

static bool has_room_for(const struct table *table, const struct row *row)
{
	return !table->max_rows || table->rows.count < table->max_rows || row_is_other(row);
}

void table_spill(struct table *table, const struct row *row)
{
	struct row *other = row_new(table->layout);

	row_set(other, table->layout->other_column, true);
	row_merge_values(other, row, ACROSS_ROWS);
	table_add(table, other);
}

void table_merge(struct table *table, const struct row *row, enum across across)
{
	struct row *into = table_find(table, row);

	if (!into && !has_room_for(table, row)) {
		table_spill(table, row);
		return;
	}
	if (!into) {
		into = row_new(table->layout);
		copy_names(into, row, ROLE_KEY);
		insert(table, into);
	}
	copy_names(into, row, ROLE_LABEL);
	row_merge_values(into, row, across);
}

void table_add(struct table *table, struct row *row)
{
	if (!table_find(table, row) && has_room_for(table, row)) {
		insert(table, row);
	} else {
		table_merge(table, row, ACROSS_ROWS);
		row_free(row);
	}
}

void table_cut(struct table *table, size_t keep)
{
	size_t kept = 0, ordinary = 0;

	if (table->rows.count <= keep)
		return;
	index_free(&table->by_key, NULL);
	for (size_t i = 0; i < table->rows.count; i++) {
		struct row *row = table->rows.items[i];

		if (row_is_other(row) || ordinary++ < keep) {
			table->rows.items[kept++] = row;
			index_put(&table->by_key, key_hash(row), row);
		} else {
			row_free(row);
			table->omitted++;
		}
	}
	table->rows.count = kept;
}

bool same_text(const struct row *a, const struct row *b, const char *name)
{
	const char *left = a ? row_text_of(a, name) : NULL,
		   *right = b ? row_text_of(b, name) : NULL;

	return left && right ? strcmp(left, right) == 0 : left == right;
}
