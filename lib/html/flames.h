/* Flame graphs within a page. Rows without stacks give nothing. */
#pragma once

#include "report/report.h"

/* For `style.plot`. */
void plot_flames(FILE *out, const struct report *report);
void plot_flames_of_change(FILE *out, const struct report *before, const struct report *after);
