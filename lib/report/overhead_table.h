/* The table that --overhead adds to the report of any command. */
#pragma once

#include "report/column.h"

enum {
	COST_PROGRAM,
	COST_HOOK,
	COST_RUNS,
	COST_MEAN,
	COST_CPU_NS,
	COST_CPU_PCT,
	COST_RUN_NS,
	COST_END,
};

extern const struct shape overhead_shape;

/* Of a live run. COST_RUN_NS is left out unless it is measured. */
struct layout *overhead_layout(bool with_histogram);
