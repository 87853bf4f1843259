/* The rows of one saved report, into the merged tables. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "saved/rates.h"
#include "saved/state.h"

/* One report on its way in. */
struct arrival {
	struct merge *merge;
	const struct envelope *envelope;
	struct decoding decoding;
	struct slot *slot; /* NULL without a time line */
	struct error *error;
	double period_ns; /* of its samples */
	uint64_t most_samples;
};

/* Its rates are of the time of `host` or, if that is NULL, of the one that the row names. */
static struct row *read_row(struct arrival *arrival, struct schema *schema,
			    const struct entries *entries, size_t position, const struct host *host)
{
	const struct envelope *envelope = arrival->envelope;
	const struct merge_rules *rules = arrival->merge->rules;
	struct row *row =
		entries_read(entries, position, &arrival->decoding, schema, arrival->error);

	if (!row)
		return NULL;
	if (!host && !envelope->host)
		host = hosts_find(&arrival->merge->hosts,
				  row_text(row, added_column(row->layout, ADDED_HOST)));
	fold_begin(row, envelope->end_ns, host ? host->arrived_ns : envelope->duration_ns);
	/* The total comes first. The rows of a merged report need not share its period. */
	if (schema == &arrival->merge->total || (envelope->reports > 1 && rules->average))
		arrival->period_ns = round(rates_period(rules, row));
	if (schema->table == IN_ROWS)
		rates_fill(rules, schema, row, arrival->period_ns);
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

/* For rows that were saved by process and comm. */
static void make_comm_a_key(struct merged_table *rows)
{
	struct table *table = rows->table;
	size_t count = table->rows.count;

	rows->schema.layout->columns[COL_COMM].role = ROLE_KEY;
	index_free(&table->by_key, NULL);
	table->rows.count = 0;
	for (size_t i = 0; i < count; i++)
		table_add(table, table->rows.items[i]);
}

static void settle_comm(struct merge *merge, struct row *row, bool is_leader)
{
	struct merged_table *rows = &merge->tables[0];
	int named = added_column(row->layout, ADDED_NAMED);

	if (!row_has(row, COL_COMM) || row->layout->columns[COL_COMM].role == ROLE_KEY)
		return;
	/* Any name of the first thread comes before even the latest of another. */
	if (!is_leader)
		fold_set_added(row, ADDED_NAMED, row_number(row, named) / 2);
	if (merge->grouping.is_asked)
		return;

	/* Earlier releases did not say so, but two names of one process in one report do. */
	const struct row *known = table_find(rows->table, row);

	if (known && row_has(known, COL_COMM) && row_number(row, named) &&
	    row_number(known, named) == row_number(row, named) &&
	    strcmp(row_text(known, COL_COMM), row_text(row, COL_COMM)) != 0)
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
			merge->tables[0].schema.present &= ~bit_of(i);
		}
	}
}

static void unset_levels(struct row *row)
{
	column_set levels = layout_levels(row->layout);

	for (int i = 0; i < row->layout->count; i++)
		if (levels & bit_of(i))
			row_unset(row, i);
	row_unset(row, added_column(row->layout, ADDED_LEVELS));
}

/*
 * Of a row that joins several hosts: moves its levels to a new row for each. The caller frees the
 * table. Earlier releases kept only the sum, which then goes under the first host.
 */
static struct table *part_levels(const struct arrival *arrival, struct row *row)
{
	int host = added_column(row->layout, ADDED_HOST);
	int list = added_column(row->layout, ADDED_LEVELS);
	struct table *parts = table_new(row->layout);

	if (row_has(row, list)) {
		for (size_t i = 0; i < row->values[list].table->rows.count; i++)
			table_append(parts, fold_levels_of_host(
						    row, row->values[list].table->rows.items[i]));
	} else {
		table_append(parts, fold_levels_of_host(row, row));
		row_set_text(parts->rows.items[0], host, state_host_name(arrival->envelope, 0));
		arrival->merge->has_unparted_levels = true;
	}
	unset_levels(row);
	return parts;
}

static bool joins_levels(const struct arrival *arrival, struct row *row)
{
	bool joins = !arrival->envelope->host && layout_levels(row->layout) &&
		     !row_has(row, added_column(row->layout, ADDED_HOST));

	if (!joins)
		row_unset(row, added_column(row->layout, ADDED_LEVELS));
	return joins;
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
	    !(row->set & schema_key_columns(&merge->tables[0].schema, ~0U)))
		add_to_slot(arrival, row);
	if (merge->rules->has_subtotals && row->set & grouping->dropped) {
		row_free(row);
		return 0;
	}
	if (row->set & grouping->dropped)
		regroup(merge, row);
	choose_host(arrival, row, grouping_keeps_host(grouping) || layout_levels(row->layout));
	if (grouping->by_host && !row_has(row, added_column(row->layout, ADDED_HOST))) {
		row_free(row);
		return fail(arrival->error, STATUS_USAGE,
			    "it was merged from several hosts, which cannot be split again");
	}
	settle_comm(merge, row, is_leader);
	return fold_into_table(merge->tables[0].table, row) ? 0 : fail_overflow(arrival->error);
}

