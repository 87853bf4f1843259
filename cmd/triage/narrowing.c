#include "cmd/triage/narrowing.h"

#include <string.h>

#include "cmd/triage/own_tables.h"
#include "probe/merge_rules.h"

static void keep_members(const struct diagnosis *diagnosis, struct table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->rows.count; i++) {
		struct row *row = table->rows.items[i];

		if (row_is_other(row) || is_in_target(diagnosis, row_process(row)))
			table->rows.items[kept++] = row;
		else
			row_free(row);
	}
	table->rows.count = kept;
	index_free(&table->by_key, NULL);
}

static bool any_row_has(const struct table *table, int column)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (row_has(table->rows.items[i], column))
			return true;
	return false;
}

/* What only the total has, such as the machine's load or the segments that it sent, stays. */
static void clear_total(const struct probe *probe, struct report *report)
{
	struct row *zeros = probe_new_row(probe);

	for (int i = COL_OWN; i < zeros->layout->count; i++)
		if (zeros->layout->is_shown[i] && any_row_has(report->rows, i))
			row_unset(report->total, i);
	row_merge_values(report->total, zeros, ACROSS_ROWS);
	row_free(zeros);
}

static void add_up_again(const struct probe *probe, struct report *report)
{
	const struct merge_rules *merging = probe->command->merge_rules;

	for (size_t i = 0; i < report->rows->rows.count; i++)
		row_merge_values(report->total, report->rows->rows.items[i], ACROSS_ROWS);
	if (merging && merging->derive)
		merging->derive(report->total);
}

static void narrow_part(const struct diagnosis *diagnosis, const struct probe *probe,
			struct report *report)
{
	if (report->total)
		clear_total(probe, report);
	for (size_t i = 0; i < report->table_count; i++) {
		struct table *table = report->tables[i];

		/* A limit constrains the target whoever uses it up. */
		if (layout_find(table->layout, "pid") >= 0 &&
		    strcmp(table->layout->name, "limits") != 0)
			keep_members(diagnosis, table);
	}
	if (report->total)
		add_up_again(probe, report);
}

void narrow_to_target(const struct diagnosis *diagnosis, const struct sources *sources,
		      struct report *triage)
{
	if (!diagnosis->reports[FROM_TARGET])
		return;
	keep_members(diagnosis, report_table(triage, failures_shape.name));
	keep_members(diagnosis, report_table(triage, reclaim_shape.name));
	for (enum source source = 0; source < SOURCES; source++) {
		struct report *report = sources_report(sources, source);

		if (!report || !source_watches_more(sources, source))
			continue;
		narrow_part(diagnosis, sources->probes[source], report);
		report->target = triage->target;
	}
}
