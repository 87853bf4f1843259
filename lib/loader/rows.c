/* From the cells of bpf/core/rows.h to the rows of a report. */
#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/abi/grid.h"
#include "loader/internal.h"
#include "system/priority.h"

struct reading {
	struct loader *loader;
	struct report *report;
	struct index rows; /* struct raw_row by id, until its record is met */
	struct raw_row other;
};

static void add_cell(struct raw_row *row, unsigned int part, const struct cell *cell)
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
	struct raw_row *row = index_get(&reading->rows, cell->row);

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
	const struct loader *loader = reading->loader;
	struct cpu_cell *cells = xcalloc(loader->cpu_cells, sizeof(*cells));
	int fd = bpf_map__fd(loader_map(loader, "cpu_cells")), result = 0;
	uint32_t *indexes = xcalloc(loader->cpu_cells, sizeof(*indexes));
	uint32_t epoch = loader_epoch(loader);
	bool is_realtime = map_reading_begin(loader);

	for (uint32_t cpu = 0; !result && cpu < loader->cpus; cpu++) {
		uint32_t first = (2 * cpu + (epoch & 1)) * loader->cpu_cells;
		uint32_t before = first - 1, last, count = loader->cpu_cells;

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

static void release(struct raw_row *row)
{
	for (int i = 0; i < ROW_SERIES; i++)
		hist_free(&row->series[i]);
	row->id = ROW_OTHER;
}

static void visit_row(void *context, uint64_t id, const void *value)
{
	struct reading *reading = context;
	struct loader *loader = reading->loader;
	const struct loader_plan *plan = &loader->plan;
	const struct row_head *head = value;
	struct raw_row *from = index_get(&reading->rows, id);

	if (!from)
		return;

	struct row *row = probe_new_row(loader->probe);

	row_set_who(loader, row, &head->who, !(loader->probe->by & BY_COMM));
	if (plan->fill_key)
		plan->fill_key(loader->probe, row, head + 1);
	plan->fill_row(loader->probe, row, from);
	if (plan->take_row)
		plan->take_row(loader->probe, row, head, from);
	else
		report_add_row(reading->report, row, plan->is_idle && plan->is_idle(head + 1));
	release(from);
}

static void add_as_other(struct reading *reading, struct raw_row *from)
{
	struct probe *probe = reading->loader->probe;
	struct row *row = probe_new_row(probe);

	row_set(row, COL_OTHER, true);
	reading->loader->plan.fill_row(probe, row, from);
	report_add_row(reading->report, row, false);
	report_note(reading->report, TABLE_WAS_FULL);
	release(from);
}

static void read_overflow(struct reading *reading)
{
	struct cell *cells = reading->loader->other_cells.memory;

	cells += (size_t)(loader_epoch(reading->loader) & 1) * ROW_PARTS;
	for (unsigned int part = 0; part < ROW_PARTS; part++)
		add_cell(&reading->other, part, &cells[part]);
	memset(cells, 0, ROW_PARTS * sizeof(*cells));
	add_as_other(reading, &reading->other);
}

int loader_read(struct probe *probe, struct report *report, struct error *error)
{
	struct loader *loader = probe->loader;
	struct reading reading = { .loader = loader, .report = report };
	int result = loader_drain(loader, loader_map(loader, "cells"), visit_cell, &reading, error);

	if (!result)
		result = read_cpu_cells(&reading, error);
	if (!result)
		result = loader_drain(loader, loader_map(loader, "rows"), visit_row, &reading,
				      error);
	/* Cells without a record: a hook was held up past the reading of its epoch. */
	for (size_t i = 0; i < reading.rows.size; i++) {
		struct raw_row *row = reading.rows.slots[i].value;

		if (row && row->id != ROW_OTHER)
			add_as_other(&reading, row);
	}
	index_free(&reading.rows, free);
	if (ended_usage(loader)->overflowed)
		read_overflow(&reading);
	events_read(loader, report);
	loader_read_losses(loader, report);
	epoch_add_notes(loader, report);
	*ended_usage(loader) = (struct epoch_usage){ 0 };
	return result;
}
