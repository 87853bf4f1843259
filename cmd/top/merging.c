#include "cmd/top/merging.h"

#include "cmd/top/columns.h"
#include "cmd/top/screen.h"

/* Each row has the whole memory of the processes that have a thread in it. */
static void regroup_top(struct row *row, column_set dropped)
{
	static const int memory[] = { COL_RSS, COL_RSS_CHANGE, COL_ANON, COL_ANON_CHANGE,
				      COL_STEADY_GROWTH };
	static const int of_process[] = { COL_STEADY_GROWTH, COL_UPTIME, COL_PARENT_PID };
	bool loses_thread = row->set & dropped & bit_of(COL_TID);

	if (!row_has(row, COL_PID) ||
	    (loses_thread && row_number(row, COL_TID) != row_number(row, COL_PID)))
		for (size_t i = 0; i < COUNT_OF(memory); i++)
			row_unset(row, memory[i]);
	for (size_t i = 0; dropped & bit_of(COL_PID) && i < COUNT_OF(of_process); i++)
		row_unset(row, of_process[i]);
	row_unset(row, COL_STATE);
	row_unset(row, COL_EXITED);
}

static void restyle_top(struct report *report, const struct settings *settings)
{
	if (format_has_leaders(settings->format) && !settings->sort && !report->rows_are_hosts)
		report->style.leaders = settings->top ? settings->top : DEFAULT_LEADERS;
}

const struct merge_rules top_merge_rules = {
	.regroup = regroup_top,
	.restyle = restyle_top,
};
