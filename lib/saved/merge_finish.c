/* From what was merged to a report that any format can write. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "saved/rates.h"
#include "saved/state.h"

#define FEWEST_HOSTS_TO_COMPARE 3
#define ODD_FACTOR 3
#define NOT_FOLDED UINT64_MAX /* in place of a span */

static void finish_row(const struct merge *merge, struct row *row, uint64_t span_ns)
{
	const struct merge_rules *rules = merge->rules;
	const struct shape *shape = row->layout->shape;
	void (*derive)(struct row *) = shape ? shape->derive : rules->derive;

	if (span_ns != NOT_FOLDED)
		fold_end(row, span_ns);
	if (derive && row_number(row, added_column(row->layout, ADDED_PARTS)) > 1)
		derive(row);
	if (!shape && rules->restore)
		rules->restore(row, merge->request->settings);
	if (span_ns != NOT_FOLDED)
		fold_mark(row, merge->latest_ns, span_ns);
}

static void leave_host(const struct merge *merge, struct row *row)
{
	if (merge->hosts.all.count > 1)
		fold_leave_host(row, merge_has_many_hosts(merge) && merge_is_resumable(merge));
	else
		row_unset(row, added_column(row->layout, ADDED_HOST));
}

/* The latest values of each host are known, and can now be added up. */
static bool join_hosts(const struct merge *merge, struct table *table)
{
	size_t count = table->rows.count;
	bool fits = true;

	index_free(&table->by_key, NULL);
	table->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct row *row = table->rows.items[i];

		leave_host(merge, row);
		fits &= fold_into_table(table, row);
	}
	return fits;
}

static void narrow(const struct merge *merge, struct schema *schema, unsigned int by,
		   bool with_host)
{
	schema_narrow(schema, by, with_host, merge_has_many_hosts(merge));
	/* One report comes back as it was saved. */
	if (merge->reports == 1 && !merge->request->prefers_names)
		layout_hide(schema->layout, schema->filled);
}

static void finish_table(struct merge *merge, struct merged_table *merged)
{
	const struct grouping *grouping = &merge->grouping;
	struct schema *schema = &merged->schema;
	bool is_rows = schema->table == IN_ROWS;
	bool has_host = is_rows ? grouping_keeps_host(grouping)
				: merged->is_log || layout_is_per_host(schema->layout);

	if (merged->is_log)
		merge_finish_log(merge, merged);
	for (size_t i = 0; i < merged->table->rows.count; i++) {
		struct row *row = merged->table->rows.items[i];
		const struct host *host = hosts_find(
			&merge->hosts, row_text(row, added_column(row->layout, ADDED_HOST)));

		finish_row(merge, row,
			   merged->is_log ? NOT_FOLDED
			   : host         ? host->measured_ns
					  : merge->report.duration_ns);
	}
	narrow(merge, schema, grouping->by,
	       (is_rows && grouping->by_host) || (has_host && merge_has_many_hosts(merge)));
	if (merge->rules->present)
		merge->rules->present(schema->layout, merged->table, merge->request->settings);
	merge->report.tables[merge->report.table_count++] = merged->table;
	if (schema->table == IN_EVENTS)
		merge->report.events = merged->table;
	if (schema->table == IN_FLIGHT)
		merge->report.in_flight = merged->table;
}

static bool finish_total(struct merge *merge)
{
	struct report *report = &merge->report;
	bool fits = true;

	for (size_t i = 0; i < merge->hosts.all.count; i++) {
		struct host *host = merge->hosts.all.items[i];

		if (!host->total)
			continue;
		row_set_text(host->total, added_column(merge->total.layout, ADDED_HOST),
			     host->name);

		struct row *part = row_copy(host->total);

		leave_host(merge, part);
		fits &= fold_row(&report->total, part);
		finish_row(merge, host->total, host->measured_ns);
		row_sort_lists(host->total);
	}
	if (report->total)
		finish_row(merge, report->total, report->duration_ns);
	narrow(merge, &merge->total, 0, false);
	return fits;
}

/* If there are only idle waits, the run asked for them. */
static bool has_busy_rows(const struct table *rows)
{
	for (size_t i = 0; i < rows->rows.count; i++)
		if (!row_has(rows->rows.items[i], COL_IDLE))
			return true;
	return false;
}

