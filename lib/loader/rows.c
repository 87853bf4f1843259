/* From the cells of bpf/core/rows.h to the rows of a report. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/abi/grid.h"
#include "loader/internal.h"
#include "system/priority.h"

struct reading {
	struct kernel *kernel;
	struct report *report;
	struct index rows; /* struct kernel_row by id, until its record is met */
	struct kernel_row other;
};

static void add_cell(struct kernel_row *row, unsigned int part, const struct cell *cell)
{
	unsigned int series = part / SERIES_CELLS, first = part % SERIES_CELLS * CELL_SLOTS;

	if (series >= ROW_SERIES) {
		for (int i = 0; i < CELL_SLOTS; i++)
			row->counters[i] += cell->slots[i];
		return;
	}

	struct hist *hist = &row->series[series];
	uint64_t max = cell->max;

	for (unsigned int i = 0; i < CELL_SLOTS; i++) {
		hist_add_bucket(hist, first + i, cell->slots[i]);
		/* Two CPUs can race for the maximum, but not for the bucket that it is in. */
		if (cell->slots[i] && first + i <= GRID_LAST && grid_low(first + i) > max)
			max = grid_low(first + i);
	}
	hist->sum += cell->sum;
	hist->max = max > hist->max ? max : hist->max;
}

static void visit_cell(void *context, uint64_t key, const void *value)
{
	struct reading *reading = context;
	const struct cell *cell = value;
	struct kernel_row *row = index_get(&reading->rows, cell->row);

	(void)key;
	if (!row) {
		row = xcalloc(1, sizeof(*row));
		row->id = cell->row;
		index_put(&reading->rows, cell->row, row);
	}
	add_cell(row, cell->part, cell);
}

/* Hooks take these over from one epoch to the next but one, so nothing needs deleting. */
static int read_cpu_cells(struct reading *reading, struct error *error)
{
	const struct kernel *kernel = reading->kernel;
	struct cpu_cell *cells = xcalloc(kernel->cpu_cells, sizeof(*cells));
	int fd = bpf_map__fd(kernel_map(kernel, "cpu_cells")), result = 0;
	uint32_t *indexes = xcalloc(kernel->cpu_cells, sizeof(*indexes));
	uint32_t epoch = kernel_epoch(kernel);
	bool is_realtime = map_reading_begin(kernel);

	for (uint32_t cpu = 0; !result && cpu < kernel->cpus; cpu++) {
		uint32_t first = (2 * cpu + (epoch & 1)) * kernel->cpu_cells;
		uint32_t before = first - 1, last, count = kernel->cpu_cells;

		result = bpf_map_lookup_batch(fd, first ? &before : NULL, &last, indexes, cells,
					      &count, NULL);
		for (uint32_t i = 0; !result && i < count; i++)
			if (cells[i].cell.epoch == epoch)
				visit_cell(reading, cells[i].key, &cells[i].cell);
	}
	if (is_realtime)
		realtime_end();
	free(indexes);
	free(cells);
	return result ? fail(error, STATUS_FAILED, "cannot read a BPF array: %s", strerror(-result))
		      : 0;
}

static void release(struct kernel_row *row)
{
	for (int i = 0; i < ROW_SERIES; i++)
		hist_free(&row->series[i]);
	row->id = ROW_OTHER;
}

static void visit_row(void *context, uint64_t id, const void *value)
{
	struct reading *reading = context;
	struct kernel *kernel = reading->kernel;
	const struct kernel_plan *plan = &kernel->plan;
	const struct row_head *head = value;
	struct kernel_row *from = index_get(&reading->rows, id);

	if (!from)
		return;

	struct row *row = probe_new_row(kernel->probe);

	row_set_who(kernel, row, &head->who, !(kernel->probe->by & BY_COMM));
	if (plan->fill_key)
		plan->fill_key(kernel->probe, row, head + 1);
	plan->fill_row(kernel->probe, row, from);
	report_add_row(reading->report, row, plan->is_idle && plan->is_idle(head + 1));
	release(from);
}

static void add_as_other(struct reading *reading, struct kernel_row *from)
{
	struct probe *probe = reading->kernel->probe;
	struct row *row = probe_new_row(probe);

	row_set(row, COL_OTHER, true);
	reading->kernel->plan.fill_row(probe, row, from);
	report_add_row(reading->report, row, false);
	report_note(reading->report, TABLE_WAS_FULL);
	release(from);
}

static void read_overflow(struct reading *reading)
{
	struct cell *cells = reading->kernel->other_cells.memory;

	cells += (size_t)(kernel_epoch(reading->kernel) & 1) * ROW_PARTS;
	for (unsigned int part = 0; part < ROW_PARTS; part++)
		add_cell(&reading->other, part, &cells[part]);
	memset(cells, 0, ROW_PARTS * sizeof(*cells));
	add_as_other(reading, &reading->other);
}

int kernel_read(struct probe *probe, struct report *report, struct error *error)
{
	struct kernel *kernel = probe->kernel;
	struct reading reading = { .kernel = kernel, .report = report };
	int result = kernel_drain(kernel, kernel_map(kernel, "cells"), visit_cell, &reading, error);

	if (!result)
		result = read_cpu_cells(&reading, error);
	if (!result)
		result = kernel_drain(kernel, kernel_map(kernel, "rows"), visit_row, &reading,
				      error);
	/* Cells without a record: a hook was held up past the reading of its epoch. */
	for (size_t i = 0; i < reading.rows.size; i++) {
		struct kernel_row *row = reading.rows.slots[i].value;

		if (row && row->id != ROW_OTHER)
			add_as_other(&reading, row);
	}
	index_free(&reading.rows, free);
	if (ended_usage(kernel)->overflowed)
		read_overflow(&reading);
	events_read(kernel, report);
	losses_read(kernel, report->lost);
	epoch_add_notes(kernel, report);
	*ended_usage(kernel) = (struct epoch_usage){ 0 };
	return result;
}
