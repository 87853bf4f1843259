/* The plots of `account` in an HTML page. */
#include <inttypes.h>
#include <stdlib.h>

#include "cmd/account/parts.h"
#include "cmd/account/spread.h"
#include "cmd/account/views.h"
#include "html/plot.h"

#define MOST_PLOTTED 8

static const char explorer_script[] =
#include <cmd/account/explorer.js.inc>
	;

/* Takes PARTS values for each bar. A part has the same colour in every plot. */
static void plot_parts(FILE *out, const char *title, const char *const *names, size_t count,
		       const double *values)
{
	const char *parts[PARTS];

	for (int part = 0; part < PARTS; part++)
		parts[part] = part_name(part);
	plot_bars(out, &(struct bars){ title, UNIT_NS, names, count, parts, PARTS, values });
}

static void write_cell(FILE *out, const struct row *row)
{
	const char *action = row_text(row, SPREAD_ACTION), *largest = row_text(row, SPREAD_LARGEST);

	fputs("<li data-largest=\"", out);
	html_text(out, largest ? largest : "");
	fprintf(out, "\" data-figures=\"%" PRIu64, row_number(row, SPREAD_FROM));
	for (int column = SPREAD_COUNT; column < SPREAD_END; column++)
		fprintf(out, " %" PRIu64, row_number(row, column));
	fputs("\">", out);
	html_text(out, action ? action : "(other)");
	fputs("</li>\n", out);
}

/* Without scripts, the plots of the tail and the table itself stand in for it. */
static void plot_explorer(FILE *out, const struct report *report)
{
	const struct table *spread = report_table(report, SPREAD_TABLE);
	uint64_t count = 0, all = report->total ? row_number(report->total, COL_COUNT) : 0;

	if (!spread || !spread->rows.count)
		return;
	fputs("<ul hidden=\"hidden\" data-parts=\"", out);
	for (int part = 0; part < PARTS; part++)
		fprintf(out, "%s%s", part ? " " : "", part_name(part));
	fputs("\">\n", out);
	for (size_t i = 0; i < spread->rows.count; i++) {
		write_cell(out, spread->rows.items[i]);
		count += row_number(spread->rows.items[i], SPREAD_COUNT);
	}
	fputs("</ul>", out);
	html_script(out, explorer_script);
	if (count < all)
		html_element(out, "p class=\"note\"",
			     "The explorer has only %" PRIu64 " of the %" PRIu64 " actions.", count,
			     all);
}

static void plot_tail(FILE *out, const struct row *row)
{
	static const char *const names[] = { "median", "slowest 1%" };
	const char *action = row_text(row, COL_ACTION);
	char *title = xasprintf("%s: the tail against the median", action ? action : "(other)");
	char *words = tail_in_words(row);
	double values[2 * PARTS];

	for (int part = 0; part < PARTS; part++) {
		values[part] = part_mean_ns(row, part, COMPARED_MEDIAN);
		values[PARTS + part] = part_mean_ns(row, part, COMPARED_TAIL);
	}
	plot_parts(out, title, names, COUNT_OF(names), values);
	if (words)
		html_element(out, "p", "Compared with the median, %s.", words);
	free(words);
	free(title);
}

void account_plot(FILE *out, const struct report *report)
{
	static const char *const names[] = { "all" };
	double values[PARTS];

	for (int part = 0; part < PARTS; part++)
		values[part] = report->total ? (double)part_ns(report->total, part) : 0;
	plot_parts(out, "Wall time by part", names, 1, values);
	plot_explorer(out, report);
	for (size_t i = 0; i < report->rows->rows.count && i < MOST_PLOTTED; i++)
		if (row_number(report->rows->rows.items[i], COL_TAIL_COUNT))
			plot_tail(out, report->rows->rows.items[i]);
}
