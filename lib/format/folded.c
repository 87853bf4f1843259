#include "format/folded.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int stack_column_among(const struct column *columns, int first, int count)
{
	for (int i = first; i < count && columns[i].name; i++)
		if (columns[i].flags & IS_STACK)
			return i;
	return -1;
}

static int stack_column_of(const struct layout *layout)
{
	return stack_column_among(layout->columns, COL_OWN, layout->count);
}

int folded_weight_column(const struct report *report)
{
	return report->style.weight ? layout_find(report->rows->layout, report->style.weight)
				    : report_first_sum(report);
}

/* A column that comes with the stack, such as its innermost function, would only repeat it. */
static bool makes_a_frame(const struct row *row, int number, int stack)
{
	const struct column *column = &row->layout->columns[number];

	return row_has(row, number) && column_names_row(column) && column->header &&
	       !(column->flags & TEXT_ONLY) && !(column->by & row->layout->columns[stack].by) &&
	       (column->unit == UNIT_TEXT || number == COL_CPU);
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
	int stack = stack_column_of(layout);
	size_t count = 0;

	for (int i = -1; i < layout->shown_count; i++) {
		int number = i < 0 ? COL_CGROUP : layout->shown[i];

		if ((i < 0 || number != COL_CGROUP) && makes_a_frame(row, number, stack)) {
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
	int stack = stack_column_of(table->layout), weight = folded_weight_column(report);
	/* Commands that do not count them have only kernel stacks. */
	int kernel_frames = layout_find(table->layout, "kernel_frames");
	struct folded folded = { 0 };

	for (size_t i = 0; stack >= 0 && table->layout->is_shown[stack] && i < table->rows.count;
	     i++) {
		const struct row *row = table->rows.items[i];

		folded_add(&folded, row, row_text(row, stack),
			   kernel_frames < 0 ? SIZE_MAX : row_number(row, kernel_frames),
			   row_number(row, weight));
	}
	folded_settle(&folded);
	return folded;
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
