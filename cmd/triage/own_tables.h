/* The tables `failures` and `reclaim`, which are made of the rows of triage's own hooks. */
#pragma once

#include "report/report.h"

/* The rows of the hooks, which are never shown. */
enum {
	RAW_EVENT = COL_OWN,
	RAW_SYSCALL,
	RAW_ERRNO,
	RAW_PATH,
	RAW_MOUNT,
	RAW_COUNT,
	RAW_CALLS,
	RAW_NS,
	RAW_END,
};

extern const struct column raw_columns[RAW_END + 1];
extern const struct shape failures_shape, reclaim_shape;

void own_tables_fill(const struct table *raw, struct report *triage);
