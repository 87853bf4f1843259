#include "cmd/profile/rows.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/profile/columns.h"
#include "bpf/profile/abi.h"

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
	row_take_text(row, COL_STACK_MODULES, named_stack_modules(&rows->named));
	row_set(row, COL_KERNEL_FRAMES, rows->named.kernel_frames);
	if (rows->keeps_folded) {
		char *clean = text_clean(raw);

		folded_add(&rows->folded, row, clean, rows->named.kernel_frames, weight);
		free(clean);
	}
	free(raw);
}

static void fill(struct profile_rows *rows, struct row *row, uint64_t stack, uint64_t weight)
{
	row_set(row, rows->period_ns ? COL_SAMPLES_INCLUSIVE : COL_BLOCKED_INCLUSIVE, weight);
	if (rows->period_ns)
		row_set(row, COL_CPU_INCLUSIVE, weight * rows->period_ns);
	if (row_is_other(row)) {
		folded_add(&rows->folded, row, NULL, 0, rows->keeps_folded ? weight : 0);
	} else if (rows->stacks) {
		call_stacks_name(rows->stacks, stack, &rows->named);
		gaps_add(&rows->gaps, &rows->named, weight);
		stack_modules_add(&rows->modules, &rows->named);
		rows->whole_weight += named_stack_is_whole(&rows->named) ? weight : 0;
		if (row->layout->is_shown[COL_SAMPLES_INCLUSIVE])
			credit_callers(rows, row);
		if (row->layout->is_shown[COL_STACK] || rows->keeps_folded)
			set_stack(rows, row, weight);
		set_function(row, &rows->named.frames[rows->named.depth - 1]);
	}
	row_set(row, rows->period_ns ? COL_SAMPLES : COL_BLOCKED, weight);
	if (rows->period_ns)
		row_set(row, COL_CPU_TIME, weight * rows->period_ns);
}

/* The row takes the last stack and copies of it the others. Samples that never came are [unknown].
 */
static void divide_by_stack(struct profile_rows *rows, struct row *row, const struct index *counts,
			    uint64_t samples)
{
	for (size_t i = 0; i < counts->size; i++) {
		const struct stack_count *count = counts->slots[i].value;

		if (!count)
			continue;
		if (count->samples >= samples) {
			fill(rows, row, count->stack, samples);
			return;
		}

		struct row *copy = row_copy(row);

		fill(rows, copy, count->stack, count->samples);
		report_add_row(rows->report, copy, false);
		samples -= count->samples;
	}
	fill(rows, row, NO_STACK, samples);
}

void profile_rows_fill(struct profile_rows *rows, struct row *row, const struct raw_row *from)
{
	const struct row_samples *samples = index_get(&rows->samples.by_row, from->id);

	if (!rows->period_ns) {
		fill(rows, row, rows->stack, from->counters[COUNTER_BLOCKED_NS]);
		row_set(row, COL_WAITS, from->counters[COUNTER_WAITS]);
	} else if (samples && !row_is_other(row)) {
		divide_by_stack(rows, row, &samples->by_stack, from->counters[COUNTER_SAMPLES]);
	} else {
		fill(rows, row, NO_STACK, from->counters[COUNTER_SAMPLES]);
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
	rows->report = report;
	rows->whole_weight = 0;
	rows->callers = table_new(report->rows->layout);

	int result = loader_read(probe, report, error);

	if (has_other_row(report->rows))
		report_note(report, TABLE_WAS_FULL);
	add_callers(rows->callers, report->rows);
	table_free(rows->callers);
	samples_retire(&rows->samples, loader_epoch(probe->loader));
	if (rows->stacks) {
		gaps_explain(&rows->gaps, rows->stacks, report);
		stack_modules_report(&rows->modules, report);
		row_set(report->total, rows->period_ns ? COL_WHOLE_SAMPLES : COL_WHOLE_BLOCKED,
			rows->whole_weight);
		profile_set_whole_share(report->total);
	}
	folded_settle(&rows->folded);
	if (probe->settings->format != FORMAT_PROM)
		profile_set_shares(report);
	return result;
}
