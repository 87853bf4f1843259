#include "report/overhead_table.h"

#include "report/table.h"

static const struct column columns[COST_END + 1] = {
	[COST_PROGRAM] = { .name = "program",
			   .header = "PROGRAM",
			   .role = ROLE_KEY,
			   .unit = UNIT_TEXT,
			   .help = "A BPF program, or rztool for the process itself, whose time "
				   "includes that of the iterators that it runs." },
	[COST_HOOK] = { .name = "hook",
			.header = "HOOK",
			.role = ROLE_LABEL,
			.unit = UNIT_TEXT,
			.help = "Where the program is attached; null for the process." },
	[COST_RUNS] = { .name = "runs",
			.header = "RUNS",
			.role = ROLE_SUM,
			.unit = UNIT_COUNT,
			.help = "Times that the program ran, for any task, wanted or not." },
	[COST_MEAN] = { .name = "mean_ns",
			.header = "EACH",
			.role = ROLE_GAUGE,
			.unit = UNIT_NS,
			.rule = GAUGE_NONE,
			.help = "The mean time of a run." },
	[COST_CPU_NS] = { .name = "cpu_ns",
			  .header = "CPU",
			  .role = ROLE_SUM,
			  .unit = UNIT_NS,
			  .help = "Time spent in the program." },
	[COST_CPU_PCT] = { .name = "cpu_pct",
			   .header = "%CPU",
			   .role = ROLE_GAUGE,
			   .unit = UNIT_PERCENT,
			   .help = "That time as a share of the report; one CPU is the whole." },
	[COST_RUN_NS] = { DIST_COLUMN("run_ns", NULL, UNIT_NS),
			  .help = "With --overhead-histogram: the time of each run. It is null for "
				  "a program that is no tp_btf hook." },
};

static void derive_mean(struct row *row)
{
	if (row_number(row, COST_RUNS))
		row_set(row, COST_MEAN, row_number(row, COST_CPU_NS) / row_number(row, COST_RUNS));
}

const struct shape overhead_shape = {
	.name = "overhead",
	.title = "Overhead of this run",
	.help = "With --overhead: what rztool itself cost during the report.",
	.columns = columns,
	.sort = "cpu_ns",
	.derive = derive_mean,
};

struct layout *overhead_layout(bool with_histogram)
{
	struct layout *layout = layout_of_shape(&overhead_shape);

	/* It is the last that is shown. */
	layout->is_shown[COST_RUN_NS] = with_histogram;
	layout->shown_count -= !with_histogram;
	return layout;
}
