#include "report/report.h"

#include <assert.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

const char *const ending_names[ENDINGS] = { "interval", "duration", "signal", "exit", "until" };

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

void report_add_part(struct report *report, struct report *part)
{
	report->has_parts = true;
	VECTOR_ADD(report->parts, part);
}

struct report *report_part(const struct report *report, const char *command)
{
	for (size_t i = 0; i < report->parts.count; i++)
		if (strcmp(report->parts.items[i]->command, command) == 0)
			return report->parts.items[i];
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

bool report_has_comm_as_key(const struct report *report)
{
	const struct layout *layout = report->rows ? report->rows->layout : NULL;

	return layout && !layout->shape && layout->is_shown[COL_PID] &&
	       layout->columns[COL_COMM].role == ROLE_KEY;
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
	if (table == report->rows
		    ? !report->style.leaders
		    : !report->style.uncut || table != report_table(report, report->style.uncut))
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

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->table_count; i++)
		table_free(report->tables[i]);
	table_free(report->idle_rows);
	row_free(report->total);
	row_free(report->busy_total);
	strings_free(&report->notes);
	free(report->parts.items);
	json_decref(report->extra);
	*report = (struct report){ 0 };
}