static void set_idle_aside(struct merge *merge)
{
	struct report *report = &merge->report;
	struct table *rows = report->rows;
	size_t count = rows->rows.count;

	report->idle_rows = table_new(rows->layout);
	report->busy_total = merge->busy_total ? merge->busy_total : row_new(merge->total.layout);
	merge->busy_total = NULL;
	index_free(&rows->by_key, NULL);
	rows->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct row *row = rows->rows.items[i];

		table_add(row_has(row, COL_IDLE) ? report->idle_rows : rows, row);
	}
	report->style.idle_hint = "report --all includes them";
}

static void describe_sources(struct merge *merge)
{
	enum format format = merge->request->settings->format;
	const char *target = merge->target        ? merge->target
			     : merge->reports > 1 ? "several targets"
						  : NULL;
	struct report *report = &merge->report;
	json_t *names = json_array();

	for (size_t i = 0; i < merge->hosts.all.count; i++)
		if (merge->hosts.all.items[i]->name) {
			report->host = merge->hosts.all.items[i]->name;
			json_array_append_new(names, json_string(report->host));
		}
	if (merge_has_many_hosts(merge)) {
		report->host = NULL;
		json_object_set(report->extra, HOSTS_MEMBER, names);
	}
	json_decref(names);
	if (merge->reports > 1)
		json_object_set_new(report->extra, MERGED_MEMBER,
				    json_integer((json_int_t)(merge->reports & INT64_MAX)));
	merge->title_words =
		report->host ? xasprintf("%s, on %s", target ? target : "saved", report->host)
			     : xasprintf("%s, on %zu hosts", target ? target : "saved",
					 hosts_count(&merge->hosts));
	report->target =
		format == FORMAT_TEXT || format == FORMAT_HTML ? merge->title_words : target;
	report->kernel = merge->kernel;
}

static void add_notes(struct merge *merge)
{
	const struct layout *total = merge->total.layout;
	struct report *report = &merge->report;

	for (size_t i = 0; i < merge->notes.count; i++) {
		const struct merged_note *note = &merge->notes.items[i];

		/* It is said again if it still holds. */
		if (report->style.nothing && strcmp(note->text, report->style.nothing) == 0)
			continue;
		if (merge_has_many_hosts(merge) && note->host && note->host->name)
			report_note(report, "%s: %s", note->host->name, note->text);
		else if (note->count < merge->reports)
			report_note(report, "in %" PRIu64 " of %" PRIu64 " reports: %s",
				    note->count, merge->reports, note->text);
		else
			report_note(report, "%s", note->text);
	}
	if (report->rows->omitted && !merge->tables[0].was_cut &&
	    (merge->reports > 1 || merge->grouping.is_asked))
		report_note(report, TOP_NOTE);
	for (int i = 0; i < total->count; i++)
		if (merge->total.valued & merge->total.nulled & bit_of(i) &&
		    total->columns[i].role != ROLE_GAUGE)
			report_note(report, "%s covers only the reports that measured it",
				    total->columns[i].name);
}

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static void add_remarks(struct merge *merge)
{
	if (merge->overlap)
		merge_remark(merge, "%s", merge->overlap);
	if (merge->has_unparted_levels && merge->inputs > 1)
		merge_remark(
			merge,
			"an earlier rztool merged some of these and added up the levels of their "
			"hosts, so levels are right only if those hosts always come together");
	for (size_t i = 0; i < merge->unknown.count; i++)
		merge_remark(merge, "this rztool does not know the field '%s', and leaves it out",
			     merge->unknown.items[i]);
	for (size_t i = 0; i < merge->unmerged.count; i++)
		merge_remark(
			merge,
			"'%s' differs between the reports and cannot be merged, so it is left out",
			merge->unmerged.items[i]);
	merge_note_bounds(merge);
	sort_items(merge->remarks.items, merge->remarks.count, sizeof(char *), by_text);
	for (size_t i = 0; i < merge->remarks.count; i++)
		report_note(&merge->report, "%s", merge->remarks.items[i]);
}

/* Last, so that no option can name a mark. */
static void add_state(struct merge *merge)
{
	layout_show_marks(merge->total.layout);
	for (size_t i = 0; i < merge->table_count; i++)
		if (!merge->tables[i].is_log)
			layout_show_marks(merge->tables[i].schema.layout);
	if (merge->reports > 1)
		json_object_set_new(merge->report.extra, STATE_MEMBER, state_of(merge));
}

