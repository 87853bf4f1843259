#include "cmd/profile/rows.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/profile/columns.h"
#include "bpf/profile/abi.h"

void profile_rows_name(struct profile_rows *rows, uint64_t stack)
{
	stacks_name(rows->stacks, stack, &rows->named);
}

static void set_function(struct row *row, const struct frame *frame)
{
	row_set_text(row, COL_FUNCTION, frame->function);
	row_set_text(row, COL_MODULE, frame->module_name);
}

static bool recurs(const struct named_stack *stack, size_t at)
{
	const struct frame *frame = &stack->frames[at];

	for (size_t i = at + 1; i < stack->depth; i++)
		if (strcmp(stack->frames[i].function, frame->function) == 0 &&
		    strcmp(stack->frames[i].module_name, frame->module_name) == 0)
			return true;
	return false;
}

/* The row has its task and its inclusive weight by now, and nothing else. */
static void credit_callers(struct profile_rows *rows, struct row *row)
{
	for (size_t i = 0; i + 1 < rows->named.depth; i++) {
		if (recurs(&rows->named, i))
			continue;
		set_function(row, &rows->named.frames[i]);
		table_merge(rows->callers, row, ACROSS_ROWS);
	}
}

static void set_stack(struct profile_rows *rows, struct row *row, uint64_t weight)
{
	char *raw = named_stack_text(&rows->named);

	row_set_text(row, COL_STACK, raw);
	row_set(row, COL_KERNEL_FRAMES, rows->named.kernel_frames);
	if (rows->keeps_folded) {
		char *clean = text_clean(raw);

		folded_add(&rows->folded, row, clean, rows->named.kernel_frames, weight);
		free(clean);
	}
	free(raw);
}

void profile_rows_fill(struct profile_rows *rows, struct row *row, const struct raw_row *from)
{
	uint64_t weight = from->counters[rows->period_ns ? COUNTER_SAMPLES : COUNTER_BLOCKED_NS];
	bool has_functions = row->layout->is_shown[COL_FUNCTION];

	row_set(row, rows->period_ns ? COL_SAMPLES_INCLUSIVE : COL_BLOCKED_INCLUSIVE, weight);
	if (rows->period_ns)
		row_set(row, COL_CPU_INCLUSIVE, weight * rows->period_ns);
	if (row_is_other(row)) {
		folded_add(&rows->folded, row, NULL, 0, rows->keeps_folded ? weight : 0);
	} else if (has_functions || rows->keeps_folded) {
		gaps_add(&rows->gaps, &rows->named, weight);
		if (row->layout->is_shown[COL_SAMPLES_INCLUSIVE])
			credit_callers(rows, row);
		if (row->layout->is_shown[COL_STACK] || rows->keeps_folded)
			set_stack(rows, row, weight);
		set_function(row, &rows->named.frames[rows->named.depth - 1]);
	}
	if (rows->period_ns) {
		row_set(row, COL_SAMPLES, weight);
		row_set(row, COL_CPU_TIME, weight * rows->period_ns);
	} else {
		row_set(row, COL_BLOCKED, weight);
		row_set(row, COL_WAITS, from->counters[COUNTER_WAITS]);
	}
}

static bool has_other_row(const struct table *table)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (row_is_other(table->rows.items[i]))
			return true;
	return false;
}

/* Last, so that no mere caller takes the place of a function that has samples of its own. */
static void add_callers(const struct table *callers, struct table *table)
{
	for (size_t i = 0; i < callers->rows.count; i++) {
		const struct row *caller = callers->rows.items[i];

		if (table->rows.count < table->max_rows || table_find(table, caller))
			table_merge(table, caller, ACROSS_ROWS);
		else
			table->omitted++;
	}
}

int profile_rows_read(struct profile_rows *rows, struct probe *probe, struct report *report,
		      struct error *error)
{
	rows->callers = table_new(report->rows->layout);

	int result = loader_read(probe, report, error);

	if (has_other_row(report->rows))
		report_note(report, TABLE_WAS_FULL);
	add_callers(rows->callers, report->rows);
	table_free(rows->callers);
	gaps_explain(&rows->gaps, rows->stacks, report);
	folded_settle(&rows->folded);
	if (probe->settings->format != FORMAT_PROM)
		profile_set_shares(report);
	return result;
}
