#include "cmd/profile/merging.h"

#include "cmd/profile/columns.h"

static void present_profile(struct layout *layout, struct table *table,
			    const struct settings *settings)
{
	(void)settings;
	if (!table_has_nonzero(table, "samples_inclusive") &&
	    !table_has_nonzero(table, "blocked_inclusive_ns"))
		layout_keep_from_text(layout, NAMES("inclusive_pct"));
}

/* Callers and their callees have the same samples. */
static void regroup_profile(struct row *row, column_set dropped)
{
	if (!(dropped & bit_of(COL_FUNCTION)))
		return;
	row_unset(row, COL_SAMPLES_INCLUSIVE);
	row_unset(row, COL_CPU_INCLUSIVE);
	row_unset(row, COL_BLOCKED_INCLUSIVE);
}

static void restyle_profile(struct report *report, const struct settings *settings)
{
	if (!report->total)
		return;
	if (row_has(report->total, COL_SAMPLES) != row_has(report->total, COL_BLOCKED))
		profile_set_style(&report->style, row_has(report->total, COL_BLOCKED));
	else
		report_note(report,
			    "profiles on and off the CPU are mixed; shares and flame graphs "
			    "are of the samples alone");
	if (settings->format != FORMAT_PROM)
		profile_set_shares(report);
}

const struct merge_rules profile_merge_rules = {
	.present = present_profile,
	.derive = profile_set_whole_share,
	.regroup = regroup_profile,
	.restyle = restyle_profile,
	.times = { { "samples", "cpu_ns" }, { "samples_inclusive", "cpu_inclusive_ns" } },
};