/* The distribution that says most about a host: a time, if there is one. */
static int telling_column(const struct layout *layout)
{
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column->role == ROLE_DIST && column->unit == UNIT_NS && column->header)
			return layout->shown[i];
	}
	return -1;
}

static void note_odd_host(struct merge *merge)
{
	struct table *rows = merge->report.rows;
	const struct column *column = &rows->layout->columns[merge->order.column];
	long double worst, usual;

	table_sort(rows, &merge->order);
	if (rows->rows.count < FEWEST_HOSTS_TO_COMPARE ||
	    !field_read(rows->rows.items[0], &merge->order, &worst) ||
	    !field_read(rows->rows.items[rows->rows.count / 2], &merge->order, &usual) ||
	    usual <= 0 || worst < ODD_FACTOR * usual)
		return;
	report_note(&merge->report,
		    "%s stands out: its %s%s%s is %.0Lf times that of the median host",
		    row_text(rows->rows.items[0], added_column(rows->layout, ADDED_HOST)),
		    column->name, column->role == ROLE_DIST ? "." : "",
		    column->role == ROLE_DIST ? statistic_names[merge->order.statistic] : "",
		    worst / usual);
}

static int choose_order(struct merge *merge, struct error *error)
{
	const struct layout *layout = merge->report.rows->layout;
	const char *sort = merge->request->settings->sort;
	const char *usual =
		merge->has_mixed_rates ? merge->report.style.weight : merge->command->default_sort;
	struct field *order = &merge->order;

	if (sort) {
		if (field_parse(layout, sort, order, error))
			return error_prefix(error, "--sort");
		merge->ranking = *order;
		return layout->columns[order->column].flags & BUCKETS_ONLY
			       ? fail(error, STATUS_USAGE, "--sort: '%s' has no order", sort)
			       : 0;
	}
	if (!usual || field_parse(layout, usual, order, error) ||
	    (!(layout->columns[order->column].flags & TEXT_ONLY) &&
	     !(merge->tables[0].schema.valued & bit_of(order->column))))
		*order = (struct field){ .column = report_first_sum(&merge->report) };
	if (merge->report.rows_are_hosts && order->column >= 0) {
		if (telling_column(layout) >= 0)
			*order = (struct field){ .column = telling_column(layout),
						 .statistic = STAT_P99 };
		note_odd_host(merge);
	}
	merge->ranking = *order;
	/* One report keeps the order that it was saved in, unless text has one of its own. */
	if (merge->inputs == 1 && !merge->grouping.is_asked && !merge->request->prefers_names &&
	    (order->column < 0 || !(layout->columns[order->column].flags & TEXT_ONLY) ||
	     merge->request->settings->format == FORMAT_JSON))
		order->column = -1;
	return 0;
}

int merge_finish(struct merge *merge, struct error *error)
{
	struct report *report = &merge->report;

	report->command = merge->command->name;
	report->rows = merge->tables[0].table;
	report->rows_are_hosts =
		grouping_is_by_host_alone(&merge->grouping) && !merge->command->without_total;
	merge_bound(merge, merge->latest_ns, true);
	hosts_sort(&merge->hosts);
	for (size_t i = 0; i < merge->hosts.all.count; i++)
		if (merge->hosts.all.items[i]->measured_ns > report->duration_ns)
			report->duration_ns = merge->hosts.all.items[i]->measured_ns;
	if ((!grouping_keeps_host(&merge->grouping) && !join_hosts(merge, report->rows)) ||
	    !finish_total(merge))
		return fail_overflow(error);
	for (size_t i = 0; i < merge->table_count; i++)
		if (merge->tables[i].was_saved)
			finish_table(merge, &merge->tables[i]);
	for (size_t i = 0; i < merge->timeline.slots.count; i++) {
		const struct slot *slot = &merge->timeline.slots.items[i];

		for (size_t r = 0; r < slot->rows->rows.count; r++)
			finish_row(merge, slot->rows->rows.items[r], slot->measured_ns);
	}
	if (merge->has_idle_rows && has_busy_rows(report->rows))
		set_idle_aside(merge);
	rates_settle(merge);
	if (merge->rules->restyle)
		merge->rules->restyle(report, merge->request->settings);
	describe_sources(merge);
	add_notes(merge);
	add_remarks(merge);
	if (choose_order(merge, error))
		return -1;
	if (merge_is_resumable(merge))
		add_state(merge);
	return 0;
}
