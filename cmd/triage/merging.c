#include "cmd/triage/merging.h"

#include "saved/fold.h"

/* A report's findings stay together, causes first, and the report that lost most time leads. */
static void present_findings(struct layout *layout, struct table *table,
			     const struct settings *settings)
{
	struct row **rows = table->rows.items;
	int weight = added_column(layout, ADDED_WEIGHT);

	(void)settings;
	if (layout_find(layout, "rank") < 0)
		return;
	for (size_t first = 0, end = 0; first < table->rows.count;) {
		uint64_t most = 0;

		do {
			uint64_t lost = row_number_of(rows[end++], "time_lost_ns");

			most = lost > most ? lost : most;
		} while (end < table->rows.count &&
			 row_number_of(rows[end], "rank") > row_number_of(rows[end - 1], "rank") &&
			 row_number_of(rows[end], "time") == row_number_of(rows[first], "time"));
		for (; first < end; first++)
			fold_set_added(rows[first], ADDED_WEIGHT, most);
	}
	table_sort(table, &(struct field){ .column = weight });
}

const struct merge_rules triage_merge_rules = {
	.present = present_findings,
};
