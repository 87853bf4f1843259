#include "cmd/profile/columns.h"

#include "bpf/profile/abi.h"

const struct column profile_columns[COL_END + 1] = {
	[COL_FUNCTION] = { .name = "function",
			   .header = "FUNCTION",
			   .role = ROLE_KEY,
			   .unit = UNIT_TEXT,
			   .by = BY_FUNCTION | BY_STACK,
			   .help = "The function; of a stack, the innermost. Without a symbol it "
				   "is "
				   "its module's name in brackets." },
	[COL_MODULE] = { .name = "module",
			 .header = "MODULE",
			 .role = ROLE_KEY,
			 .unit = UNIT_TEXT,
			 .by = BY_FUNCTION | BY_STACK,
			 .help = "The name of the function's file, or [kernel], [vdso] or [jit]." },
	[COL_STACK] = { .name = "stack",
			.role = ROLE_KEY,
			.unit = UNIT_TEXT,
			.by = BY_STACK,
			.flags = IS_STACK,
			.help = "The functions from the root to the innermost, the user's and then "
				"the kernel's: a list, which prom joins with semicolons." },
	[COL_KERNEL_FRAMES] = { .name = "kernel_frames",
				.role = ROLE_KEY,
				.unit = UNIT_ID,
				.by = BY_STACK,
				.help = "How many frames at the end of the stack are the "
					"kernel's." },
	[COL_SAMPLES] = { .name = "samples",
			  .header = "SAMPLES",
			  .role = ROLE_SUM,
			  .unit = UNIT_COUNT,
			  .help = "Samples; of a function, those in its own code. Null with "
				  "--off-cpu." },
	[COL_SAMPLES_INCLUSIVE] = { .name = "samples_inclusive",
				    .role = ROLE_SUM,
				    .unit = UNIT_COUNT,
				    .by = BY_FUNCTION,
				    .help = "Samples with the function anywhere on the stack. Each "
					    "counts once, in a recursion and in the total too." },
	[COL_CPU_TIME] = { .name = "cpu_ns",
			   .header = "TIME",
			   .role = ROLE_SUM,
			   .unit = UNIT_NS,
			   .flags = TEXT_DETAIL,
			   .help = "The CPU time that the samples stand for: one period each." },
	[COL_BLOCKED] = { .name = "blocked_ns",
			  .header = "BLOCKED",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .flags = ONLY_IF_SET,
			  .help = "With --off-cpu: time from blocking to waking, as far as it lies "
				  "in the window." },
	[COL_BLOCKED_INCLUSIVE] = { .name = "blocked_inclusive_ns",
				    .role = ROLE_SUM,
				    .unit = UNIT_NS,
				    .by = BY_FUNCTION,
				    .flags = ONLY_IF_SET,
				    .help = "The same, with the function anywhere on the stack." },
	[COL_WAITS] = { .name = "waits",
			.header = "WAITS",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.flags = ONLY_IF_SET,
			.help = "With --off-cpu: waits that ended. A hang has time, and none." },
	[COL_CPU_INCLUSIVE] = { .name = "cpu_inclusive_ns",
				.role = ROLE_SUM,
				.unit = UNIT_NS,
				.by = BY_FUNCTION,
				.flags = ONLY_IF_SET | NOT_IN_PROM,
				.help = "The CPU time that samples_inclusive stands for." },
	[COL_SELF_SHARE] = { .name = "self_pct",
			     .header = "SELF%",
			     .role = ROLE_GAUGE,
			     .unit = UNIT_PERCENT,
			     .flags = TEXT_ONLY,
			     .help = "The row's share of all samples, or of all blocked time." },
	[COL_INCLUSIVE_SHARE] = { .name = "inclusive_pct",
				  .header = "INCL%",
				  .role = ROLE_GAUGE,
				  .unit = UNIT_PERCENT,
				  .by = BY_FUNCTION,
				  .flags = TEXT_ONLY,
				  .help = "The same, with the functions that it calls." },
};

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
