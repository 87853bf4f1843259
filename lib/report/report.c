#include "report/report.h"

#include <assert.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *const ending_names[] = { "interval", "duration", "signal", "exit" };

const char *const loss_names[LOSS_REASONS] = {
	"skipped", "no_memory", "unmatched", "events_dropped", "samples_missed",
};

struct table *report_add_table(struct report *report, const struct layout *layout)
{
	struct table *table = table_new(layout);

	assert(report->table_count < MAX_TABLES);
	report->tables[report->table_count++] = table;
	if (strcmp(layout->name, "rows") == 0)
		report->rows = table;
	else if (strcmp(layout->name, "events") == 0)
		report->events = table;
	else if (strcmp(layout->name, "in_flight") == 0)
		report->in_flight = table;
	return table;
}

struct table *report_table(const struct report *report, const char *name)
{
	for (size_t i = 0; i < report->table_count; i++)
		if (strcmp(report->tables[i]->layout->name, name) == 0)
			return report->tables[i];
	return NULL;
}

void report_add_row(struct report *report, struct row *row, bool idle)
{
	if (report->total)
		row_merge_values(report->total, row, ACROSS_ROWS);
	if (report->idle_rows && !idle)
		row_merge_values(report->busy_total, row, ACROSS_ROWS);
	table_add(report->idle_rows && idle ? report->idle_rows : report->rows, row);
}

void report_note(struct report *report, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *raw = xvasprintf(format, arguments);
	va_end(arguments);

	char *note = text_clean(raw);

	if (!strings_have(&report->notes, note))
		strings_add(&report->notes, note);
	free(note);
	free(raw);
}

int report_first_sum(const struct report *report)
{
	const struct layout *layout = report->rows->layout;

	for (int i = 0; report->total && i < layout->shown_count; i++)
		if (layout->columns[layout->shown[i]].role == ROLE_SUM &&
		    row_has(report->total, layout->shown[i]))
			return layout->shown[i];
	return layout_first(layout, ROLE_SUM);
}

bool report_has_losses(const struct report *report)
{
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			return true;
	return false;
}

static void sort_by_column(struct table *table, int column)
{
	if (column >= 0)
		table_sort(table, &(struct field){ .column = column, .statistic = STAT_SUM });
}

static void arrange(struct report *report, struct table *table, const struct field *order,
		    size_t top)
{
	const struct shape *shape = table->layout->shape;

	if (table == report->rows)
		table_sort(table, order);
	else if (shape && shape->sort)
		sort_by_column(table, layout_find(table->layout, shape->sort));
	/* Of too many events, the largest are the ones to keep. */
	else if (table == report->events && table->rows.count > top)
		sort_by_column(table, layout_first(table->layout, ROLE_GAUGE));
	if (table != report->rows || !report->style.leaders)
		table_cut(table, top);
	if (table == report->events)
		sort_by_column(table, COL_TIME);
	for (size_t i = 0; i < table->rows.count; i++)
		row_sort_lists(table->rows.items[i]);
}

void report_arrange(struct report *report, const struct field *order, size_t top)
{
	for (size_t i = 0; i < report->table_count; i++)
		arrange(report, report->tables[i], order, top);
	if (report->idle_rows)
		table_sort(report->idle_rows, order);
	if (report->total)
		row_sort_lists(report->total);
}

static void retire_quiet_rows(struct table *table, const struct table *later)
{
	struct table old = *table;

	*table = (struct table){ .layout = old.layout, .max_rows = old.max_rows };
	for (size_t i = 0; i < old.rows.count; i++) {
		struct row *row = old.rows.items[i];

		if (table_find(later, row)) {
			table_add(table, row);
		} else {
			table_spill(table, row);
			row_free(row);
		}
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
			table->rows.items[i]->set &= ~(UINT64_C(1) << column);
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

static void accumulate_table(struct table *table, const struct table *later)
{
	size_t new_rows = 0;

	for (size_t i = 0; i < later->rows.count; i++)
		new_rows += !table_find(table, later->rows.items[i]);
	if (table->max_rows && new_rows && table->rows.count + new_rows > table->max_rows)
		retire_quiet_rows(table, later);
	clear_gauges(table);
	for (size_t i = 0; i < later->rows.count; i++)
		table_merge(table, later->rows.items[i], ACROSS_TIME);
	for (size_t i = 0; i < table->rows.count; i++)
		trim_lists(table->rows.items[i]);
}

void report_accumulate(struct report *sum, const struct report *later)
{
	for (size_t i = 0; i < later->table_count; i++) {
		const struct table *from = later->tables[i];
		struct table *into = sum->tables[i];

		if (from == later->in_flight || from == later->events)
			continue;
		accumulate_table(into, from);
	}
	if (sum->total) {
		row_merge_values(sum->total, later->total, ACROSS_TIME);
		trim_lists(sum->total);
	}
	for (int i = 0; i < LOSS_REASONS; i++)
		sum->lost[i] += later->lost[i];
	sum->duration_ns += later->duration_ns;
}

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->table_count; i++)
		table_free(report->tables[i]);
	table_free(report->idle_rows);
	row_free(report->total);
	row_free(report->busy_total);
	strings_free(&report->notes);
	json_decref(report->extra);
	*report = (struct report){ 0 };
}
