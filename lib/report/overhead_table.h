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
	COST_END,
};

extern const struct shape overhead_shape;
