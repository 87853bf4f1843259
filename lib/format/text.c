/* The report for a person: a title, a histogram, a summary, and then the tables. */
#include "format/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/text_stacks.h"
#include "report/overhead_table.h"

/* Something is always in flight on a busy machine; only what lasts is news. */
#define YOUNGEST_IN_FLIGHT_NS (10 * NS_PER_MS)
#define MOST_IDLE_ROWS 3

static void print_title(const struct printer *printer, const struct report *report)
{
	print_heading(printer, "%s for %s from %s, %s", report->style.title,
		      show_ns(report->duration_ns).text, show_time_of_day(report->start_ns, 0).text,
		      report->target);
}

/* Names and values on as few lines as hold them. */
struct summary {
	const struct printer *printer;
	size_t column;
};

static void summary_add(struct summary *summary, const char *name, const char *value)
{
	size_t width = text_width(name) + 1 + text_width(value);

	if (summary->column && summary->column + 2 + width > TEXT_COLUMNS) {
		fputc('\n', summary->printer->out);
		summary->column = 0;
	}
	fprintf(summary->printer->out, "%s%s %s", summary->column ? "  " : "", name, value);
	summary->column += (summary->column ? 2 : 0) + width;
}

static void summary_add_percentiles(struct summary *summary, const struct hist *hist,
				    enum unit unit)
{
	for (int s = STAT_P50; s <= STAT_MAX; s++) {
		uint64_t value;

		if (hist_statistic(hist, (enum statistic)s, &value))
			summary_add(summary, s == STAT_P999 ? "p99.9" : statistic_names[s],
				    show_number(value, unit).text);
	}
}

static void summary_add_column(struct summary *summary, const struct row *total, int number)
{
	const struct column *column = &total->layout->columns[number];
	union value value = total->values[number];
	char *name = xstrdup(column->header);

	for (char *at = name; *at; at++)
		*at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);

	struct word number_text = unit_is_real(column->unit) ? show_real(value.real)
							     : show_in_column(value.number, column);
	char *text = xasprintf("%s%s", number_text.text,
			       column->unit == UNIT_PERCENT && !strchr(name, '%') ? "%" : "");

	summary_add(summary, name, text);
	free(text);
	free(name);
}

static void print_total(const struct printer *printer, const struct report *report)
{
	const struct row *total = report->busy_total ? report->busy_total : report->total;
	const struct layout *layout = total->layout;
	int drawn = report->style.drawn ? layout_find(layout, report->style.drawn)
					: layout_first(layout, ROLE_DIST);
	const struct hist *hist = row_has(total, drawn) ? total->values[drawn].hist : NULL;
	struct summary summary = { .printer = printer };

	fputc('\n', printer->out);
	if (hist && hist->count) {
		text_histogram(printer, hist, layout->columns[drawn].unit);
		fputc('\n', printer->out);
	}
	for (int i = 0; i < layout->shown_count; i++) {
		int number = layout->shown[i];
		const struct column *column = &layout->columns[number];
		bool first = !summary.column;

		if (!column->header || !row_has(total, number) ||
		    (column->role != ROLE_SUM && column->role != ROLE_GAUGE))
			continue;
		if (first || row_number(total, number) || unit_is_real(column->unit))
			summary_add_column(&summary, total, number);
		if (first && hist)
			summary_add_percentiles(&summary, hist, layout->columns[drawn].unit);
	}
	fputc('\n', printer->out);
}

static void print_omitted(const struct printer *printer, uint64_t omitted)
{
	if (omitted)
		fprintf(printer->out, "(%" PRIu64 " more not shown; -n sets how many.)\n", omitted);
}

static void print_rows(const struct printer *printer, const struct table *table, size_t most)
{
	struct aligned aligned = { 0 };

	text_add_columns(&aligned, table->layout, false);
	for (size_t i = 0; i < table->rows.count && i < most; i++)
		text_add_cells(&aligned, table->rows.items[i], false);
	aligned_print(&aligned, printer);
}

void text_table(const struct printer *printer, const struct table *table, const char *title)
{
	if (!table->rows.count)
		return;
	fputc('\n', printer->out);
	if (title)
		print_heading(printer, "%s", title);
	print_rows(printer, table, SIZE_MAX);
	print_omitted(printer, table->omitted);
	text_stacks(printer, table);
}

static void print_own_events(const struct printer *printer, const struct report *report)
{
	if (!report->events->rows.count)
		return;
	fputc('\n', printer->out);
	print_heading(printer, "Events");
	report->style.print_events(printer, report->events);
	print_omitted(printer, report->events->omitted);
}

static void print_idle(const struct printer *printer, const struct report *report)
{
	const struct table *idle = report->idle_rows;
	int count = layout_first(idle->layout, ROLE_SUM);

	if (!idle->rows.count)
		return;
	fputc('\n', printer->out);
	print_heading(printer, "Idle waits, left out of the above: %" PRIu64 " (%s)",
		      row_number(report->total, count) - row_number(report->busy_total, count),
		      report->style.idle_hint);
	print_rows(printer, idle, MOST_IDLE_ROWS);
	if (idle->rows.count > MOST_IDLE_ROWS)
		fprintf(printer->out, "(%zu more not shown.)\n", idle->rows.count - MOST_IDLE_ROWS);
}

