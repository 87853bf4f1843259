/* The plots of a section that run over its intervals. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "saved/page.h"

#define MOST_TOTAL_LINES 12
#define MOST_ROW_LINES 24

struct series {
	FILE *out;
	const struct merge *merge;
	struct moment *moments; /* one for each slot */
	size_t count;
	const struct periods *marks;
	const char *per; /* what a value is of, if there are several hosts */
};

/* Without `like`, the total. */
static const struct row *row_at(const struct series *series, size_t at, const struct row *like)
{
	const struct table *rows = series->merge->timeline.slots.items[at].rows;

	return like ? table_find(rows, like) : rows->rows.count ? rows->rows.items[0] : NULL;
}

static void plot_heat(const struct series *series, int number)
{
	const struct column *column = &series->merge->total.layout->columns[number];
	char *title = xasprintf("Heat map of %s over time%s\n%s", column_words(column).text,
				series->merge->report.idle_rows ? ", idle waits included" : "",
				column->help);

	for (size_t i = 0; i < series->count; i++) {
		const struct row *row = row_at(series, i, NULL);

		series->moments[i].hist =
			row && row_has(row, number) ? row->values[number].hist : NULL;
	}
	plot_heat_map(series->out, title,
		      &(struct time_plot){ series->moments, series->count, series->marks },
		      column->unit);
	free(title);
}

/* Takes the title. Returns whether there was anything to draw. */
static bool plot_line(const struct series *series, char *title, const struct row *like, int number,
		      int peak, enum unit unit)
{
	bool has_moved = false;

	for (size_t i = 0; i < series->count; i++) {
		const struct row *row = row_at(series, i, like);
		uint64_t measured_ns = series->merge->timeline.slots.items[i].measured_ns;
		struct moment *moment = &series->moments[i];

		moment->value = row && row_has(row, number) ? row_real(row, number) : NAN;
		moment->peak = row && row_has(row, peak) ? row_real(row, peak) : NAN;
		if (row && row->layout->columns[number].role == ROLE_SUM)
			moment->value *= measured_ns ? (double)NS_PER_S / (double)measured_ns : NAN;
		has_moved |= moment->value > 0;
	}
	if (has_moved)
		plot_time_line(series->out, title,
			       &(struct time_plot){ series->moments, series->count, series->marks },
			       unit);
	free(title);
	return has_moved;
}

static void plot_total(const struct series *series, int drawn)
{
	const struct layout *layout = series->merge->total.layout;
	size_t lines = 0;

	if (drawn >= 0)
		plot_heat(series, drawn);
	for (int i = 0; i < layout->count; i++)
		if (i != drawn && layout->columns[i].role == ROLE_DIST &&
		    layout->columns[i].unit == UNIT_NS)
			plot_heat(series, i);
	for (int i = 0; i < layout->shown_count && lines < MOST_TOTAL_LINES; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];
		bool is_sum = column->role == ROLE_SUM;
		struct word name = column_words(column);

		/* A slot holds the level of one host, which is not that of the others. */
		if (column->flags & TEXT_ONLY || column->unit == UNIT_TEXT ||
		    !(is_sum || column->role == ROLE_GAUGE) ||
		    (*series->per && column_rule(column) == GAUGE_LATEST))
			continue;
		name.text[0] = (char)toupper(name.text[0]);
		lines +=
			plot_line(series,
				  xasprintf("%s%s%s, over time\n%s", name.text,
					    is_sum ? " per second" : "", series->per, column->help),
				  NULL, layout->shown[i], -1, column->unit);
	}
}

static int first_with_rule(const struct layout *layout, enum gauge_rule rule)
{
	for (int i = 0; i < layout->count; i++)
		if (layout->columns[i].rule == rule)
			return i;
	return -1;
}

/* Without a total, as in counters: the mean and the peak of each row that is of a whole machine. */
static void plot_machine_rows(const struct series *series)
{
	const struct table *rows = series->merge->report.rows;
	const struct layout *layout = rows->layout;
	int mean = first_with_rule(layout, GAUGE_MEAN), peak = first_with_rule(layout, GAUGE_MAX);
	int name = layout_find(layout, "name"), unit = layout_find(layout, "unit");
	struct strings drawn = { 0 };

	for (size_t i = 0; mean >= 0 && i < rows->rows.count && drawn.count < MOST_ROW_LINES; i++) {
		const struct row *row = rows->rows.items[i];

		if (!row_has(row, name) || !row_has(row, unit) ||
		    strings_have(&drawn, row_text(row, name)))
			continue;

		struct row *like = row_new(layout);
		enum unit shown = row_unit(row, mean);

		row_set_text(like, name, row_text(row, name));
		if (plot_line(series,
			      xasprintf("%s (%s) over time\nThe mean%s of each interval, and its "
					"highest sample in a lighter shade.",
					row_text(row, name), row_text(row, unit), series->per),
			      like, mean, peak, shown == UNIT_COUNT ? UNIT_REAL : shown))
			strings_add(&drawn, row_text(row, name));
		row_free(like);
	}
	strings_free(&drawn);
}

void page_plot_times(FILE *out, const struct merge *merge, int drawn, const struct periods *marks)
{
	struct series series = { out,   merge,
				 NULL,  merge->timeline.slots.count,
				 marks, hosts_count(&merge->hosts) > 1 ? " per host" : "" };

	if (series.count < 2)
		return;
	series.moments = xcalloc(series.count, sizeof(struct moment));
	for (size_t i = 0; i < series.count; i++) {
		series.moments[i].start_ns = merge->timeline.slots.items[i].start_ns;
		series.moments[i].end_ns = merge->timeline.slots.items[i].end_ns;
	}
	if (merge->report.total)
		plot_total(&series, drawn);
	else
		plot_machine_rows(&series);
	free(series.moments);
}
