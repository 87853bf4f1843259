/* Tables whose entries stay apart: events, what is in flight, and the like. */
#include <string.h>

#include "saved/merge.h"

static const struct row *row_at(const void *item)
{
	return *(struct row *const *)item;
}

static void sort_rows(struct table *table, int (*compare)(const void *, const void *))
{
	sort_items(table->rows.items, table->rows.count, sizeof(struct row *), compare);
}

static int by_values(const void *left, const void *right)
{
	return row_compare(row_at(left), row_at(right));
}

static int oldest_first(const void *left, const void *right)
{
	const struct row *a = row_at(left), *b = row_at(right);
	int order = COMPARE(row_number(a, COL_IDLE), row_number(b, COL_IDLE));

	/* One that was not timed may be a hang, so 0 wraps to the oldest. */
	return order ? order : COMPARE(row_number(b, COL_AGE) - 1, row_number(a, COL_AGE) - 1);
}

static int oldest_then_by_values(const void *left, const void *right)
{
	int order = oldest_first(left, right);

	return order ? order : by_values(left, right);
}

static int time_column(const struct layout *layout)
{
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column->unit == UNIT_TIME && column_names_row(column))
			return layout->shown[i];
	}
	return -1;
}

static size_t most_entries(const struct merge *merge, const struct merged_table *merged)
{
	if (merged->schema.table == IN_FLIGHT)
		return MAX_IN_FLIGHT;
	if (merge->request->most_rows)
		return merge->request->most_rows > merged->most_saved ? merge->request->most_rows
								      : merged->most_saved;
	return MOST_LISTED;
}

/* Keeps the largest or, where they have no size, the earliest. */
static void trim(struct merged_table *merged, size_t most)
{
	struct table *table = merged->table;
	int size = layout_first(table->layout, ROLE_GAUGE);

	if (table->rows.count <= most)
		return;
	if (merged->schema.table == IN_FLIGHT) {
		sort_rows(table, oldest_then_by_values);
	} else {
		sort_rows(table, by_values);
		table_sort(
			table,
			&(struct field){ .column = size >= 0 ? size : time_column(table->layout) });
		merged->was_cut = true;
	}
	table_cut(table, most);
}

/*
 * One hang shows in every interval that it lasts, and its oldest sighting stands for all. Several
 * with the same keys in one report are matched by their places among each other.
 */
static void add_in_flight(const struct merge *merge, struct table *table, struct row *row)
{
	int arrival = added_column(row->layout, ADDED_PARTS);
	struct row *known;
	uint64_t place = 0;

	fold_set_added(row, ADDED_PARTS, merge->inputs);
	do {
		fold_set_added(row, ADDED_WEIGHT, place++);
		known = table_find(table, row);
	} while (known && row_number(known, arrival) == merge->inputs);
	if (!known) {
		table_add(table, row);
		return;
	}

	int order = COMPARE(row_number(row, COL_AGE), row_number(known, COL_AGE));

	if (order ? order > 0 : row_compare(row, known) > 0)
		for (int i = 0; i < row->layout->count; i++)
			row_swap_value(known, row, i);
	fold_set_added(known, ADDED_PARTS, merge->inputs);
	row_free(row);
}

/* The time is saved in milliseconds, so the rest of it can hold the order. */
static void keep_order(struct table *events)
{
	for (size_t i = 0; i < events->rows.count; i++) {
		uint64_t *time_ns = &events->rows.items[i]->values[COL_TIME].number;

		*time_ns += (i < NS_PER_MS ? i : NS_PER_MS - 1) - *time_ns % NS_PER_MS;
	}
}

/* Takes the entries, which are those of one report. False if a sum passed 2^64. */
bool merge_add_entries(struct merge *merge, struct merged_table *merged, struct table *entries,
		       const struct envelope *envelope)
{
	struct layout *layout = merged->schema.layout;
	size_t most = most_entries(merge, merged);
	bool fits =
		!layout_is_of_findings(layout) ||
		incidents_add(merged->table, layout, entries, envelope, merge->grouping.by_host);

	if (merged->schema.table == IN_EVENTS)
		keep_order(entries);
	if (merged->schema.table == IN_FLIGHT) {
		layout->columns[added_column(layout, ADDED_WEIGHT)].role = ROLE_KEY;
		sort_rows(entries, oldest_first);
		table_cut(entries, most);
		merged->table->omitted += entries->omitted;
	}
	for (size_t i = 0; i < entries->rows.count; i++)
		if (merged->schema.table == IN_FLIGHT)
			add_in_flight(merge, merged->table, entries->rows.items[i]);
		else
			table_append(merged->table, entries->rows.items[i]);
	entries->rows.count = 0;
	table_free(entries);
	if (merged->table->rows.count > most + most / 2)
		trim(merged, most);
	return fits;
}

static int as_they_happened(const void *left, const void *right)
{
	const struct row *a = row_at(left), *b = row_at(right);
	int host = added_column(a->layout, ADDED_HOST),
	    stamp = added_column(a->layout, ADDED_STAMP);
	uint64_t a_ns = row_number(a, COL_TIME), b_ns = row_number(b, COL_TIME);
	int order = COMPARE(a_ns / NS_PER_MS, b_ns / NS_PER_MS);

	if (!order && row_has(a, host) && row_has(b, host))
		order = strverscmp(row_text(a, host), row_text(b, host));
	if (!order)
		order = COMPARE(row_number(a, stamp), row_number(b, stamp));
	return order ? order : COMPARE(a_ns, b_ns);
}

void merge_finish_log(const struct merge *merge, struct merged_table *merged)
{
	struct table *table = merged->table;

	if (merge->inputs > 1)
		trim(merged, most_entries(merge, merged));
	if (layout_is_of_findings(table->layout)) {
		incidents_finish(table, merged->schema.layout, merge->reports,
				 merge_is_resumable(merge));
	} else if (merge->inputs > 1) {
		sort_rows(table, merged->schema.table == IN_EVENTS   ? as_they_happened
				 : merged->schema.table == IN_FLIGHT ? oldest_then_by_values
								     : by_values);
		if (merged->schema.table == IN_EVENTS)
			keep_order(table);
		else if (!merged->schema.table)
			table_sort(table, &(struct field){ .column = time_column(table->layout) });
	}
}
