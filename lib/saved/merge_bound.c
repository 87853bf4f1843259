/* Keeps the merge of a run that may never end within --max-rows. */
#include <stdlib.h>

#include "saved/merge.h"

#define MOST_ITEMS ((size_t)100) /* of a list */

static bool was_seen_at(const struct row *row, uint64_t end_ns)
{
	return row_number(row, added_column(row->layout, ADDED_STAMP)) == end_ns;
}

static bool is_figure(const struct schema *schema, int column)
{
	return column >= 0 && schema->valued & bit_of(column) &&
	       !column_names_row(&schema->layout->columns[column]);
}

/* Puts those that matter most first. */
static void rank(const struct merge *merge, struct merged_table *merged)
{
	const struct layout *layout = merged->schema.layout;
	const char *asked = layout->shape ? layout->shape->sort : merge->request->settings->sort;
	const char *const names[] = { asked, merge->command->default_sort };
	struct field field = { .column = -1 };
	struct error ignored;

	for (size_t i = 0; i < COUNT_OF(names) && !is_figure(&merged->schema, field.column); i++)
		if (!names[i] || field_parse(layout, names[i], &field, &ignored))
			field.column = -1;
	for (int i = 0; !is_figure(&merged->schema, field.column) && i < layout->shown_count; i++)
		field = (struct field){ .column = layout->shown[i], .statistic = STAT_SUM };
	table_sort(merged->table, &field);
}

static bool has_other_row(const struct merge *merge, const struct merged_table *merged)
{
	return merged->schema.layout->other_column >= 0 && !merge->rules->has_subtotals;
}

/* Takes the row. The levels of what has gone quiet are of no one time, so they are left out. */
static void spill(const struct merge *merge, struct merged_table *merged, struct row *row)
{
	const struct layout *layout = row->layout;
	column_set levels = layout_levels(layout);

	if (!has_other_row(merge, merged)) {
		merged->table->omitted++;
		row_free(row);
		return;
	}
	if (merge->rules->regroup && !layout->shape)
		merge->rules->regroup(row, UINT64_MAX);
	for (int i = 0; i < added_column(layout, ADDED_HOST); i++)
		if (levels & bit_of(i) ||
		    (column_names_row(&layout->columns[i]) && (layout->shape || i != COL_IDLE)))
			row_unset(row, i);
	row_set(row, layout->other_column, true);
	/* The total holds these sums too, so they fit. */
	fold_into_table(merged->table, row);
}

/* The rows of the latest report stay, or a newcomer could never gain on those before it. */
static void bound_table(const struct merge *merge, struct merged_table *merged, uint64_t end_ns,
			bool is_last)
{
	struct table *table = merged->table;
	size_t most = merge->request->most_rows, count = table->rows.count, quiet = 0;

	if (is_last && merged->most_saved > most)
		most = merged->most_saved;
	for (size_t i = 0; count > most && i < count; i++)
		quiet += !row_is_other(table->rows.items[i]) &&
			 (is_last || !was_seen_at(table->rows.items[i], end_ns));
	if (quiet <= (is_last ? most : most + most / 4))
		return;
	rank(merge, merged);

	VECTOR(struct row *) spilled = { 0 };

	index_free(&table->by_key, NULL);
	table->rows.count = 0;
	for (size_t i = 0, kept = 0; i < count; i++) {
		struct row *row = table->rows.items[i];
		bool is_subtotal = merge->rules->has_subtotals &&
				   !(row->set & schema_key_columns(&merged->schema, ~0U));

		if (row_is_other(row) || is_subtotal || (!is_last && was_seen_at(row, end_ns)) ||
		    kept++ < most)
			table_add(table, row);
		else
			VECTOR_ADD(spilled, row);
	}
	for (size_t i = 0; i < spilled.count; i++)
		spill(merge, merged, spilled.items[i]);
	merged->was_cut |= spilled.count > 0;
	free(spilled.items);
}

/* Lists name processes and cgroups. As with rows, what the latest report had stays. */
static void bound_lists(struct merge *merge, struct row *row, uint64_t end_ns)
{
	for (int i = 0; row && i < row->layout->count; i++) {
		if (row->layout->columns[i].role != ROLE_LIST || !row_has(row, i) ||
		    row->values[i].table->rows.count <= 2 * MOST_ITEMS)
			continue;

		struct table *list = row->values[i].table;
		size_t count = list->rows.count;

		row_sort_lists(row);
		index_free(&list->by_key, NULL);
		list->rows.count = 0;
		for (size_t n = 0; n < count; n++)
			if (n < MOST_ITEMS || was_seen_at(list->rows.items[n], end_ns))
				table_add(list, list->rows.items[n]);
			else
				row_free(list->rows.items[n]);
		merge->has_cut_lists |= list->rows.count < count;
	}
}

void merge_bound(struct merge *merge, uint64_t end_ns, bool is_last)
{
	if (!merge->request->most_rows || merge->inputs < 2)
		return;
	for (size_t i = 0; i < merge->table_count; i++) {
		struct merged_table *merged = &merge->tables[i];

		if (merged->is_log)
			continue;
		bound_table(merge, merged, end_ns, is_last);
		for (size_t n = 0; n < merged->table->rows.count; n++) {
			struct row *row = merged->table->rows.items[n];

			if (was_seen_at(row, end_ns) || row_is_other(row))
				bound_lists(merge, row, end_ns);
		}
	}
	for (size_t i = 0; i < merge->hosts.all.count; i++)
		bound_lists(merge, merge->hosts.all.items[i]->total, end_ns);
	bound_lists(merge, merge->busy_total, end_ns);
}

void merge_note_bounds(struct merge *merge)
{
	for (size_t i = 0; i < merge->table_count; i++) {
		const struct merged_table *merged = &merge->tables[i];
		const struct layout *layout = merged->schema.layout;

		if (!merged->was_cut)
			continue;
		if (merged->is_log)
			merge_remark(merge, "only the %zu %s %s are listed; the totals count all",
				     merged->table->rows.count,
				     layout_first(layout, ROLE_GAUGE) >= 0 ? "largest" : "earliest",
				     layout->name);
		else
			merge_remark(
				merge,
				"the run had more %s than --max-rows, so the smallest were %s, and "
				"one that came back lacks its earlier part; the totals are exact",
				layout->name,
				has_other_row(merge, merged) ? "added to the row for others"
							     : "left out");
	}
	if (merge->has_cut_lists)
		merge_remark(merge,
			     "long lists were cut to their %zu largest items as the run went on",
			     MOST_ITEMS);
}
