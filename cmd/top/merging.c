#include "cmd/top/merging.h"

#include "cmd/top/columns.h"
#include "cmd/top/screen.h"

/* Each row has the whole memory of the processes that have a thread in it. */
static void regroup_top(struct row *row, uint64_t dropped)
{
	bool loses_thread = row->set & dropped & bit_of(COL_TID);

	if (!row_has(row, COL_PID) ||
	    (loses_thread && row_number(row, COL_TID) != row_number(row, COL_PID)))
		row_unset(row, COL_RSS);
	row_unset(row, COL_STATE);
	row_unset(row, COL_EXITED);
}

static void restyle_top(struct report *report, const struct settings *settings)
{
	if (settings->format == FORMAT_TEXT && !settings->sort && !report->rows_are_hosts)
		report->style.leaders = settings->top ? settings->top : DEFAULT_LEADERS;
}

const struct merge_rules top_merge_rules = {
	.regroup = regroup_top,
	.restyle = restyle_top,
};
