/* What the plots share: a frame, scales and labels. Every x and width is out of PLOT_WIDTH. */
#pragma once

#include "base/units.h"
#include "html/plot.h"

#define PLOT_WIDTH 900.0
#define PLOT_LEFT 64.0
#define PLOT_RIGHT (PLOT_WIDTH - 30)
#define PLOT_TOP 12.0
#define AXIS_HEIGHT 24.0

void figure_begin(FILE *out, const char *title);

/* A picture that keeps its proportions, and scrolls on a narrow screen. */
void svg_begin(FILE *out, const char *title, double height);

/* One that stretches to any width, while its height and its letters keep their size. */
void svg_begin_fluid(FILE *out, const char *title, double height);
void svg_end(FILE *out);

/* `anchor` is start, middle or end. */
void svg_label(FILE *out, double x, double y, const char *anchor, const char *text);
void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2);

/* A mark on the x axis. A narrow screen leaves out the label of a minor one. */
void svg_tick(FILE *out, double x, double bottom, const char *label, bool is_minor);

struct box {
	double x, y, width, height;
};

/* A rectangle, with the text that a pointer brings up. */
void svg_box(FILE *out, const char *class, struct box box, const char *format, ...) PRINTF_LIKE(4);

struct word show_value(double value, enum unit unit);

/* Draws level lines from 0 up, and returns the value at the top, which is at least `most`. */
double svg_levels(FILE *out, double most, enum unit unit, double top, double bottom);

/* Bins of equal width on a logarithmic scale, over the buckets that are in use. */
struct log_scale {
	int steps; /* per power of two */
	int first;
	int count;
};

#define MOST_BINS 128

struct bin {
	uint64_t count;
	uint64_t low, high;
};

/* The distribution must not be empty. */
struct log_scale log_scale_of(const struct hist *hist, int most_bins);

/* From 0 at the start of the first bin to 1 at the end of the last. */
double log_scale_share(const struct log_scale *scale, double value);

/* Returns the largest count. */
uint64_t log_scale_fill(const struct log_scale *scale, const struct hist *hist,
			struct bin bins[MOST_BINS]);

/* The next round value on the scale after `value`, or 0 past the end. Start with 0. */
double log_scale_next_tick(const struct log_scale *scale, enum unit unit, double value);
