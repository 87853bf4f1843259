/* The rows of one saved report, into the merged tables. */
#include <stdlib.h>
#include <string.h>

#include "saved/merge.h"

/* One report on its way in. */
struct arrival {
	struct merge *merge;
	const struct envelope *envelope;
	struct decoding decoding;
	struct slot *slot; /* NULL without a time line */
	struct error *error;
};

static struct row *read_row(struct arrival *arrival, struct sheet *sheet, json_t *object)
{
	const struct envelope *envelope = arrival->envelope;
	struct row *row = decode_row(&arrival->decoding, sheet, object, arrival->error);

	if (row)
		fold_begin(row, envelope->start_ns + envelope->duration_ns, envelope->duration_ns);
	return row;
}

static void choose_host(const struct arrival *arrival, struct row *row, bool is_wanted)
{
	int host = added_column(row->layout, ADDED_HOST);

	if (!is_wanted)
		row_unset(row, host);
	else if (!row_has(row, host))
		row_set_text(row, host, arrival->decoding.host);
}

static void add_to_slot(const struct arrival *arrival, const struct row *row)
{
	struct row *copy = row_copy(row);

	choose_host(arrival, copy, false);
	for (int i = 0; i < copy->layout->count; i++)
		if (column_is_nested(&copy->layout->columns[i]))
			row_unset(copy, i);
	fold_into_table(arrival->slot->rows, copy);
}

/* Two rows of one process in one report: it was saved by process and comm. */
static void make_comm_a_key(struct merged_table *rows)
{
	struct table *table = rows->table;
	size_t count = table->rows.count;

	rows->sheet.layout->columns[COL_COMM].role = ROLE_KEY;
	index_free(&table->by_key, NULL);
	table->rows.count = 0;
	for (size_t i = 0; i < count; i++)
		table_add(table, table->rows.items[i]);
}

static void settle_comm(struct merge *merge, struct row *row, bool is_leader)
{
	struct merged_table *rows = &merge->tables[0];
	int stamp = added_column(row->layout, ADDED_STAMP);

	if (!row_has(row, COL_COMM) || row->layout->columns[COL_COMM].role == ROLE_KEY)
		return;

	struct row *known = table_find(rows->table, row);

	if (!known || !row_has(known, COL_COMM) ||
	    strcmp(row_text(known, COL_COMM), row_text(row, COL_COMM)) == 0)
		return;
	if (!is_leader)
		row_unset(row, COL_COMM);
	else if (row_number(known, stamp) != row_number(row, stamp))
		return;
	else if (merge->grouping.is_asked)
		row_set_text(known, COL_COMM, row_text(row, COL_COMM));
	else
		make_comm_a_key(rows);
}

static void regroup(struct merge *merge, struct row *row)
{
	const struct grouping *grouping = &merge->grouping;

	if (merge->rules->regroup)
		merge->rules->regroup(row, grouping->dropped);
	for (int i = 0; i < row->layout->count; i++) {
		unsigned int needed = row->layout->columns[i].by;

		/* Also the figures that only a lost key gave a meaning, and which may not add up.
		 */
		if (grouping->dropped & bit_of(i) || (needed && !(needed & grouping->by))) {
			row_unset(row, i);
			merge->tables[0].sheet.present &= ~bit_of(i);
		}
	}
}

/* Takes the row. */
static int add_row(struct arrival *arrival, struct row *row)
{
	struct merge *merge = arrival->merge;
	const struct grouping *grouping = &merge->grouping;
	/* A process is named after its first thread. */
	bool is_leader = !(grouping->dropped & row->set & bit_of(COL_TID)) ||
			 row_number(row, COL_TID) == row_number(row, COL_PID);

	if (arrival->slot && merge->rules->has_subtotals &&
	    !(row->set & sheet_key_columns(&merge->tables[0].sheet, ~0U)))
		add_to_slot(arrival, row);
	if (merge->rules->has_subtotals && row->set & grouping->dropped) {
		row_free(row);
		return 0;
	}
	if (row->set & grouping->dropped)
		regroup(merge, row);
	choose_host(arrival, row,
		    grouping_keeps_host(grouping) || layout_has_rule(row->layout, GAUGE_LATEST));
	if (grouping->by_host && !row_has(row, added_column(row->layout, ADDED_HOST))) {
		row_free(row);
		return fail(arrival->error, STATUS_USAGE,
			    "it was merged from several hosts, which cannot be split again");
	}
	settle_comm(merge, row, is_leader);
	return fold_into_table(merge->tables[0].table, row) ? 0 : fail_overflow(arrival->error);
}

