#include "cmd/top/screen.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "format/text.h"
#include "cmd/top/columns.h"
#include "cmd/top/shortlist.h"
#include "cmd/top/troubles.h"

static struct word shown(const struct row *total, int column)
{
	enum unit unit = top_columns[column].unit;
	struct word word = { "-" };

	if (!row_has(total, column))
		return word;
	if (!unit_is_real(unit))
		return show_number(row_number(total, column), unit);
	snprintf(word.text, sizeof(word.text), unit == UNIT_PERCENT ? "%.1f%%" : "%.2f",
		 row_real(total, column));
	return word;
}

static struct word per_second(const struct report *report, int column)
{
	if (!row_has(report->total, column) || !report->duration_ns)
		return (struct word){ "-" };
	return show_bytes((uint64_t)(row_real(report->total, column) * NS_PER_S /
				     (double)report->duration_ns));
}

static void print_sensors(FILE *out, const struct row *total)
{
	const char *lead = "Sensors ";

	for (int column = COL_TEMPERATURE; column <= COL_POWER_PROFILE; column++) {
		if (!row_has(total, column))
			continue;
		fputs(lead, out);
		lead = "  ";
		if (column == COL_TEMPERATURE)
			fprintf(out, "%.0fC", row_real(total, column));
		else if (column == COL_FREQUENCY)
			fprintf(out, "%.2fGHz", row_real(total, column) / 1e9);
		else if (column == COL_GPU_BUSY)
			fprintf(out, "gpu %s", shown(total, column).text);
		else
			fprintf(out, "profile %s", row_text(total, column));
	}
	fputs(*lead == ' ' ? "\n" : "", out);
}

static void print_machine(FILE *out, const struct report *report)
{
	const struct row *total = report->total;

	fprintf(out, "CPU     %s of %s  user %s  system %s  iowait %s  steal %s\n",
		shown(total, COL_BUSY).text, shown(total, COL_CPUS).text,
		shown(total, COL_USER).text, shown(total, COL_SYSTEM).text,
		shown(total, COL_IOWAIT).text, shown(total, COL_STEAL).text);
	fprintf(out, "Load    %s %s %s  pressure: cpu %s  memory %s  io %s\n",
		shown(total, COL_LOAD1).text, shown(total, COL_LOAD5).text,
		shown(total, COL_LOAD15).text, shown(total, COL_CPU_PRESSURE).text,
		shown(total, COL_MEMORY_PRESSURE).text, shown(total, COL_IO_PRESSURE).text);
	fprintf(out, "Memory  %s of %s available", shown(total, COL_MEMORY_AVAILABLE).text,
		shown(total, COL_MEMORY_TOTAL).text);
	if (row_number(total, COL_SWAP_TOTAL))
		fprintf(out, "  swap %s of %s  in %s/s  out %s/s", shown(total, COL_SWAP_USED).text,
			shown(total, COL_SWAP_TOTAL).text, per_second(report, COL_SWAP_IN).text,
			per_second(report, COL_SWAP_OUT).text);
	else if (row_has(total, COL_SWAP_TOTAL))
		fputs("  no swap", out);
	fputc('\n', out);
	print_sensors(out, total);
}

/* Many small processes can outweigh every leader, and have no row among them. */
static void print_tasks(FILE *out, const struct report *report)
{
	const struct row *total = report->total;

	fprintf(out, "Threads %s  disk %s  zombie %s  cpu %s", shown(total, COL_THREADS).text,
		shown(total, COL_DISK_THREADS).text, shown(total, COL_ZOMBIES).text,
		shown(total, COL_CPU_NS).text);
	if (row_number(total, COL_EXITS))
		fprintf(out, ", %s of it by %s that exited", shown(total, COL_EXITED_CPU_NS).text,
			shown(total, COL_EXITS).text);
	fputc('\n', out);
}

struct candidate {
	int64_t weight;
	size_t position;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->position, b->position);
}

/* 0 for a row that is too light to lead. */
static int64_t weight_of(const struct row *row, const struct shortlist_order *ranking)
{
	int64_t weight = (int64_t)(row_number(row, ranking->columns[0]) +
				   row_number(row, ranking->columns[1]));

	return weight < ranking->least ? 0 : weight;
}

static void add_leaders(struct aligned *table, const struct report *report,
			const struct shortlist_order *ranking)
{
	const struct table *rows = report->rows;
	struct candidate *candidates = xcalloc(rows->rows.count, sizeof(*candidates));
	size_t count = 0;

	for (size_t i = 0; i < rows->rows.count; i++) {
		int64_t weight = weight_of(rows->rows.items[i], ranking);

		/* Idle ones fill the first list, so that a match always has a line. */
		if (weight || ranking == leader_rankings)
			candidates[count++] = (struct candidate){ weight, i };
	}
	sort_items(candidates, count, sizeof(*candidates), heaviest_first);
	for (size_t i = 0; i < count && i < report->style.leaders; i++) {
		aligned_add_cell(table, ranking->name);
		text_add_cells(table, rows->rows.items[candidates[i].position], false);
	}
	free(candidates);
}

/* Columns that changed width from one frame to the next would make the table jump. */
static void steady_columns(struct aligned *table)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		struct aligned_column *column = &table->columns.items[i];
		size_t least = strcmp(column->header, "COMM") == 0    ? COMM_SIZE - 1
			       : strcmp(column->header, "STATE") == 0 ? strlen("sleeping")
			       : strcmp(column->header, "TOP") == 0   ? strlen("stuck")
								      : strlen("20.0ms");

		column->width = column->width > least ? column->width : least;
	}
}

/* These two columns take room only while they have something to say. */
static void choose_headers(const struct report *report)
{
	const struct table *rows = report->rows;
	int64_t least_growth = report->style.leaders ? NOTABLE_GROWTH_BYTES : 1;
	bool has_growth = false;

	for (size_t i = 0; i < rows->rows.count; i++)
		has_growth |=
			(int64_t)row_number(rows->rows.items[i], COL_RSS_CHANGE) >= least_growth;
	rows->layout->columns[COL_RSS_CHANGE].header = has_growth ? "GROWTH" : NULL;
	rows->layout->columns[COL_THROTTLED].header =
		table_has_nonzero(rows, top_columns[COL_THROTTLED].name) ? "QUOTA" : NULL;
}

void top_print(const struct printer *printer, const struct report *report)
{
	const struct table *rows = report->rows;
	struct aligned table = { 0 };

	choose_headers(report);
	fputc('\n', printer->out);
	print_machine(printer->out, report);
	print_tasks(printer->out, report);
	fputc('\n', printer->out);
	if (report->style.leaders)
		aligned_add_column(&table,
				   (struct aligned_column){ .header = "TOP", .is_name = true });
	text_add_columns(&table, rows->layout, false);
	if (report->style.redraws)
		steady_columns(&table);
	for (size_t i = 0; report->style.leaders && i < LEADER_RANKINGS; i++)
		add_leaders(&table, report, &leader_rankings[i]);
	for (size_t i = 0; !report->style.leaders && i < rows->rows.count; i++)
		text_add_cells(&table, rows->rows.items[i], false);
	aligned_print(&table, printer);
	if (!rows->rows.count)
		fprintf(printer->out, "%s\n", report->style.nothing);
	if (rows->omitted)
		fprintf(printer->out, "(%" PRIu64 " more not shown; -n sets how many.)\n",
			rows->omitted);
	print_troubles(printer, report);
}
