/*
 * The parts of an HTML page, for a command's `style.plot` too. All text is escaped here. What
 * follows a newline in the title of a plot explains it, in small type.
 */
#pragma once

#include <stdio.h>

#include "base/period.h"
#include "report/table.h"

void html_text(FILE *out, const char *text);

/* Writes <tag>text</tag>. The tag may have attributes. */
void html_element(FILE *out, const char *tag, const char *format, ...) PRINTF_LIKE(3);

/*
 * Runs once the page is read up to here; document.currentScript finds the place. The source must be
 * a constant, which reads names from the page and never holds them. The plot must be readable
 * without it.
 */
void html_script(FILE *out, const char *source);

/* The name of a column without the suffix of its unit, as words. */
struct word column_words(const struct column *column);

/* The row's single values that are not null, each under its name. Distributions are left out. */
void html_fields(FILE *out, const struct row *row);

/* The columns that text shows, never shortened, and then each row's stack or main detail. */
void html_table(FILE *out, const char *title, const struct table *table);

void plot_histogram(FILE *out, const char *title, const struct hist *hist, enum unit unit);

/* The same on a scale that covers `range`, which includes `hist`, for plots to be compared. */
void plot_histogram_within(FILE *out, const char *title, const struct hist *hist, enum unit unit,
			   const struct hist *range);

/* Horizontal bars on one scale, each cut into the same parts, with a legend. */
struct bars {
	const char *title;
	enum unit unit;
	const char *const *names; /* of the bars */
	size_t count;
	const char *const *parts;
	size_t part_count;
	const double *values; /* bar by bar: count * part_count */
};

void plot_bars(FILE *out, const struct bars *bars);

/* A stretch of wall-clock time. Those of one plot are in order. */
struct moment {
	uint64_t start_ns;
	uint64_t end_ns;
	const struct hist *hist; /* for a heat map; may be NULL */
	double value, peak;      /* for a time line; NAN where there is none */
};

struct time_plot {
	const struct moment *moments;
	size_t count;
	const struct periods *marks; /* underlined on the axis as times with a finding */
};

void plot_heat_map(FILE *out, const char *title, const struct time_plot *plot, enum unit unit);
void plot_time_line(FILE *out, const char *title, const struct time_plot *plot, enum unit unit);

/* One line of a chart that shows when things happened. */
struct lane {
	char *label;
	char *anchor; /* the id of the element that the label links to */
	struct periods periods;
	bool is_minor;
};

void plot_lanes(FILE *out, const char *title, const struct lane *lanes, size_t count,
		const struct periods *measured);
