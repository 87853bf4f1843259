/* The tables of `biosize`. */
#pragma once

#include "probe/command.h"

enum {
	COL_DEVICE = COL_OWN,
	COL_OP,
	COL_COUNT,
	COL_SIZE,
	COL_LATENCY,
	COL_QUEUE,
	COL_ERRORS,
	COL_END,
};

extern const struct column biosize_columns[COL_END + 1];
