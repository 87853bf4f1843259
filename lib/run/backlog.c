#include "run/backlog.h"

#include <stdlib.h>
#include <string.h>

/* A row takes some hundred bytes, so this is about 100 MB. */
#define LARGEST_SIZE 200000
#define SIZE_OF_HEAD 4

static size_t size_of_table(const struct table *table)
{
	size_t size = table ? table->rows.count : 0;

	for (size_t i = 0; table && i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		for (int n = 0; n < row->layout->count; n++)
			if (row->layout->items[n] && row_has(row, n))
				size += size_of_table(row->values[n].table);
	}
	return size;
}

static size_t size_of(const struct report *report)
{
	size_t size = SIZE_OF_HEAD + size_of_table(report->idle_rows);

	for (size_t i = 0; i < report->table_count; i++)
		size += size_of_table(report->tables[i]);
	for (size_t i = 0; i < report->parts.count; i++)
		size += size_of(report->parts.items[i]);
	return size;
}

static struct report *take(struct report *from)
{
	struct report *report = xcalloc(1, sizeof(*report));

	*report = *from;
	*from = (struct report){ 0 };
	for (size_t i = 0; i < report->parts.count; i++)
		report->parts.items[i] = take(report->parts.items[i]);
	return report;
}

static void release(struct report *report)
{
	for (size_t i = 0; i < report->parts.count; i++)
		release(report->parts.items[i]);
	report_clear(report);
	free(report);
}

/* Intervals end a little late, so one that reaches back into the time by a tenth does not count. */
static bool is_too_old(const struct report *oldest, const struct report *latest, uint64_t keep_ns)
{
	uint64_t age_ns = latest->start_ns + latest->duration_ns - oldest->start_ns;

	return age_ns - oldest->duration_ns + oldest->duration_ns / 10 >= keep_ns;
}

void backlog_add(struct backlog *backlog, struct report *report)
{
	struct report *latest = take(report);
	size_t dropped = 0;

	VECTOR_ADD(backlog->reports, latest);
	backlog->size += size_of(latest);
	backlog->measured_ns += latest->duration_ns;

	struct report **reports = backlog->reports.items;

	for (; reports[dropped] != latest; dropped++) {
		bool is_old = is_too_old(reports[dropped], latest, backlog->keep_ns);

		if (!is_old && backlog->size <= LARGEST_SIZE)
			break;
		backlog->was_cut = !is_old;
		backlog->has_dropped_losses |= report_has_losses(reports[dropped]);
		backlog->size -= size_of(reports[dropped]);
		release(reports[dropped]);
	}
	backlog->reports.count -= dropped;
	memmove(reports, reports + dropped, backlog->reports.count * sizeof(struct report *));
}

void backlog_note(const struct backlog *backlog, struct report *report)
{
	if (backlog->was_cut)
		report_note(report,
			    "the reports were too large to keep all of %s; a target, a "
			    "smaller --max-rows or a higher --over makes them smaller",
			    show_round_ns(backlog->keep_ns).text);
	if (backlog->has_dropped_losses)
		report_note(report, "earlier reports, which were not kept, had losses");
}

void backlog_free(struct backlog *backlog)
{
	for (size_t i = 0; i < backlog->reports.count; i++)
		release(backlog->reports.items[i]);
	free(backlog->reports.items);
}
