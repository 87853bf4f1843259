/* Histograms and stacked bars. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "html/svg.h"

#define HISTOGRAM_BOTTOM 170.0
#define LETTER_WIDTH 7.0
#define BAR_LEFT 190.0
#define BAR_RIGHT (PLOT_WIDTH - 70)
#define BAR_PITCH 28.0
#define LEGEND_PITCH 20.0
#define COLOURS 12

static double x_of(const struct log_scale *scale, double value)
{
	return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * log_scale_share(scale, value);
}

/* From the right, so that the tail keeps its label where two would collide. */
static void mark_percentiles(FILE *out, const struct log_scale *scale, const struct hist *hist,
			     enum unit unit)
{
	static const enum statistic marked[] = { STAT_MAX, STAT_P99, STAT_P50 };
	double taken = INFINITY;

	for (size_t i = 0; i < COUNT_OF(marked); i++) {
		uint64_t value = 0;

		hist_statistic(hist, marked[i], &value);

		char *label = xasprintf("%s %s", statistic_names[marked[i]],
					show_value((double)value, unit).text);
		double x = x_of(scale, (double)value),
		       width = LETTER_WIDTH * (double)text_width(label);

		if (x < taken) {
			svg_line(out, "mark", x, 4, x, HISTOGRAM_BOTTOM);
			svg_label(out, x - 4, 14, "end", label);
			taken = x - width - 8;
		}
		free(label);
	}
}

void plot_histogram_within(FILE *out, const char *title, const struct hist *hist, enum unit unit,
			   const struct hist *range)
{
	struct bin bins[MOST_BINS];

	if (!hist->count)
		return;

	struct log_scale scale = log_scale_of(range, MOST_BINS);
	double tallest = (double)log_scale_fill(&scale, hist, bins);
	double width = (PLOT_RIGHT - PLOT_LEFT) / scale.count;

	svg_begin(out, title, HISTOGRAM_BOTTOM + AXIS_HEIGHT);

	double top = svg_levels(out, tallest, UNIT_COUNT, HISTOGRAM_BOTTOM);

	for (double tick = 0; (tick = log_scale_next_tick(&scale, unit, tick)) > 0;) {
		double x = x_of(&scale, tick);

		svg_line(out, "tick", x, HISTOGRAM_BOTTOM, x, HISTOGRAM_BOTTOM + 4);
		svg_label(out, x, HISTOGRAM_BOTTOM + 17, "middle", show_value(tick, unit).text);
	}
	for (int i = 0; i < scale.count; i++) {
		/* One event in the tail may be the whole incident, so it always shows. */
		double height =
			fmax((HISTOGRAM_BOTTOM - PLOT_TOP) * (double)bins[i].count / top, 2);

		if (bins[i].count)
			svg_box(out, "c0",
				(struct box){ PLOT_LEFT + i * width, HISTOGRAM_BOTTOM - height,
					      width - 1, height },
				"%s to %s: %" PRIu64, show_value((double)bins[i].low, unit).text,
				show_value((double)bins[i].high, unit).text, bins[i].count);
	}
	mark_percentiles(out, &scale, hist, unit);
	svg_end(out);
}

void plot_histogram(FILE *out, const char *title, const struct hist *hist, enum unit unit)
{
	plot_histogram_within(out, title, hist, unit, hist);
}

static double part_of(const struct bars *bars, size_t bar, size_t part)
{
	return fmax(bars->values[bar * bars->part_count + part], 0);
}

static double bar_length(const struct bars *bars, size_t bar)
{
	double length = 0;

	for (size_t part = 0; part < bars->part_count; part++)
		length += part_of(bars, bar, part);
	return length;
}

static struct word colour_of(size_t part)
{
	struct word class;

	snprintf(class.text, sizeof(class.text), "c%zu", part % COLOURS);
	return class;
}

/* Returns its height. Without `out`, it only measures. */
static double draw_legend(FILE *out, const struct bars *bars, double top)
{
	double x = BAR_LEFT, y = top;

	for (size_t part = 0; part < bars->part_count; part++) {
		double width = 30 + LETTER_WIDTH * (double)text_width(bars->parts[part]), sum = 0;

		for (size_t bar = 0; bar < bars->count; bar++)
			sum += part_of(bars, bar, part);
		if (sum <= 0 || bars->part_count == 1)
			continue;
		if (x > BAR_LEFT && x + width > PLOT_WIDTH) {
			x = BAR_LEFT;
			y += LEGEND_PITCH;
		}
		if (out) {
			svg_box(out, colour_of(part).text, (struct box){ x, y + 4, 12, 12 }, "%s",
				bars->parts[part]);
			svg_label(out, x + 16, y + 14, "start", bars->parts[part]);
		}
		x += width;
	}
	return y - top + (x > BAR_LEFT ? LEGEND_PITCH : 0);
}

static void draw_bar(FILE *out, const struct bars *bars, size_t bar, double longest)
{
	char *name = text_shorten(bars->names[bar], (size_t)(BAR_LEFT / LETTER_WIDTH) - 1);
	double x = BAR_LEFT, y = BAR_PITCH * (double)bar + 4;

	svg_label(out, BAR_LEFT - 8, y + 14, "end", name);
	for (size_t part = 0; part < bars->part_count; part++) {
		double value = part_of(bars, bar, part);

		if (value <= 0)
			continue;

		double width = (BAR_RIGHT - BAR_LEFT) * value / longest;

		svg_box(out, colour_of(part).text, (struct box){ x, y, width, 20 }, "%s, %s: %s",
			bars->names[bar], bars->parts[part], show_value(value, bars->unit).text);
		x += width;
	}
	svg_label(out, x + 6, y + 14, "start", show_value(bar_length(bars, bar), bars->unit).text);
	free(name);
}

void plot_bars(FILE *out, const struct bars *bars)
{
	double longest = 0, bottom = BAR_PITCH * (double)bars->count + 4;

	for (size_t bar = 0; bar < bars->count; bar++)
		longest = fmax(longest, bar_length(bars, bar));
	if (longest <= 0)
		return;
	svg_begin(out, bars->title, bottom + draw_legend(NULL, bars, bottom));
	for (size_t bar = 0; bar < bars->count; bar++)
		draw_bar(out, bars, bar, longest);
	draw_legend(out, bars, bottom);
	svg_end(out);
}
