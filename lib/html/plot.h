/* The parts of an HTML page, for a command's `style.plot` too. All text is escaped here. */
#pragma once

#include <stdio.h>

#include "report/table.h"

void html_text(FILE *out, const char *text);

/* Writes <tag>text</tag>. The tag may have attributes. */
void html_element(FILE *out, const char *tag, const char *format, ...) PRINTF_LIKE(3);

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

void plot_heat_map(FILE *out, const char *title, const struct moment *moments, size_t count,
		   enum unit unit);
void plot_time_line(FILE *out, const char *title, const struct moment *moments, size_t count,
		    enum unit unit);
