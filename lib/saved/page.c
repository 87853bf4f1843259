#include "saved/page.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "html/frame.h"

#define MOST_ROW_HISTOGRAMS 8
#define MOST_BARS 15

int drawn_column(const struct report *report)
{
	if (!report->total)
		return -1;
	return report->style.drawn ? layout_find(report->total->layout, report->style.drawn)
				   : layout_first(report->total->layout, ROLE_DIST);
}

static void write_figures(FILE *out, const struct row *total, int drawn)
{
	html_fields(out, total);
	if (!row_has(total, drawn) || !total->values[drawn].hist->count)
		return;

	const struct column *column = &total->layout->columns[drawn];

	fputs("<dl>", out);
	for (int s = STAT_P50; s <= STAT_MAX; s++) {
		uint64_t value = 0;

		hist_statistic(total->values[drawn].hist, (enum statistic)s, &value);
		fputs("<div>", out);
		html_element(out, "dt", "%s %s", column_words(column).text,
			     s == STAT_P999 ? "p99.9" : statistic_names[s]);
		html_element(out, "dd", "%s", show_number(value, column->unit).text);
		fputs("</div>\n", out);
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
	char *title = xasprintf("Events by %s, over the whole time\n%s", column_words(column).text,
				column->help);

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
	char *what = xasprintf("%s%s%s",
			       !is_dist                      ? ""
			       : field.statistic == STAT_SUM ? "total"
							     : statistic_names[field.statistic],
			       is_dist ? " " : "", column_words(column).text);
	char *title = xasprintf("The %s with the highest %s\n%s",
				merge->report.rows_are_hosts ? "hosts" : "rows", what,
				column->help ? column->help : "");

	if (names.count > 1 && !findings_of(&merge->report))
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

		if (!layout_is_of_findings(table->layout))
			html_table(out,
				   table == report->in_flight
					   ? "In flight at the start or end of a report"
				   : table == report->events ? "Events"
							     : table->layout->title,
				   table);
	}
}

/* One command's part of the page. */
struct section {
	struct merge *merge;
	const char *prefix; /* of its id */
};

struct page {
	FILE *out;
	VECTOR(struct section) sections;
	size_t top;
	struct periods marks;
};

static void write_links(const struct page *page, size_t first)
{
	if (page->sections.count < 2)
		return;
	fputs(first ? "<nav>The measurements: " : "<nav>", page->out);
	for (size_t i = first; i < page->sections.count; i++) {
		const struct section *section = &page->sections.items[i];
		const struct report *report = &section->merge->report;

		fprintf(page->out, "<a href=\"#%s%s\">", section->prefix, report->command);
		html_text(page->out, report->style.title);
		fputs("</a> ", page->out);
	}
	fputs("</nav>\n", page->out);
}

static void write_head(FILE *out, const struct merge *merge)
{
	const struct report *report = &merge->report;

	html_window(out, "", report);
	if (report->program == PROGRAM_ENDED)
		html_element(out, "p class=\"aside\"", "The program's status was %d.",
			     report->program_status);
}

/* The first section of findings is the verdict, which follows the page's own title. */
static void write_verdict(const struct page *page, const struct merge *merge)
{
	const struct report *report = &merge->report;

	write_head(page->out, merge);
	page_write_findings(page->out, merge);
	html_notes(page->out, report);
	if (report->style.plot)
		report->style.plot(page->out, report);
	/* A page without findings is worth only as much as its checks. */
	fprintf(page->out, "<details%s><summary>What was checked</summary>",
		findings_of(report)->rows.count ? "" : " open=\"open\"");
	write_tables(page->out, report, -1);
	fputs("</details>", page->out);
	write_links(page, 1);
}

static void write_measurements(const struct page *page, const struct merge *merge)
{
	const struct report *report = &merge->report;
	const struct row *total = report->busy_total ? report->busy_total : report->total;
	int drawn = drawn_column(report);
	FILE *out = page->out;

	html_element(out, "h2", "%s (%s)", report->style.title, report->command);
	write_head(out, merge);
	if (!report->rows->rows.count && !report->rows->omitted)
		html_element(out, "p", "%s", report->style.nothing);
	else if (total)
		write_figures(out, total, drawn);
	html_notes(out, report);
	if (report->style.plot)
		report->style.plot(out, report);
	if (total && drawn >= 0)
		plot_distribution(out, total, drawn);
	page_plot_times(out, merge, drawn, &page->marks);
	for (int i = 0; total && i < total->layout->count; i++)
		if (i != drawn)
			plot_distribution(out, total, i);
	plot_leaders(out, merge);
	write_tables(out, report, drawn);
}

static void write_section(const struct page *page, const struct section *section)
{
	struct report *report = &section->merge->report;

	report_arrange(report, &section->merge->order, page->top);
	if (report->idle_rows)
		table_cut(report->idle_rows, page->top);
	fprintf(page->out, "<section id=\"%s%s\">", section->prefix, report->command);
	if (findings_of(report))
		write_verdict(page, section->merge);
	else
		write_measurements(page, section->merge);
	fputs("</section>\n", page->out);
}

static void add_sections(struct page *page, const struct collection *collection, const char *prefix,
			 bool of_findings)
{
	for (size_t i = 0; collection && i < collection->merges.count; i++)
		if ((findings_of(&collection->merges.items[i]->report) != NULL) == of_findings)
			VECTOR_ADD(page->sections,
				   (struct section){ collection->merges.items[i], prefix });
}

/* The caller frees it. */
static char *title_of(const struct collection *collection)
{
	const char *command = collection->merges.count == 1
				      ? collection->merges.items[0]->command->name
				      : "report";
	struct hosts hosts = { 0 };
	const char *host = NULL;

	for (size_t i = 0; i < collection->merges.count; i++) {
		const struct hosts *own = &collection->merges.items[i]->hosts;

		for (size_t n = 0; n < own->all.count; n++)
			if (own->all.items[n]->name)
				host = hosts_add(&hosts, own->all.items[n]->name)->name;
	}

	char *title = hosts_count(&hosts) == 1
			      ? xasprintf("rztool %s on %s", command, host)
			      : xasprintf("rztool %s on %zu hosts", command, hosts_count(&hosts));

	hosts_free(&hosts);
	return title;
}

void page_write(FILE *out, struct collection *collection)
{
	struct page page = { .out = out,
			     .top = collection->settings.top ? collection->settings.top : SIZE_MAX,
			     .marks = page_finding_periods(collection) };
	char *title = title_of(collection);
	bool has_intervals = false;

	add_sections(&page, collection, "", true);

	char *prefix = xasprintf(
		"%s-", page.sections.count ? page.sections.items[0].merge->command->name : "part");

	add_sections(&page, collection->parts, prefix, false);
	add_sections(&page, collection, "", false);
	html_begin(out, title);
	if (!page.sections.count || !findings_of(&page.sections.items[0].merge->report))
		write_links(&page, 0);
	for (size_t i = 0; i < page.sections.count; i++) {
		write_section(&page, &page.sections.items[i]);
		has_intervals |= page.sections.items[i].merge->timeline.slots.count > 1;
	}
	if (!has_intervals)
		html_element(out, "p class=\"aside\"",
			     "Measure with -i to get plots over time too.");
	html_end(out);
	free(page.sections.items);
	free(page.marks.items);
	free(prefix);
	free(title);
}
