/* Plots over wall-clock time: heat maps, time lines and lanes. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "html/svg.h"

#define HEAT_BOTTOM 210.0
#define HEAT_ROWS 48
#define SHADES 6
#define LINE_BOTTOM 90.0
#define LANE_PITCH 36.0
#define LONGEST_LABEL 48
#define MOST_TIME_TICKS 8
#define NS_PER_DAY (NS_PER_S * 86400)

struct span {
	uint64_t start_ns;
	uint64_t length_ns;
};

static struct span span_of(const struct moment *moments, size_t count)
{
	uint64_t start = UINT64_MAX, end = 0;

	for (size_t i = 0; i < count; i++) {
		start = moments[i].start_ns < start ? moments[i].start_ns : start;
		end = moments[i].end_ns > end ? moments[i].end_ns : end;
	}
	return (struct span){ start, end > start ? end - start : 1 };
}

static double x_at(struct span span, uint64_t time_ns)
{
	return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * (double)(time_ns - span.start_ns) /
				   (double)span.length_ns;
}

/* Hosts do not start together, so a moment may reach into the next; they meet halfway. */
static struct box column_of(struct span span, const struct moment *moments, size_t count, size_t at)
{
	double left = x_at(span, moments[at].start_ns), right = x_at(span, moments[at].end_ns);

	if (at && moments[at - 1].end_ns > moments[at].start_ns)
		left = (left + x_at(span, moments[at - 1].end_ns)) / 2;
	if (at + 1 < count && moments[at + 1].start_ns < moments[at].end_ns)
		right = (right + x_at(span, moments[at + 1].start_ns)) / 2;
	return (struct box){ .x = left, .width = fmax(right - left, 1.5) };
}

static struct word show_moment(struct span span, uint64_t time_ns)
{
	time_t seconds = (time_t)(time_ns / NS_PER_S);
	struct word word;
	struct tm parts;

	if (span.length_ns < NS_PER_DAY)
		return show_time_of_day(
			time_ns,
			span.length_ns < MOST_TIME_TICKS * NS_PER_S && time_ns % NS_PER_S ? 3 : 0);
	strftime(word.text, sizeof(word.text), "%m-%d %H:%M", localtime_r(&seconds, &parts));
	return word;
}

static void draw_time_axis(FILE *out, struct span span, double bottom)
{
	static const uint64_t steps_ms[] = { 1,        5,        10,      50,     100,     200,
					     500,      1000,     2000,    5000,   10000,   30000,
					     60000,    120000,   300000,  600000, 1800000, 3600000,
					     10800000, 21600000, 86400000 };
	uint64_t step = 0;

	for (size_t i = 0; step * MOST_TIME_TICKS < span.length_ns; i++)
		step = i < COUNT_OF(steps_ms) ? steps_ms[i] * NS_PER_MS : step * 2;
	for (uint64_t at = (span.start_ns + step - 1) / step * step;
	     at - span.start_ns <= span.length_ns; at += step)
		svg_tick(out, x_at(span, at), bottom, show_moment(span, at).text, at / step % 2);
}

/* The part of the period that lies within the span. False if there is none. */
static bool box_of(struct span span, struct period period, struct box *box)
{
	uint64_t end_ns = span.start_ns + span.length_ns;

	if (period.end_ns < span.start_ns || period.start_ns > end_ns)
		return false;
	box->x = x_at(span, period.start_ns > span.start_ns ? period.start_ns : span.start_ns);
	box->width = fmax(x_at(span, period.end_ns < end_ns ? period.end_ns : end_ns) - box->x, 3);
	return true;
}

static void draw_marks(FILE *out, struct span span, const struct periods *marks, double bottom)
{
	struct box box;

	for (size_t i = 0; marks && i < marks->count; i++)
		if (box_of(span, marks->items[i], &box))
			svg_line(out, "seen", box.x, bottom + 3, box.x + box.width, bottom + 3);
}

/* By the logarithm, or the few slow events would vanish beside the many quick ones. */
static struct word shade_of(double count, double most)
{
	struct word class;

	snprintf(class.text, sizeof(class.text), "h%d",
		 most > 1 ? (int)lround((SHADES - 1) * log(count) / log(most)) : SHADES - 1);
	return class;
}

static void draw_shades(FILE *out, double most)
{
	fputs("<p class=\"legend\">Events in a cell: ", out);
	for (int i = 0; i < SHADES; i++) {
		double count = round(pow(most, (double)i / (SHADES - 1)));

		if (!i || count > round(pow(most, (double)(i - 1) / (SHADES - 1))))
			fprintf(out, "<span><i class=\"%s\"></i>%s</span> ",
				shade_of(count, most).text, show_value(count, UNIT_COUNT).text);
	}
	fputs("</p>", out);
}

/* Ends the figure. */
static void draw_cells(FILE *out, const struct time_plot *plot, const struct log_scale *scale,
		       enum unit unit)
{
	const struct moment *moments = plot->moments;
	size_t count = plot->count;
	double most = 0, height = (HEAT_BOTTOM - PLOT_TOP) / scale->count;
	struct span span = span_of(moments, count);
	struct bin bins[MOST_BINS];