static bool may_set_idle_aside(const struct merge *merge, uint64_t omitted)
{
	const struct settings *settings = merge->request->settings;

	/* A limit on each host must see the same in every format. */
	if (settings->limits.count && grouping_is_by_host_alone(&merge->grouping))
		return false;
	return merge->rules->is_idle && !merge->request->with_idle && !omitted &&
	       (settings->format == FORMAT_TEXT || settings->format == FORMAT_HTML);
}

/* The same values, as a row of the total's layout, whose columns have the same numbers. */
static struct row *as_total(const struct merge *merge, const struct row *row)
{
	struct row *total = row_new(merge->total.layout);

	row_merge_values(total, row, ACROSS_ROWS);
	return total;
}

/* For a report whose rows tell idle waits from work. Takes the row. */
static int add_sorted_row(struct arrival *arrival, struct row *row)
{
	struct merge *merge = arrival->merge;

	if (merge->rules->is_idle(row)) {
		row->values[COL_IDLE].number = true;
		row->set |= bit_of(COL_IDLE);
		merge->has_idle_rows = true;
	} else {
		fold_row(&merge->busy_total, as_total(merge, row));
	}
	return add_row(arrival, row);
}

static int oldest_first(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
	int host = added_column(a->layout, ADDED_HOST);
	int order = COMPARE(row_number(a, COL_IDLE), row_number(b, COL_IDLE));

	/* One that was not timed may be a hang, so 0 wraps to the oldest. */
	if (!order)
		order = COMPARE(row_number(b, COL_AGE) - 1, row_number(a, COL_AGE) - 1);
	if (!order && row_has(a, host) && row_has(b, host))
		order = strverscmp(row_text(a, host), row_text(b, host));
	return order;
}

void merge_trim_log(struct merged_table *merged, bool is_last)
{
	struct table *table = merged->table;
	bool is_in_flight = merged->sheet.table == IN_FLIGHT;
	size_t most = is_in_flight ? MAX_IN_FLIGHT : MOST_LISTED;

	if (table->rows.count <= 2 * most && !is_last)
		return;
	if (is_in_flight)
		sort_items(table->rows.items, table->rows.count, sizeof(struct row *),
			   oldest_first);
	else if (table->rows.count > most)
		table_sort(table,
			   &(struct field){ .column = layout_first(table->layout, ROLE_GAUGE) });
	table_cut(table, most);
}

/* One hang shows in every interval that it lasts; its oldest sighting stands for all. */
static void add_in_flight(struct table *table, struct row *row)
{
	int stamp = added_column(row->layout, ADDED_STAMP);
	struct row *known = table_find(table, row);

	if (!known) {
		table_add(table, row);
		return;
	}
	if (row_number(known, stamp) == row_number(row, stamp)) {
		table_append(table, row);
		return;
	}
	if (row_number(row, COL_AGE) >= row_number(known, COL_AGE))
		for (int i = 0; i < row->layout->count; i++)
			row_swap_value(known, row, i);
	row_free(row);
}

/* Takes the row. */
static int add_entry(struct arrival *arrival, struct merged_table *merged, struct row *row,
		     size_t position)
{
	choose_host(arrival, row, merged->is_log || layout_has_pids(row->layout));
	if (!merged->is_log)
		return fold_into_table(merged->table, row) ? 0 : fail_overflow(arrival->error);
	fold_end(row, arrival->envelope->duration_ns);
	/* Events of one millisecond keep their order. */
	if (merged->sheet.table == IN_EVENTS && row_has(row, COL_TIME))
		row->values[COL_TIME].number += position < NS_PER_MS ? position : NS_PER_MS - 1;
	if (merged->sheet.table == IN_FLIGHT)
		add_in_flight(merged->table, row);
	else
		table_append(merged->table, row);
	return 0;
}

