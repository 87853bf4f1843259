#include "saved/page.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "html/frame.h"
#include "html/plot.h"

#define MOST_ROW_HISTOGRAMS 8
#define MOST_BARS 15

struct word column_words(const struct column *column)
{
	static const char *const suffixes[] = { "_ns", "_bytes", "_pct" };
	struct word word;

	snprintf(word.text, sizeof(word.text), "%s", column->name);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (text_ends_with(word.text, suffixes[i]))
			word.text[strlen(word.text) - strlen(suffixes[i])] = '\0';
	for (char *at = word.text; (at = strchr(at, '_'));)
		*at = ' ';
	return word;
}

int drawn_column(const struct report *report)
{
	if (!report->total)
		return -1;
	return report->style.drawn ? layout_find(report->total->layout, report->style.drawn)
				   : layout_first(report->total->layout, ROLE_DIST);
}

static void write_figure(FILE *out, const char *name, const char *value, const char *suffix)
{
	fputs("<div>", out);
	html_element(out, "dt", "%s", name);
	html_element(out, "dd", "%s%s", value, suffix);
	fputs("</div>\n", out);
}

static void write_figures(FILE *out, const struct row *total, int drawn)
{
	fputs("<dl>", out);
	for (int i = 0; i < total->layout->shown_count; i++) {
		int number = total->layout->shown[i];
		const struct column *column = &total->layout->columns[number];
		uint64_t value;

		if (!row_has(total, number) || column->flags & TEXT_ONLY)
			continue;
		for (int s = STAT_P50; number == drawn && s <= STAT_MAX; s++)
			if (hist_statistic(total->values[number].hist, (enum statistic)s, &value))
				write_figure(out, s == STAT_P999 ? "p99.9" : statistic_names[s],
					     show_number(value, column->unit).text, "");
		if (column->role != ROLE_SUM && column->role != ROLE_GAUGE)
			continue;
		write_figure(out, column_words(column).text,
			     column->unit == UNIT_TEXT ? row_text(total, number)
			     : unit_is_real(column->unit)
				     ? show_real(row_real(total, number)).text
				     : show_number(row_number(total, number), column->unit).text,
			     column->unit == UNIT_PERCENT ? "%" : "");
	}
	fputs("</dl>\n", out);
}

/* The cells that name it in text. The caller frees the result. */
static char *name_of(const struct row *row)
{
	struct aligned cells = { .keeps_spaces = true };
	char *name;
	size_t size;
	FILE *out = memory_stream(&name, &size);

	text_add_columns(&cells, row->layout, true);
	text_add_cells(&cells, row, true);
	for (size_t i = 0; i < cells.cells.count; i++)
		if (strcmp(cells.cells.items[i], "-") != 0)
			fprintf(out, "%s%s", ftell(out) ? " " : "", cells.cells.items[i]);
	memory_stream_close(out);
	strings_free(&cells.cells);
	free(cells.columns.items);
	return name;
}

static void plot_distribution(FILE *out, const struct row *total, int number)
{
	const struct column *column = &total->layout->columns[number];
	char *title = xasprintf("Events by %s", column_words(column).text);

	if (column->role == ROLE_DIST && row_has(total, number))
		plot_histogram(out, title, total->values[number].hist, column->unit);
	free(title);
}

/* The first rows, by what they are sorted by. */
static void plot_leaders(FILE *out, const struct merge *merge)
{
	const struct table *rows = merge->report.rows;
	struct field field = merge->ranking;
	struct strings names = { 0 };
	double values[MOST_BARS];
	long double value;

	if (field.column < 0 || !merge->report.total ||
	    column_names_row(&rows->layout->columns[field.column]))
		return;
	for (size_t i = 0; i < rows->rows.count && names.count < MOST_BARS; i++) {
		if (!field_read(rows->rows.items[i], &field, &value))
			continue;
		values[names.count] = (double)value;
		VECTOR_ADD(names, name_of(rows->rows.items[i]));
	}

	const struct column *column = &rows->layout->columns[field.column];
	bool is_dist = column->role == ROLE_DIST;
	char *what = xasprintf("%s%s%s", column_words(column).text, is_dist ? " " : "",
			       is_dist ? statistic_names[field.statistic] : "");
	char *title = xasprintf("%s by %s", merge->report.rows_are_hosts ? "Hosts" : "Rows", what);

	if (names.count > 1 && !report_table(&merge->report, FINDINGS))
		plot_bars(out, &(struct bars){ title, field_unit(rows->layout, &field),
					       (const char *const *)names.items, names.count,
					       (const char *const[]){ what }, 1, values });
	strings_free(&names);
	free(title);
	free(what);
}