	for (size_t i = 0; i < count; i++)
		most = fmax(most, (double)log_scale_fill(scale, moments[i].hist, bins));
	for (size_t i = 0; i < count; i++) {
		struct box cell = column_of(span, moments, count, i);

		log_scale_fill(scale, moments[i].hist, bins);
		cell.height = height;
		for (int row = 0; row < scale->count; row++) {
			cell.y = HEAT_BOTTOM - (row + 1) * height;
			if (bins[row].count)
				svg_box(out, shade_of((double)bins[row].count, most).text, cell,
					"%s, %s to %s: %" PRIu64,
					show_moment(span, moments[i].start_ns).text,
					show_value((double)bins[row].low, unit).text,
					show_value((double)bins[row].high, unit).text,
					bins[row].count);
		}
	}
	draw_marks(out, span, plot->marks, HEAT_BOTTOM);
	draw_time_axis(out, span, HEAT_BOTTOM);
	fputs("</svg>", out);
	draw_shades(out, most);
	fputs("</figure>\n", out);
}

void plot_heat_map(FILE *out, const char *title, const struct time_plot *plot, enum unit unit)
{
	struct hist all = { 0 };

	for (size_t i = 0; i < plot->count; i++)
		if (plot->moments[i].hist)
			hist_merge(&all, plot->moments[i].hist);
	if (all.buckets.count) {
		struct log_scale scale = log_scale_of(&all, HEAT_ROWS);

		svg_begin_fluid(out, title, HEAT_BOTTOM + AXIS_HEIGHT);
		svg_line(out, "grid", PLOT_LEFT, HEAT_BOTTOM, PLOT_RIGHT, HEAT_BOTTOM);
		for (double tick = 0; (tick = log_scale_next_tick(&scale, unit, tick)) > 0;) {
			double y = HEAT_BOTTOM -
				   (HEAT_BOTTOM - PLOT_TOP) * log_scale_share(&scale, tick);

			svg_line(out, "grid", PLOT_LEFT, y, PLOT_RIGHT, y);
			svg_label(out, PLOT_LEFT - 6, y + 4, "end", show_value(tick, unit).text);
		}
		draw_cells(out, plot, &scale, unit);
	}
	hist_free(&all);
}

static struct box raised(struct box column, double value, double top)
{
	column.height = (LINE_BOTTOM - PLOT_TOP) * fmax(value, 0) / top;
	column.y = LINE_BOTTOM - column.height;
	return column;
}

void plot_time_line(FILE *out, const char *title, const struct time_plot *plot, enum unit unit)
{
	const struct moment *moments = plot->moments;
	size_t count = plot->count;
	struct span span = span_of(moments, count);
	double most = 0;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, fmax(moments[i].value, moments[i].peak));
	if (most <= 0)
		return;
	svg_begin_fluid(out, title, LINE_BOTTOM + AXIS_HEIGHT);

	double top = svg_levels(out, most, unit, PLOT_TOP, LINE_BOTTOM);

	for (size_t i = 0; i < count; i++) {
		const struct moment *moment = &moments[i];
		struct box column = column_of(span, moments, count, i);
		struct word time = show_moment(span, moment->start_ns);

		if (!isnan(moment->peak))
			svg_box(out, "peak", raised(column, moment->peak, top), "%s: peak %s",
				time.text, show_value(moment->peak, unit).text);
		if (!isnan(moment->value))
			svg_box(out, "c0", raised(column, moment->value, top), "%s: %s", time.text,
				show_value(moment->value, unit).text);
	}
	draw_marks(out, span, plot->marks, LINE_BOTTOM);
	draw_time_axis(out, span, LINE_BOTTOM);
	svg_end(out);
}

static void draw_periods(FILE *out, struct span span, const struct periods *periods,
			 const char *class, double y)
{
	struct box box = { .y = y, .height = 14 };

	for (size_t i = 0; i < periods->count; i++)
		if (box_of(span, periods->items[i], &box))
			svg_box(out, class, box, "%s until %s",
				show_moment(span, periods->items[i].start_ns).text,
				show_moment(span, periods->items[i].end_ns).text);
}

void plot_lanes(FILE *out, const char *title, const struct lane *lanes, size_t count,
		const struct periods *measured)
{
	if (!count || !measured->count)
		return;

	struct moment whole = { .start_ns = measured->items[0].start_ns,
				.end_ns = measured->items[measured->count - 1].end_ns };
	struct span span = span_of(&whole, 1);

	svg_begin_fluid(out, title, LANE_PITCH * (double)count + AXIS_HEIGHT);
	for (size_t i = 0; i < count; i++) {
		char *label = text_shorten(lanes[i].label, LONGEST_LABEL);
		double y = LANE_PITCH * (double)i;

		fprintf(out, "<a href=\"#%s\">", lanes[i].anchor);
		svg_label(out, PLOT_LEFT, y + 16, "start", label);
		fputs("</a>", out);
		draw_periods(out, span, measured, "measured", y + 21);
		draw_periods(out, span, &lanes[i].periods, lanes[i].is_minor ? "c1" : "c3", y + 21);
		free(label);
	}
	draw_time_axis(out, span, LANE_PITCH * (double)count);
	svg_end(out);
}