static bool is_news(const struct row *row, bool idle_is_news)
{
	uint64_t age = row_number(row, COL_AGE);

	/* One that was not timed may be a hang. */
	return (idle_is_news || !row_number(row, COL_IDLE)) &&
	       (!age || age >= YOUNGEST_IN_FLIGHT_NS);
}

static void print_in_flight(const struct printer *printer, const struct report *report)
{
	const struct table *table = report->in_flight;
	int list = layout_first(table->layout, ROLE_LIST);
	struct aligned aligned = { .last_may_wrap = list >= 0 };
	/* With nothing else to show, what the threads wait in is the answer. */
	bool idle_is_news = !report->idle_rows || !report->rows->rows.count;
	uint64_t hidden = table->omitted;

	text_add_columns(&aligned, table->layout, false);
	if (list >= 0)
		aligned_add_column(&aligned, (struct aligned_column){
						     .header = table->layout->items[list]->title,
						     .is_name = true,
					     });
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (!is_news(row, idle_is_news)) {
			hidden++;
			continue;
		}
		text_add_cells(&aligned, row, false);
		if (list >= 0) {
			char *cause = text_main_detail(row);

			aligned_add_cell(&aligned, cause);
			free(cause);
		}
	}
	if (!aligned.cells.count) {
		free(aligned.columns.items);
		if (hidden && report->idle_rows)
			fprintf(printer->out,
				"\n(%" PRIu64 " idle or brief in flight; --json lists them.)\n",
				hidden);
		return;
	}
	fputc('\n', printer->out);
	print_heading(printer, "In flight at the start or end of the window");
	aligned_print(&aligned, printer);
	if (hidden)
		fprintf(printer->out,
			"(%" PRIu64 " more, younger or idle; --json lists up to %d.)\n", hidden,
			MAX_IN_FLIGHT);
}

/* As vmstat prints: one header, and then the rows of each report under their time. */
static void print_lines(const struct printer *printer, const struct report *report)
{
	const struct table *rows = report->rows;
	struct aligned aligned = { .without_header = printer->reports > 0 };
	struct word time = show_time_of_day(report->start_ns + report->duration_ns, 0);

	if (!printer->reports)
		print_heading(printer, "%s from %s, %s", report->style.title,
			      show_time_of_day(report->start_ns, 0).text, report->target);
	aligned_add_column(&aligned, (struct aligned_column){ .header = "TIME", .is_name = true });
	text_add_columns(&aligned, rows->layout, false);
	/* Later lines must fit the widths that the first was given. */
	for (size_t i = 0; i < aligned.columns.count; i++) {
		struct aligned_column *column = &aligned.columns.items[i];
		size_t least = !i ? sizeof("00:00:00") - 1 : column->is_name ? COMM_SIZE - 1 : 7;

		column->width = column->width > least ? column->width : least;
	}
	for (size_t i = 0; i < rows->rows.count; i++) {
		aligned_add_cell(&aligned, time.text);
		text_add_cells(&aligned, rows->rows.items[i], false);
	}
	aligned_print(&aligned, printer);
	if (!rows->rows.count)
		fprintf(printer->out, "%s  %s\n", time.text, report->style.nothing);
	print_omitted(printer, rows->omitted);
}

static void print_hook_times(const struct printer *printer, const struct table *overhead)
{
	for (size_t i = 0; overhead && i < overhead->rows.count; i++) {
		const struct row *row = overhead->rows.items[i];

		if (!row_has(row, COST_RUN_NS) || !row->values[COST_RUN_NS].hist->count)
			continue;
		fputc('\n', printer->out);
		print_heading(printer, "Runs of %s", row_text(row, COST_PROGRAM));
		text_histogram(printer, row->values[COST_RUN_NS].hist, UNIT_NS);
	}
}

void format_text(struct printer *printer, const struct report *report)
{
	if (report->style.line_per_report) {
		print_lines(printer, report);
		return;
	}
	if (printer->reports)
		fputc('\n', printer->out);
	print_title(printer, report);
	if (report->style.print_body)
		report->style.print_body(printer, report);
	else if (!report->rows->rows.count && !report->rows->omitted)
		fprintf(printer->out, "\n%s\n",
			report->idle_rows && report->idle_rows->rows.count ? "Only idle waits."
									   : report->style.nothing);
	else if (report->total)
		print_total(printer, report);
	if (!report->style.print_body)
		text_table(printer, report->rows, NULL);
	if (report->style.details)
		text_details(printer, report->style.details, report->rows);
	if (report->style.details && report->total && report->rows->omitted)
		text_maps_of_total(printer, report->total);
	if (report->idle_rows && report->total)
		print_idle(printer, report);
	for (size_t i = 1; i < report->table_count; i++) {
		const struct table *table = report->tables[i];

		if (table == report->in_flight)
			print_in_flight(printer, report);
		else if (table == report->events && report->style.print_events)
			print_own_events(printer, report);
		else if (table == report->events || table->layout->title)
			text_table(printer, table,
				   table == report->events ? "Events" : table->layout->title);
	}
	print_hook_times(printer, report_table(report, overhead_shape.name));
}