static int add_table(struct arrival *arrival, struct merged_table *merged, json_t *array,
		     uint64_t omitted, bool sorts_out_idle)
{
	merged->table->omitted += omitted;
	for (size_t i = 0; i < json_array_size(array); i++) {
		struct row *row = read_row(arrival, &merged->sheet, json_array_get(array, i));

		if (!row || (merged->sheet.table != IN_ROWS ? add_entry(arrival, merged, row, i)
			     : sorts_out_idle               ? add_sorted_row(arrival, row)
							    : add_row(arrival, row)))
			return error_prefix(arrival->error, "%s[%zu]", merged->sheet.layout->name,
					    i);
	}
	if (merged->is_log)
		merge_trim_log(merged, false);
	return 0;
}

static uint64_t omitted_of(const struct arrival *arrival, const char *table)
{
	uint64_t count = 0;

	decode_number(json_object_get(json_object_get(arrival->envelope->json, "omitted"), table),
		      &count);
	return count;
}

static int add_rows(struct arrival *arrival, const struct row *total)
{
	struct merge *merge = arrival->merge;
	struct merged_table *rows = &merge->tables[0];
	json_t *array = json_object_get(arrival->envelope->json, "rows");
	json_t *first = json_array_get(array, 0);
	uint64_t omitted = omitted_of(arrival, "rows");
	bool sorts_out_idle = total && first && may_set_idle_aside(merge, omitted);

	if (!json_is_array(array))
		return fail(arrival->error, STATUS_USAGE, "'rows' is missing, or is no array");
	rows->was_saved = true;
	if (json_is_object(first) &&
	    grouping_admit(&merge->grouping, merge->command, &rows->sheet,
			   decode_members(rows->sheet.layout, first), arrival->error))
		return -1;
	if (total && merge->rules->is_idle && !sorts_out_idle)
		fold_row(&merge->busy_total, as_total(merge, total));
	if (!total || sorts_out_idle || !arrival->envelope->host ||
	    !grouping_is_by_host_alone(&merge->grouping))
		return add_table(arrival, rows, array, omitted, sorts_out_idle);

	/* Unlike the rows, the total has all that --top cut, and counts stacked devices once. */
	struct row *row =
		read_row(arrival, &rows->sheet, json_object_get(arrival->envelope->json, "total"));

	return row ? add_row(arrival, row) : -1;
}

static int add_further_tables(struct arrival *arrival)
{
	for (size_t i = 1; i < arrival->merge->table_count; i++) {
		struct merged_table *merged = &arrival->merge->tables[i];
		const char *name = merged->sheet.layout->name;
		json_t *array = json_object_get(arrival->envelope->json, name);

		if (array && !json_is_array(array))
			return fail(arrival->error, STATUS_USAGE, "'%s' is no array", name);
		merged->was_saved |= array != NULL;
		if (add_table(arrival, merged, array, omitted_of(arrival, name), false))
			return -1;
	}
	return 0;
}

int merge_tables(struct merge *merge, const struct envelope *envelope, struct host *host,
		 struct error *error)
{
	struct arrival arrival = { merge, envelope, { host->name, &merge->unknown }, NULL, error };
	bool has_total = !merge->command->without_total;
	struct row *total = NULL;

	if (merge->request->settings->format == FORMAT_HTML)
		arrival.slot = timeline_slot(&merge->timeline,
					     has_total ? merge->total.layout
						       : merge->tables[0].sheet.layout,
					     envelope->start_ns, envelope->duration_ns);
	if (has_total) {
		total = read_row(&arrival, &merge->total, json_object_get(envelope->json, "total"));
		if (!total)
			return error_prefix(error, "total");
		for (int i = 0; i <= added_column(total->layout, ADDED_HOST); i++)
			if (total->layout->columns[i].role == ROLE_KEY)
				row_unset(total, i);
		if (arrival.slot)
			add_to_slot(&arrival, total);
	}
	if (add_rows(&arrival, total) || add_further_tables(&arrival)) {
		row_free(total);
		return -1;
	}
	return !total || fold_row(&host->total, total) ? 0 : fail_overflow(error);
}