static void plot_rows(FILE *out, const struct table *rows, int drawn)
{
	size_t count =
		rows->rows.count < MOST_ROW_HISTOGRAMS ? rows->rows.count : MOST_ROW_HISTOGRAMS;
	struct hist range = { 0 };

	for (size_t i = 0; i < count; i++)
		if (row_has(rows->rows.items[i], drawn))
			hist_merge(&range, rows->rows.items[i]->values[drawn].hist);
	if (count > 1 && range.buckets.count) {
		fprintf(out, "<details><summary>Histograms of the first %zu rows</summary>\n",
			count);
		for (size_t i = 0; i < count; i++) {
			const struct row *row = rows->rows.items[i];
			char *name = name_of(row);

			if (row_has(row, drawn))
				plot_histogram_within(out, name, row->values[drawn].hist,
						      rows->layout->columns[drawn].unit, &range);
			free(name);
		}
		fputs("</details>\n", out);
	}
	hist_free(&range);
}

static void write_tables(FILE *out, const struct report *report, int drawn)
{
	html_table(out, "Rows", report->rows);
	plot_rows(out, report->rows, drawn);
	if (report->idle_rows)
		html_table(out, "Idle waits, left out of the figures above", report->idle_rows);
	for (size_t i = 1; i < report->table_count; i++) {
		const struct table *table = report->tables[i];

		if (strcmp(table->layout->name, FINDINGS) != 0)
			html_table(out,
				   table == report->in_flight
					   ? "In flight at the start or end of a report"
				   : table == report->events ? "Events"
							     : table->layout->title,
				   table);
	}
}

static const char *id_prefix(const struct collection *collection)
{
	return collection->is_part ? "triage-" : "";
}

static void write_section(FILE *out, const struct collection *collection, struct merge *merge)
{
	size_t top = collection->settings.top ? collection->settings.top : SIZE_MAX;
	struct report *report = &merge->report;
	const struct row *total = report->busy_total ? report->busy_total : report->total;
	int drawn = drawn_column(report);

	report_arrange(report, &merge->order, top);
	if (report->idle_rows)
		table_cut(report->idle_rows, top);
	fprintf(out, "<section id=\"%s%s\">", id_prefix(collection), report->command);
	html_element(out, "h2", "%s (%s)", report->style.title, report->command);
	html_window(out, "", report);
	if (merge->reports > 1)
		html_element(out, "p class=\"aside\"", "%" PRIu64 " reports, merged.",
			     merge->reports);
	if (report->program == PROGRAM_ENDED)
		html_element(out, "p class=\"aside\"", "The program's status was %d.",
			     report->program_status);
	if (report_table(report, FINDINGS))
		page_list_findings(out, merge);
	else if (!report->rows->rows.count && !report->rows->omitted)
		html_element(out, "p", "%s", report->style.nothing);
	else if (total)
		write_figures(out, total, drawn);
	html_notes(out, report);
	if (report->style.plot)
		report->style.plot(out, report);
	if (total && drawn >= 0)
		plot_distribution(out, total, drawn);
	page_plot_times(out, merge, drawn);
	for (int i = 0; total && i < total->layout->count; i++)
		if (i != drawn)
			plot_distribution(out, total, i);
	plot_leaders(out, merge);
	write_tables(out, report, drawn);
	fputs("</section>\n", out);
}

static bool has_findings(const struct merge *merge)
{
	return report_table(&merge->report, FINDINGS);
}

/* Calls it for each section in turn: findings, the reports behind them, and then the rest. */
static void each_section(FILE *out, struct collection *collection,
			 void (*write)(FILE *out, const struct collection *collection,
				       struct merge *merge))
{
	for (size_t i = 0; i < collection->merges.count; i++)
		if (has_findings(collection->merges.items[i]))
			write(out, collection, collection->merges.items[i]);
	if (collection->parts)
		each_section(out, collection->parts, write);
	for (size_t i = 0; i < collection->merges.count; i++)
		if (!has_findings(collection->merges.items[i]))
			write(out, collection, collection->merges.items[i]);
}

static void write_link(FILE *out, const struct collection *collection, struct merge *merge)
{
	fprintf(out, "<a href=\"#%s%s\">%s</a> ", id_prefix(collection), merge->command->name,
		merge->command->name);
}

void page_write(FILE *out, struct collection *collection)
{
	struct hosts hosts = { 0 };
	const char *host = NULL;
	bool has_intervals = false;

	for (size_t i = 0; i < collection->merges.count; i++) {
		const struct hosts *own = &collection->merges.items[i]->hosts;

		has_intervals |= collection->merges.items[i]->timeline.slots.count > 1;
		for (size_t n = 0; n < own->all.count; n++)
			if (own->all.items[n]->name)
				host = hosts_add(&hosts, own->all.items[n]->name)->name;
	}

	const char *command = collection->merges.count == 1
				      ? collection->merges.items[0]->command->name
				      : "report";
	char *title = hosts_count(&hosts) == 1
			      ? xasprintf("rztool %s on %s", command, host)
			      : xasprintf("rztool %s on %zu hosts", command, hosts_count(&hosts));

	html_begin(out, title);
	if (collection->merges.count > 1 || collection->parts) {
		fputs("<nav>", out);
		each_section(out, collection, write_link);
		fputs("</nav>\n", out);
	}
	each_section(out, collection, write_section);
	if (!has_intervals)
		html_element(out, "p class=\"aside\"",
			     "Measure with -i to get plots over time too.");
	html_end(out);
	hosts_free(&hosts);
	free(title);
}
