#include "html/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/abi/grid.h"

#define FEWEST_POWERS 4
#define MOST_LEVELS 4

static double percent(double x)
{
	return 100 * x / PLOT_WIDTH;
}

void figure_begin(FILE *out, const char *title)
{
	int length = (int)strcspn(title, "\n");

	fputs("<figure><figcaption>", out);
	html_element(out, "span", "%.*s", length, title);
	if (title[length])
		html_element(out, "small", " %s", title + length + 1);
	fputs("</figcaption>", out);
}

void svg_begin(FILE *out, const char *title, double height)
{
	figure_begin(out, title);
	fprintf(out, "<svg viewBox=\"0 0 %.0f %.0f\">\n", PLOT_WIDTH, height);
}

void svg_begin_fluid(FILE *out, const char *title, double height)
{
	figure_begin(out, title);
	fprintf(out, "<svg class=\"fluid\" width=\"100%%\" height=\"%.0f\">\n", height);
}

void svg_end(FILE *out)
{
	fputs("</svg></figure>\n", out);
}

void svg_label(FILE *out, double x, double y, const char *anchor, const char *text)
{
	fprintf(out, "<text x=\"%.2f%%\" y=\"%.1f\" text-anchor=\"%s\">", percent(x), y, anchor);
	html_text(out, text);
	fputs("</text>\n", out);
}

void svg_line(FILE *out, const char *class, double x1, double y1, double x2, double y2)
{
	fprintf(out, "<line class=\"%s\" x1=\"%.2f%%\" y1=\"%.1f\" x2=\"%.2f%%\" y2=\"%.1f\"/>\n",
		class, percent(x1), y1, percent(x2), y2);
}

void svg_tick(FILE *out, double x, double bottom, const char *label, bool is_minor)
{
	svg_line(out, "tick", x, bottom, x, bottom + 4);
	fputs(is_minor ? "<g class=\"minor\">" : "<g>", out);
	svg_label(out, x, bottom + 17, x > PLOT_RIGHT - 40 ? "end" : "middle", label);
	fputs("</g>", out);
}

void svg_box(FILE *out, const char *class, struct box box, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *tip = xvasprintf(format, arguments);
	va_end(arguments);

	fprintf(out, "<rect class=\"%s\" x=\"%.2f%%\" y=\"%.1f\" width=\"%.2f%%\" height=\"%.1f\">",
		class, percent(box.x), box.y, percent(box.width), box.height);
	html_element(out, "title", "%s", tip);
	fputs("</rect>\n", out);
	free(tip);
}

struct word show_value(double value, enum unit unit)
{
	static const char *const powers[] = { "", "k", "M", "G", "T", "P", "E" };
	uint64_t whole = value > 0 && value < 0x1p64 ? (uint64_t)round(value) : 0;
	struct word word;
	size_t power = 0;

	if (unit == UNIT_NS)
		return show_round_ns(whole);
	if (unit == UNIT_BYTES)
		return show_bytes(whole);
	for (; unit != UNIT_PERCENT && value >= 999.5 && power + 1 < COUNT_OF(powers); power++)
		value /= 1000;
	snprintf(word.text, sizeof(word.text), "%.32s%s", show_real(value).text,
		 unit == UNIT_PERCENT ? "%" : powers[power]);
	return word;
}

static double round_step(double least, enum unit unit)
{
	double power = pow(10, floor(log10(least)));

	if (unit == UNIT_BYTES)
		return exp2(ceil(log2(least)));
	return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

double svg_levels(FILE *out, double most, enum unit unit, double top, double bottom)
{
	double least_step = unit_is_real(unit) ? 0.01 : 1;
	double step = round_step(fmax(most / MOST_LEVELS, least_step), unit);
	int levels = (int)fmin(fmax(ceil(most / step), 1), MOST_LEVELS + 1);

	for (int i = 0; i <= levels; i++) {
		double y = bottom - (bottom - top) * i / levels;

		svg_line(out, "grid", PLOT_LEFT, y, PLOT_RIGHT, y);
		svg_label(out, PLOT_LEFT - 6, y + 4, "end", show_value(step * i, unit).text);
	}
	return step * levels;
}

/* Zero gets the place of a half. */
static double power_of(double value)
{
	return log2(fmax(value, 0.5));
}

static int bin_of(int steps, uint32_t index)
{
	/* Just above its start, so that a bucket goes to the bin that holds most of it. */
	return (int)floor(power_of((double)grid_low(index) * 1.02) * steps);
}

struct log_scale log_scale_of(const struct hist *hist, int most_bins)
{
	int low = bin_of(1, hist->buckets.items[0].index);
	int powers = bin_of(1, hist->buckets.items[hist->buckets.count - 1].index) + 1 - low;
	int steps = 4;

	if (powers < FEWEST_POWERS) {
		low -= low > 0;
		powers = FEWEST_POWERS;
	}
	while (steps > 1 && powers * steps > most_bins)
		steps /= 2;
	return (struct log_scale){ steps, low * steps, powers * steps };
}

double log_scale_share(const struct log_scale *scale, double value)
{
	return fmin(fmax((power_of(value) * scale->steps - scale->first) / scale->count, 0), 1);
}

uint64_t log_scale_fill(const struct log_scale *scale, const struct hist *hist,
			struct bin bins[MOST_BINS])
{
	uint64_t tallest = 0;

	memset(bins, 0, MOST_BINS * sizeof(*bins));
	for (size_t i = 0; hist && i < hist->buckets.count; i++) {
		uint32_t index = hist->buckets.items[i].index;
		struct bin *bin = &bins[bin_of(scale->steps, index) - scale->first];

		bin->low = bin->count ? bin->low : grid_low(index);
		bin->high = index < GRID_LAST ? grid_low(index + 1) : hist->max;
		bin->count += hist->buckets.items[i].count;
		tallest = bin->count > tallest ? bin->count : tallest;
	}
	return tallest;
}

double log_scale_next_tick(const struct log_scale *scale, enum unit unit, double value)
{
	double start = exp2((double)scale->first / scale->steps);
	double end = exp2((double)(scale->first + scale->count) / scale->steps);
	int powers = scale->count / scale->steps;

	do {
		if (value < 1)
			value = 1;
		else if (unit == UNIT_BYTES)
			value *= powers > 20 ? 16 : powers > 10 ? 4 : 2;
		else
			value = powers > 10 ? value * 10 : round_step(value * 1.5, unit);
	} while (value < start);
	return value <= end ? value : 0;
}
