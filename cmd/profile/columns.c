#include "cmd/profile/columns.h"

#include "bpf/profile/abi.h"

const struct column profile_columns[COL_END + 1] = {
	[COL_FUNCTION] = { KEY_COLUMN("function", "FUNCTION", UNIT_TEXT),
			   .by = BY_FUNCTION | BY_STACK,
			   .help = "The function; of a stack, the innermost. Without a symbol it "
				   "is [FILE+0xOFFSET], with the offset in the file at which the "
				   "function starts, or [FILE] if that is unknown." },
	[COL_MODULE] = { KEY_COLUMN("module", "MODULE", UNIT_TEXT), .by = BY_FUNCTION | BY_STACK,
			 .help = "The name of the function's file, which may be a Python source, "
				 "or [kernel], [vdso] or [jit]." },
	[COL_STACK] = { KEY_COLUMN("stack", NULL, UNIT_TEXT), .by = BY_STACK, .flags = IS_STACK,
			.help = "The functions from the root to the innermost, the user's and then "
				"the kernel's: a list, which prom joins with semicolons." },
	[COL_KERNEL_FRAMES] = { KEY_COLUMN("kernel_frames", NULL, UNIT_ID), .by = BY_STACK,
				.help = "How many frames at the end of the stack are the "
					"kernel's." },
	[COL_SAMPLES] = { SUM_COLUMN("samples", "SAMPLES", UNIT_COUNT),
			  .help = "Samples; of a function, those in its own code. Null with "
				  "--off-cpu." },
	[COL_SAMPLES_INCLUSIVE] = { SUM_COLUMN("samples_inclusive", NULL, UNIT_COUNT),
				    .by = BY_FUNCTION, .flags = BREAKS_TIES,
				    .help = "Samples with the function anywhere on the stack. Each "
					    "counts once, in a recursion and in the total too." },
	[COL_CPU_TIME] = { SUM_COLUMN("cpu_ns", "TIME", UNIT_NS), .flags = TEXT_DETAIL,
			   .help = "The CPU time that the samples stand for: one period each." },
	[COL_BLOCKED] = { SUM_COLUMN("blocked_ns", "BLOCKED", UNIT_NS), .flags = ONLY_IF_SET,
			  .help = "With --off-cpu: time from blocking to waking, as far as it lies "
				  "in the window." },
	[COL_BLOCKED_INCLUSIVE] = { SUM_COLUMN("blocked_inclusive_ns", NULL, UNIT_NS),
				    .by = BY_FUNCTION, .flags = ONLY_IF_SET | BREAKS_TIES,
				    .help = "The same, with the function anywhere on the stack." },
	[COL_WAITS] = { SUM_COLUMN("waits", "WAITS", UNIT_COUNT), .flags = ONLY_IF_SET,
			.help = "With --off-cpu: waits that ended. A hang has time, and none." },
	[COL_CPU_INCLUSIVE] = { SUM_COLUMN("cpu_inclusive_ns", NULL, UNIT_NS), .by = BY_FUNCTION,
				.flags = ONLY_IF_SET | NOT_IN_PROM,
				.help = "The CPU time that samples_inclusive stands for." },
	[COL_SELF_SHARE] = { GAUGE_COLUMN("self_pct", "SELF%", UNIT_PERCENT), .flags = TEXT_ONLY,
			     .help = "The row's share of all samples, or of all blocked time." },
	[COL_INCLUSIVE_SHARE] = { GAUGE_COLUMN("inclusive_pct", "INCL%", UNIT_PERCENT),
				  .by = BY_FUNCTION, .flags = TEXT_ONLY,
				  .help = "The same, with the functions that it calls." },
	[COL_STACK_MODULES] = { LABEL_COLUMN("stack_modules", NULL, UNIT_TEXT), .by = BY_STACK,
				.flags = ONLY_IF_SET | NOT_IN_PROM,
				.help = "The module of each frame, joined by semicolons. NAME*3 "
					"stands for three frames." },
	[COL_WHOLE_SAMPLES] = { SUM_COLUMN("whole_samples", NULL, UNIT_COUNT), .by = BY_TOTAL,
				.flags = ONLY_IF_SET,
				.help = "In the total: samples whose user stack reaches the start "
					"of its thread, or that are of the kernel alone." },
	[COL_WHOLE_BLOCKED] = { SUM_COLUMN("whole_blocked_ns", NULL, UNIT_NS), .by = BY_TOTAL,
				.flags = ONLY_IF_SET,
				.help = "The same for blocked time, with --off-cpu." },
	[COL_WHOLE_SHARE] = { GAUGE_COLUMN("whole_stacks_pct", "WHOLE STACKS", UNIT_PERCENT),
			      .rule = GAUGE_DERIVED, .by = BY_TOTAL, .flags = NOT_IN_PROM,
			      .help = "In the total: their share. The other stacks begin with "
				      "[truncated] or are [unknown]." },
};

void profile_set_whole_share(struct row *total)
{
	bool is_on_cpu = row_has(total, COL_SAMPLES);
	int whole = is_on_cpu ? COL_WHOLE_SAMPLES : COL_WHOLE_BLOCKED;
	uint64_t all = row_number(total, is_on_cpu ? COL_SAMPLES : COL_BLOCKED);

	if (all && row_has(total, whole))
		row_set_real(total, COL_WHOLE_SHARE, 100 * row_real(total, whole) / (double)all);
}

void profile_set_shares(const struct report *report)
{
	bool is_on_cpu = row_has(report->total, COL_SAMPLES);
	int self = is_on_cpu ? COL_SAMPLES : COL_BLOCKED;
	int inclusive = is_on_cpu ? COL_SAMPLES_INCLUSIVE : COL_BLOCKED_INCLUSIVE;

	/* Merged profiles of different rates are weighed by their time. */
	if (is_on_cpu && report->style.weight) {
		self = COL_CPU_TIME;
		inclusive = COL_CPU_INCLUSIVE;
	}

	double total = (double)row_number(report->total, self);

	for (size_t i = 0; total > 0 && i < report->rows->rows.count; i++) {
		struct row *row = report->rows->rows.items[i];

		if (row_has(row, self))
			row_set_real(row, COL_SELF_SHARE, 100 * row_real(row, self) / total);
		if (row_has(row, inclusive))
			row_set_real(row, COL_INCLUSIVE_SHARE,
				     100 * row_real(row, inclusive) / total);
	}
}

void profile_set_style(struct text_style *style, bool is_off_cpu)
{
	style->title = is_off_cpu ? "Blocked time" : "CPU profile";
	if (is_off_cpu)
		style->nothing = "No thread was blocked.";
}
