/* The shape of a report of any length, in fixed memory. It keeps peaks, never averages. */
#pragma once

#include "cmd/counters/bursts.h"

#define SPARKLINE_CELLS 256

struct sparkline {
	uint64_t start_ns;
	uint64_t cell_ns; /* doubles whenever the cells run out */
	float cells[SPARKLINE_CELLS];
};

void sparkline_start(struct sparkline *line, uint64_t start_ns);
void sparkline_add(struct sparkline *line, struct sample sample);

/* Draws from zero to `top`. A NULL line is flat. The caller frees the result. */
char *sparkline_draw(const struct sparkline *line, uint64_t span_ns, double top, size_t width,
		     bool unicode);
