#include "report/running_sum.h"

#include <stdlib.h>

static void retire_quiet_rows(struct table *table, const struct table *later)
{
	struct table old = *table;

	*table = (struct table){ .layout = old.layout, .max_rows = old.max_rows };
	for (size_t i = 0; i < old.rows.count; i++) {
		struct row *row = old.rows.items[i];

		if (later && table_find(later, row)) {
			table_add(table, row);
			continue;
		}
		if (table->layout->other_column >= 0)
			table_spill(table, row);
		row_free(row);
	}
	free(old.rows.items);
	index_free(&old.by_key, NULL);
}

/* A gauge speaks of the latest interval, so a row that is absent from it has none. */
static void clear_gauges(struct table *table)
{
	for (int column = 0; column < table->layout->count; column++)
		for (size_t i = 0;
		     table->layout->columns[column].role == ROLE_GAUGE && i < table->rows.count;
		     i++)
			row_unset(table->rows.items[i], column);
}

/* Lists name processes, which come and go without end. */
static void trim_lists(struct row *row)
{
	const size_t most_items = 100;

	row_sort_lists(row);
	for (int i = 0; i < row->layout->count; i++)
		if (row->layout->columns[i].role == ROLE_LIST && row_has(row, i))
			table_cut(row->values[i].table, most_items);
}

static void accumulate_table(struct table *table, const struct table *later, size_t max_rows)
{
	size_t new_rows = 0;

	for (size_t i = 0; i < later->rows.count; i++)
		new_rows += !table_find(table, later->rows.items[i]);
	if (new_rows && table->rows.count + new_rows > max_rows)
		retire_quiet_rows(table, later);
	clear_gauges(table);
	for (size_t i = 0; i < later->rows.count; i++)
		table_merge(table, later->rows.items[i], ACROSS_TIME);
	for (size_t i = 0; i < table->rows.count; i++)
		trim_lists(table->rows.items[i]);
}

void report_accumulate(struct report *sum, const struct report *later, size_t max_rows)
{
	for (size_t i = 0; i < later->table_count; i++) {
		const struct table *from = later->tables[i];
		struct table *into = sum->tables[i];

		if (from == later->in_flight || from == later->events)
			continue;
		accumulate_table(into, from, max_rows);
	}
	if (sum->total) {
		row_merge_values(sum->total, later->total, ACROSS_TIME);
		trim_lists(sum->total);
	}
	for (int i = 0; i < LOSS_REASONS; i++)
		sum->lost[i] += later->lost[i];
	sum->duration_ns += later->duration_ns;
}

static void retire_quiet_items(struct row *row, const struct row *recent)
{
	for (int i = 0; i < row->layout->count; i++)
		if (row->layout->columns[i].role == ROLE_LIST && row_has(row, i))
			retire_quiet_rows(row->values[i].table, recent && row_has(recent, i)
									? recent->values[i].table
									: NULL);
}

void report_retire_quiet(struct report *sum, const struct report *recent)
{
	for (size_t i = 0; i < sum->table_count; i++) {
		struct table *table = sum->tables[i];

		retire_quiet_rows(table, recent->tables[i]);
		for (size_t r = 0; r < table->rows.count; r++)
			retire_quiet_items(table->rows.items[r],
					   table_find(recent->tables[i], table->rows.items[r]));
	}
	if (sum->total)
		retire_quiet_items(sum->total, recent->total);
}
