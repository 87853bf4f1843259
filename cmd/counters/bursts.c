#include "cmd/counters/bursts.h"

#include <math.h>

/* A sample at the edge is partly burst: this much of it, were the burst flat. */
static uint64_t part_inside(const struct bursts *bursts, struct sample sample)
{
	double share = (sample.value - bursts->usual) / (bursts->peak - bursts->usual);

	return (uint64_t)((double)sample.length_ns * fmin(fmax(share, 0), 1));
}

static void keep(struct bursts *bursts, struct burst burst)
{
	struct burst *lowest = bursts->kept;

	bursts->count++;
	if (bursts->kept_count < MOST_BURSTS) {
		bursts->kept[bursts->kept_count++] = burst;
		return;
	}
	for (size_t i = 1; i < MOST_BURSTS; i++)
		if (bursts->kept[i].peak < lowest->peak)
			lowest = &bursts->kept[i];
	if (burst.peak > lowest->peak)
		*lowest = burst;
}

static void end_burst(struct bursts *bursts, struct sample after)
{
	struct sample first = bursts->first, last = bursts->last;
	uint64_t start = first.start_ns + first.length_ns - part_inside(bursts, first) -
			 part_inside(bursts, bursts->before);
	uint64_t end = last.start_ns + part_inside(bursts, last) + part_inside(bursts, after);

	keep(bursts, (struct burst){ start, end - start, bursts->peak, bursts->usual });
	bursts->is_open = false;
}

void bursts_break(struct bursts *bursts)
{
	if (bursts->is_open)
		end_burst(bursts, (struct sample){ 0 });
	bursts->last = (struct sample){ 0 };
}

void bursts_add(struct bursts *bursts, struct sample sample, double usual, double threshold)
{
	if (sample.start_ns != bursts->last.start_ns + bursts->last.length_ns)
		bursts_break(bursts);
	if (bursts->is_open && sample.value <= bursts->threshold) {
		end_burst(bursts, sample);
	} else if (bursts->is_open && usual > bursts->threshold) {
		/* What lasts until it is the usual level was a step, and must not hide bursts on
		 * top. */
		bursts->is_open = false;
	}
	if (bursts->is_open) {
		bursts->peak = fmax(bursts->peak, sample.value);
	} else if (sample.value > threshold) {
		bursts->is_open = true;
		bursts->before = bursts->last;
		bursts->first = sample;
		bursts->peak = sample.value;
		bursts->usual = usual;
		bursts->threshold = threshold;
	}
	bursts->last = sample;
}