/* Takes the row. */
static int add_joined_row(struct arrival *arrival, struct row *row)
{
	struct table *parts = part_levels(arrival, row);
	int result = add_row(arrival, row);

	for (size_t i = 0; i < parts->rows.count; i++)
		if (result)
			row_free(parts->rows.items[i]);
		else
			result = add_row(arrival, parts->rows.items[i]);
	parts->rows.count = 0;
	table_free(parts);
	return result;
}

static bool may_set_idle_aside(const struct merge *merge, uint64_t omitted)
{
	const struct settings *settings = merge->request->settings;

	/* A limit on each host must see the same in every format. */
	if (settings->fail_if.count && grouping_is_by_host_alone(&merge->grouping))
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

/* Takes the row. */
static int add_keyed_row(struct arrival *arrival, struct merged_table *merged, struct row *row,
			 bool sorts_out_idle)
{
	if (merged->schema.table != IN_ROWS) {
		choose_host(arrival, row, layout_is_per_host(row->layout));
		return fold_into_table(merged->table, row) ? 0 : fail_overflow(arrival->error);
	}
	if (sorts_out_idle)
		return add_sorted_row(arrival, row);
	return joins_levels(arrival, row) ? add_joined_row(arrival, row) : add_row(arrival, row);
}

static int add_log(struct arrival *arrival, struct merged_table *merged, const struct entries *from)
{
	struct table *entries = table_new(merged->schema.layout);

	for (size_t i = 0; i < from->count; i++) {
		struct row *row =
			entries_read(from, i, &arrival->decoding, &merged->schema, arrival->error);

		if (!row) {
			table_free(entries);
			return error_prefix(arrival->error, "%s[%zu]", merged->schema.layout->name,
					    i);
		}
		choose_host(arrival, row, true);
		fold_set_added(row, ADDED_STAMP, arrival->envelope->end_ns);
		table_append(entries, row);
	}
	return merge_add_entries(arrival->merge, merged, entries, arrival->envelope)
		       ? 0
		       : fail_overflow(arrival->error);
}

static int add_table(struct arrival *arrival, struct merged_table *merged,
		     const struct entries *entries, bool sorts_out_idle)
{
	merged->table->omitted += entries->omitted;
	if (entries->count > merged->most_saved)
		merged->most_saved = entries->count;
	if (merged->is_log)
		return add_log(arrival, merged, entries);
	for (size_t i = 0; i < entries->count; i++) {
		struct row *row = read_row(arrival, &merged->schema, entries, i, NULL);

		if (row && merged->schema.table == IN_ROWS)
			rates_count_samples(arrival->merge, row, &arrival->most_samples);
		if (!row || add_keyed_row(arrival, merged, row, sorts_out_idle))
			return error_prefix(arrival->error, "%s[%zu]", merged->schema.layout->name,
					    i);
	}
	return 0;
}

/* The host at that position in a report that has the total of each. */
static struct host *enter_host(struct arrival *arrival, size_t position)
{
	char *name = text_clean(state_host_name(arrival->envelope, position));
	struct host *host = hosts_find(&arrival->merge->hosts, name);

	free(name);
	arrival->decoding.host = host->name;
	return host;
}

static bool has_host_totals(const struct envelope *envelope)
{
	return !envelope->host && state_total(state_host(envelope, 0));
}

/* Unlike the rows, a total has all that --top cut, and counts stacked devices once. */
static int add_total_as_row(struct arrival *arrival, struct entries total, const struct host *host)
{
	struct row *row = read_row(arrival, &arrival->merge->tables[0].schema, &total, 0, host);

	if (!row)
		return -1;
	row_unset(row, added_column(row->layout, ADDED_LEVELS));
	return add_row(arrival, row);
}

static int add_totals_as_rows(struct arrival *arrival)
{
	const struct envelope *envelope = arrival->envelope;

	if (envelope->host)
		return add_total_as_row(arrival, envelope_total(envelope), NULL);
	for (size_t i = 0; i < json_array_size(envelope->hosts); i++)
		if (add_total_as_row(
			    arrival,
			    (struct entries){ .json = state_total(state_host(envelope, i)) },
			    enter_host(arrival, i)))
			return -1;
	arrival->decoding.host = NULL;
	return 0;
}

static int add_rows(struct arrival *arrival, const struct row *total)
{
	struct merge *merge = arrival->merge;
	struct merged_table *rows = &merge->tables[0];
	struct entries entries;
	column_set members;

	if (envelope_table(arrival->envelope, "rows", &entries, arrival->error))
		return -1;

	bool has_rows = entries_members(&entries, rows->schema.layout, &members);
	bool sorts_out_idle = total && has_rows && may_set_idle_aside(merge, entries.omitted);

	rows->was_saved = true;
	if (has_rows && grouping_admit(&merge->grouping, merge->command, &rows->schema, members,
				       arrival->error))
		return -1;
	if (total && merge->rules->is_idle && !sorts_out_idle)
		fold_row(&merge->busy_total, as_total(merge, total));
	if (!merge->grouping.is_asked && !merge->grouping.prefers_names &&
	    rows->schema.layout->columns[COL_COMM].role != ROLE_KEY &&
	    arrival->envelope->comm_is_key)
		make_comm_a_key(rows);
	if (total && !sorts_out_idle && grouping_is_by_host_alone(&merge->grouping) &&
	    (arrival->envelope->host || has_host_totals(arrival->envelope)))
		return add_totals_as_rows(arrival);
	return add_table(arrival, rows, &entries, sorts_out_idle);
}

static int add_further_tables(struct arrival *arrival)
{
	for (size_t i = 1; i < arrival->merge->table_count; i++) {
		struct merged_table *merged = &arrival->merge->tables[i];
		struct entries entries;

		if (envelope_table(arrival->envelope, merged->schema.layout->name, &entries,
				   arrival->error) ||
		    add_table(arrival, merged, &entries, false))
			return -1;
		merged->was_saved |= entries.is_table;
	}
	return 0;
}

static struct row *read_total(struct arrival *arrival, struct entries entry,
			      const struct host *host)
{
	struct row *total = read_row(arrival, &arrival->merge->total, &entry, 0, host);

	for (int i = 0; total && i <= added_column(total->layout, ADDED_HOST); i++)
		if (total->layout->columns[i].role == ROLE_KEY)
			row_unset(total, i);
	if (!total)
		error_prefix(arrival->error, "total");
	return total;
}

static int add_host_totals(struct arrival *arrival)
{
	for (size_t i = 0; i < json_array_size(arrival->envelope->hosts); i++) {
		struct host *host = enter_host(arrival, i);
		struct row *total = read_total(
			arrival,
			(struct entries){ .json = state_total(state_host(arrival->envelope, i)) },
			host);

		if (!total)
			return error_prefix(arrival->error, STATE_MEMBER);
		row_unset(total, added_column(total->layout, ADDED_LEVELS));
		if (!fold_row(&host->total, total))
			return fail_overflow(arrival->error);
	}
	return 0;
}

/* Takes the total. */
static int add_total(struct arrival *arrival, struct host *host, struct row *total)
{
	int column = added_column(total->layout, ADDED_HOST);
	bool fits = true;

	if (has_host_totals(arrival->envelope)) {
		row_free(total);
		return add_host_totals(arrival);
	}

	struct table *parts = joins_levels(arrival, total) ? part_levels(arrival, total) : NULL;

	for (size_t i = 0; parts && i < parts->rows.count; i++) {
		struct row *part = row_copy(parts->rows.items[i]);
		struct host *owner = hosts_find(&arrival->merge->hosts, row_text(part, column));

		row_unset(part, column);
		fits &= fold_row(owner ? &owner->total : &total, part);
	}
	table_free(parts);
	return fold_row(&host->total, total) && fits ? 0 : fail_overflow(arrival->error);
}

int merge_tables(struct merge *merge, const struct envelope *envelope, struct host *host,
		 struct error *error)
{
	struct arrival arrival = { .merge = merge,
				   .envelope = envelope,
				   .decoding = { host->name, &merge->unknown },
				   .error = error };
	bool has_total = !merge->command->without_total;
	struct row *total = NULL;

	if (merge->request->settings->format == FORMAT_HTML)
		arrival.slot = timeline_slot(&merge->timeline,
					     has_total ? merge->total.layout
						       : merge->tables[0].schema.layout,
					     envelope->start_ns, envelope->duration_ns);
	if (has_total) {
		total = read_total(&arrival, envelope_total(envelope), NULL);
		if (!total)
			return -1;
		if (arrival.slot)
			add_to_slot(&arrival, total);
	}
	if (add_rows(&arrival, total) || add_further_tables(&arrival)) {
		row_free(total);
		return -1;
	}
	rates_see_report(merge, envelope, arrival.most_samples);
	return total ? add_total(&arrival, host, total) : 0;
}
