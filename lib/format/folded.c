#include "format/folded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "format/row_stack.h"

int folded_weight_column(const struct report *report)
{
	return report->style.weight ? layout_find(report->rows->layout, report->style.weight)
				    : report_first_sum(report);
}

uint64_t row_weight(const struct row *row, int column)
{
	long double value;

	if (column < 0 || row->layout->columns[column].role != ROLE_DIST)
		return row_number(row, column);
	return field_read(row, &(struct field){ .column = column, .statistic = STAT_SUM }, &value)
		       ? (uint64_t)value
		       : 0;
}

/* A column that comes with the stack, such as its innermost function, would only repeat it. */
bool is_key_beside_stack(const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];

	return row_has(row, number) && column_names_row(column) && column->header &&
	       !(column->flags & TEXT_ONLY) &&
	       !(column->by & stack_keys(row->layout->columns, row->layout->count));
}

static bool makes_a_frame(const struct row *row, int number)
{
	return is_key_beside_stack(row, number) &&
	       (row->layout->columns[number].unit == UNIT_TEXT || number == COL_CPU);
}

static void write_key_frame(FILE *out, const struct row *row, int number)
{
	if (number == COL_CPU) {
		fprintf(out, "cpu%" PRIu64 ";", row_number(row, number));
		return;
	}
	for (const char *at = row_text(row, number); *at; at++)
		fputc(*at == ';' ? ':' : *at, out);
	if (number == COL_COMM && row_has(row, COL_PID))
		fprintf(out, "-%" PRIu64, row_number(row, COL_PID));
	if (number == COL_COMM && row_has(row, COL_TID))
		fprintf(out, "/%" PRIu64, row_number(row, COL_TID));
	fputc(';', out);
}

/* Returns how many it wrote. A cgroup holds processes, so it comes before them. */
static size_t write_key_frames(FILE *out, const struct row *row)
{
	const struct layout *layout = row->layout;
	size_t count = 0;

	for (int is_late = 0; is_late < 2; is_late++)
		for (int i = 0; i < layout->shown_count; i++) {
			int number = layout->shown[i];
			bool is_of_cgroup = number >= COL_CGROUP && number <= COL_CONTAINER_ID;

			if (is_of_cgroup != is_late && number != COL_CONTAINER_ID &&
			    makes_a_frame(row, number)) {
				write_key_frame(out, row, number);
				count++;
			}
		}
	return count;
}

void folded_add(struct folded *folded, const struct row *row, const char *stack,
		size_t kernel_frames, uint64_t weight)
{
	struct folded_line line = { .kernel_frames = stack ? kernel_frames : 0, .weight = weight };
	size_t size;

	if (!weight)
		return;

	FILE *out = memory_stream(&line.frames, &size);

	line.key_frames = write_key_frames(out, row);
	fputs(stack && *stack ? stack : row_is_other(row) ? "[other]" : "[unknown]", out);
	memory_stream_close(out);
	VECTOR_ADD(folded->lines, line);
}

/* A function's callees must follow it at once, and come before any longer name. */
static int by_frames(const void *left, const void *right)
{
	const unsigned char *a = (const void *)((const struct folded_line *)left)->frames;
	const unsigned char *b = (const void *)((const struct folded_line *)right)->frames;

	while (*a && *a == *b)
		a++, b++;
	return (*a == ';' ? 1 : *a) - (*b == ';' ? 1 : *b);
}

void folded_settle(struct folded *folded)
{
	struct folded_line *lines = folded->lines.items;
	size_t kept = 0;

	sort_items(lines, folded->lines.count, sizeof(*lines), by_frames);
	for (size_t i = 0; i < folded->lines.count; i++) {
		if (kept && strcmp(lines[kept - 1].frames, lines[i].frames) == 0) {
			lines[kept - 1].weight += lines[i].weight;
			lines[kept - 1].weight_before += lines[i].weight_before;
			free(lines[i].frames);
		} else {
			lines[kept++] = lines[i];
		}
	}
	folded->lines.count = kept;
}

struct folded folded_of_report(const struct report *report)
{
	const struct table *table = report->rows;
	int weight = folded_weight_column(report);
	struct folded folded = { 0 };

	for (size_t i = 0; layout_shows_stack(table->layout) && i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];
		struct row_stack stack = row_stack(row);

		folded_add(&folded, row, stack.frames, stack.kernel_frames,
			   row_weight(row, weight));
		free(stack.frames);
	}
	folded_settle(&folded);
	return folded;
}

struct folded folded_of_change(const struct report *before, const struct report *after)
{
	struct folded old = folded_of_report(before), both = folded_of_report(after);

	for (size_t i = 0; i < old.lines.count; i++) {
		struct folded_line line = old.lines.items[i];

		line.weight_before = line.weight;
		line.weight = 0;
		VECTOR_ADD(both.lines, line);
	}
	free(old.lines.items);
	folded_settle(&both);
	return both;
}

void folded_write(const struct folded *folded, FILE *out)
{
	for (size_t i = 0; i < folded->lines.count; i++)
		fprintf(out, "%s %" PRIu64 "\n", folded->lines.items[i].frames,
			folded->lines.items[i].weight);
}

void folded_free(struct folded *folded)
{
	for (size_t i = 0; i < folded->lines.count; i++)
		free(folded->lines.items[i].frames);
	free(folded->lines.items);
	*folded = (struct folded){ 0 };
}

void format_folded(struct printer *printer, const struct report *report)
{
	struct folded folded = folded_of_report(report);

	folded_write(&folded, printer->out);
	folded_free(&folded);
}
