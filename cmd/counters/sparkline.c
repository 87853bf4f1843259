#include "cmd/counters/sparkline.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

void sparkline_start(struct sparkline *line, uint64_t start_ns)
{
	*line = (struct sparkline){ .start_ns = start_ns, .cell_ns = NS_PER_MS };
}

static void halve(struct sparkline *line)
{
	for (size_t i = 0; i < SPARKLINE_CELLS; i++)
		line->cells[i] = 2 * i < SPARKLINE_CELLS
					 ? fmaxf(line->cells[2 * i], line->cells[2 * i + 1])
					 : 0;
	line->cell_ns *= 2;
}

void sparkline_add(struct sparkline *line, struct sample sample)
{
	uint64_t end = sample.start_ns + sample.length_ns;

	if (end <= line->start_ns)
		return;

	uint64_t from = sample.start_ns > line->start_ns ? sample.start_ns - line->start_ns : 0;
	uint64_t to = end - line->start_ns - 1;

	while (to / line->cell_ns >= SPARKLINE_CELLS)
		halve(line);
	for (uint64_t i = from / line->cell_ns; i <= to / line->cell_ns; i++)
		line->cells[i] = fmaxf(line->cells[i], (float)sample.value);
}

static double peak_of(const struct sparkline *line, uint64_t from_ns, uint64_t to_ns)
{
	double peak = 0;

	for (uint64_t i = from_ns / line->cell_ns; i < SPARKLINE_CELLS && i * line->cell_ns < to_ns;
	     i++)
		peak = fmax(peak, line->cells[i]);
	return peak;
}

char *sparkline_draw(const struct sparkline *line, uint64_t span_ns, double top, size_t width,
		     bool unicode)
{
	static const char *const bars[2][8] = {
		{ "_", ".", ":", "-", "=", "+", "*", "#" },
		{ "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
	};
	const size_t highest = COUNT_OF(bars[0]) - 1;
	uint64_t step = span_ns / width;
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 0; i < width; i++) {
		double share = line && top > 0 ? peak_of(line, i * step, (i + 1) * step) / top : 0;

		fputs(bars[unicode][lround(fmin(share, 1) * (double)highest)], out);
	}
	memory_stream_close(out);
	return text;
}
