/* Histograms and stacked bars. */
#include <inttypes.h>
#include <math.h>

#include "html/svg.h"

#define HISTOGRAM_TOP 42.0
#define HISTOGRAM_BOTTOM 180.0
#define COLOURS 12

static double x_of(const struct log_scale *scale, double value)
{
	return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * log_scale_share(scale, value);
}

/* Each label has a line of its own, since how far apart they lie depends on the screen. */
static void mark_percentiles(FILE *out, const struct log_scale *scale, const struct hist *hist,
			     enum unit unit)
{
	static const enum statistic marked[] = { STAT_MAX, STAT_P99, STAT_P50 };

	for (size_t i = 0; i < COUNT_OF(marked); i++) {
		double y = 12 * (double)i;
		uint64_t value = 0;
		char label[64];

		hist_statistic(hist, marked[i], &value);
		snprintf(label, sizeof(label), "%s %s", statistic_names[marked[i]],
			 show_value((double)value, unit).text);

		double x = x_of(scale, (double)value);

		svg_line(out, "mark", x, y + 2, x, HISTOGRAM_BOTTOM);
		if (x < PLOT_WIDTH / 4)
			svg_label(out, x + 6, y + 11, "start", label);
		else
			svg_label(out, x - 6, y + 11, "end", label);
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
	bool is_minor = true;

	svg_begin_fluid(out, title, HISTOGRAM_BOTTOM + AXIS_HEIGHT);

	double top = svg_levels(out, tallest, UNIT_COUNT, HISTOGRAM_TOP, HISTOGRAM_BOTTOM);

	for (double tick = 0; (tick = log_scale_next_tick(&scale, unit, tick)) > 0;) {
		is_minor = !is_minor;
		svg_tick(out, x_of(&scale, tick), HISTOGRAM_BOTTOM, show_value(tick, unit).text,
			 is_minor);
	}
	for (int i = 0; i < scale.count; i++) {
		/* One event in the tail may be the whole incident, so it always shows. */
		double height =
			fmax((HISTOGRAM_BOTTOM - HISTOGRAM_TOP) * (double)bins[i].count / top, 2);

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

static void draw_legend(FILE *out, const struct bars *bars)
{
	fputs("<p class=\"legend\">", out);
	for (size_t part = 0; part < bars->part_count; part++) {
		double sum = 0;

		for (size_t bar = 0; bar < bars->count; bar++)
			sum += part_of(bars, bar, part);
		if (sum <= 0)
			continue;
		fprintf(out, "<span><i class=\"c%zu\"></i>", part % COLOURS);
		html_text(out, bars->parts[part]);
		fputs("</span> ", out);
	}
	fputs("</p>", out);
}

static void draw_bar(FILE *out, const struct bars *bars, size_t bar, double longest)
{
	html_element(out, "span", "%s", bars->names[bar]);
	fputs("<div>", out);
	for (size_t part = 0; part < bars->part_count; part++) {
		double value = part_of(bars, bar, part);

		if (value <= 0)
			continue;
		fprintf(out, "<i class=\"c%zu\" style=\"width:%.2f%%\" title=\"", part % COLOURS,
			100 * value / longest);
		html_text(out, bars->parts[part]);
		fprintf(out, ": %s\"></i>", show_value(value, bars->unit).text);
	}
	html_element(out, "small", "%s", show_value(bar_length(bars, bar), bars->unit).text);
	fputs("</div>\n", out);
}

/* These are no SVG, so that long names can wrap. */
void plot_bars(FILE *out, const struct bars *bars)
{
	double longest = 0;

	for (size_t bar = 0; bar < bars->count; bar++)
		longest = fmax(longest, bar_length(bars, bar));
	if (longest <= 0)
		return;
	figure_begin(out, bars->title);
	fputs("<div class=\"bars\">", out);
	for (size_t bar = 0; bar < bars->count; bar++)
		draw_bar(out, bars, bar, longest);
	fputs("</div>", out);
	if (bars->part_count > 1)
		draw_legend(out, bars);
	fputs("</figure>\n", out);
}
