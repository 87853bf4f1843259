/* Plots over wall-clock time: heat maps and time lines. */
#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/clock.h"
#include "html/svg.h"

#define HEAT_BOTTOM 230.0
#define HEAT_ROWS 48
#define SHADES 6
#define LINE_BOTTOM 110.0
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
	     at - span.start_ns <= span.length_ns; at += step) {
		double x = x_at(span, at);

		svg_line(out, "tick", x, bottom, x, bottom + 4);
		svg_label(out, x, bottom + 17, x > PLOT_RIGHT - 15 ? "end" : "middle",
			  show_moment(span, at).text);
	}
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
	double left = PLOT_RIGHT - 40 - SHADES * 16;

	svg_label(out, left - 6, 14, "end", "events: 1");
	for (int i = 0; i < SHADES; i++) {
		double count = pow(most, (double)i / (SHADES - 1));

		svg_box(out, shade_of(count, most).text, (struct box){ left + i * 16, 4, 16, 12 },
			"about %.0f", count);
	}
	svg_label(out, left + SHADES * 16 + 6, 14, "start", show_value(most, UNIT_COUNT).text);
}

static void draw_cells(FILE *out, const struct moment *moments, size_t count,
		       const struct log_scale *scale, enum unit unit)
{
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
	draw_shades(out, most);
	draw_time_axis(out, span, HEAT_BOTTOM);
}

void plot_heat_map(FILE *out, const char *title, const struct moment *moments, size_t count,
		   enum unit unit)
{
	struct hist all = { 0 };

	for (size_t i = 0; i < count; i++)
		if (moments[i].hist)
			hist_merge(&all, moments[i].hist);
	if (all.buckets.count) {
		struct log_scale scale = log_scale_of(&all, HEAT_ROWS);

		svg_begin(out, title, HEAT_BOTTOM + AXIS_HEIGHT);
		svg_line(out, "grid", PLOT_LEFT, HEAT_BOTTOM, PLOT_RIGHT, HEAT_BOTTOM);
		for (double tick = 0; (tick = log_scale_next_tick(&scale, unit, tick)) > 0;) {
			double y = HEAT_BOTTOM -
				   (HEAT_BOTTOM - PLOT_TOP) * log_scale_share(&scale, tick);

			svg_line(out, "grid", PLOT_LEFT, y, PLOT_RIGHT, y);
			svg_label(out, PLOT_LEFT - 6, y + 4, "end", show_value(tick, unit).text);
		}
		draw_cells(out, moments, count, &scale, unit);
		svg_end(out);
	}
	hist_free(&all);
}

static struct box raised(struct box column, double value, double top)
{
	column.height = (LINE_BOTTOM - PLOT_TOP) * fmax(value, 0) / top;
	column.y = LINE_BOTTOM - column.height;
	return column;
}

void plot_time_line(FILE *out, const char *title, const struct moment *moments, size_t count,
		    enum unit unit)
{
	struct span span = span_of(moments, count);
	double most = 0;

	for (size_t i = 0; i < count; i++)
		most = fmax(most, fmax(moments[i].value, moments[i].peak));
	if (most <= 0)
		return;
	svg_begin(out, title, LINE_BOTTOM + AXIS_HEIGHT);

	double top = svg_levels(out, most, unit, LINE_BOTTOM);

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
	draw_time_axis(out, span, LINE_BOTTOM);
	svg_end(out);
}
