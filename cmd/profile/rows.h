/* From the kernel's counts and the stacks to the rows of one report. */
#pragma once

#include "format/folded.h"
#include "loader/loader.h"
#include "symbols/stack_gaps.h"
#include "symbols/stack_modules.h"
#include "cmd/profile/samples.h"

struct profile_rows {
	struct call_stacks *stacks; /* NULL if no key needs them */
	uint64_t period_ns;         /* 0 with --off-cpu */
	bool keeps_folded;

	struct samples samples;
	struct folded folded; /* of the last report, until the caller frees it */

	/* These are of the report being read. */
	struct report *report;
	uint64_t stack; /* in the key of the kernel's row */
	struct named_stack named;
	struct table *callers; /* what functions gain from those that they call */
	uint64_t whole_weight;
	struct gaps gaps;
	struct stack_modules modules;
};

/* What a loader_plan's fill_row does, after its fill_key has set `stack`. */
void profile_rows_fill(struct profile_rows *rows, struct row *row, const struct raw_row *from);

int profile_rows_read(struct profile_rows *rows, struct probe *probe, struct report *report,
		      struct error *error);
