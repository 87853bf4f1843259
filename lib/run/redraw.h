/* Drawing each report over the last, on a terminal. */
#pragma once

#include "format/format.h"
#include "run/output.h"

bool redraw_is_possible(const struct output *output);

/* Replaces a report's text, which it frees, with a frame that fits the terminal. */
void redraw_frame(const struct output *output, const struct report *report, bool is_first,
		  char **bytes, size_t *size);
