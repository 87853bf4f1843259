/* From the kernel's counts by stack to the rows of one report. */
#pragma once

#include "format/folded.h"
#include "cmd/profile/gaps.h"

struct profile_rows {
	struct stacks *stacks;
	uint64_t period_ns; /* 0 with --off-cpu */
	bool keeps_folded;

	struct folded folded; /* of the last report, until the caller frees it */

	struct named_stack named; /* of the row being filled */
	struct table *callers;    /* what functions gain from those that they call */
	struct gaps gaps;
};

/* What a loader_plan's fill_key and fill_row do. */
void profile_rows_name(struct profile_rows *rows, uint64_t stack);
void profile_rows_fill(struct profile_rows *rows, struct row *row, const struct raw_row *from);

int profile_rows_read(struct profile_rows *rows, struct probe *probe, struct report *report,
		      struct error *error);
