/* The text of `account`: one stacked bar, its parts, the counts, and then the rows. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/account/parts.h"
#include "cmd/account/views.h"
#include "base/text.h"
#include "format/text.h"

#define BAR_COLUMNS 78
#define MOST_EXPLAINED 10
#define MOST_SLICES (PARTS + SUBSYSTEMS)

struct slice {
	char name[32];
	uint64_t ns;
};

static int largest_first(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->name, b->name);
}

static void add_slice(struct slice **next, const char *kind, const char *name, uint64_t ns)
{
	if (!ns)
		return;
	snprintf((*next)->name, sizeof((*next)->name), "%s%s", kind, name);
	(*next)++->ns = ns;
}

static size_t slices_of(const struct row *row, struct slice slices[MOST_SLICES])
{
	struct slice *next = slices;

	for (int part = 0; part < PARTS; part++) {
		const char *name = part_name(part);

		if (part >= SUBSYSTEMS) {
			add_slice(&next, "", name, part_ns(row, part));
			continue;
		}
		add_slice(&next, "kernel: ", name,
			  row_map_number(row, COL_SUBSYSTEMS, name, SPLIT_CPU));
		add_slice(&next, "blocked: ", name,
			  row_map_number(row, COL_SUBSYSTEMS, name, SPLIT_BLOCKED));
	}
	sort_items(slices, (size_t)(next - slices), sizeof(*slices), largest_first);
	return (size_t)(next - slices);
}

/* The largest slices each get a fill of their own, which needs no colour. The rest share one. */
static void print_fill(const struct printer *printer, size_t rank, int columns)
{
	static const struct {
		const char *unicode, *ascii;
		int colour;
	} fills[] = {
		{ "█", "#", 34 }, { "▒", "=", 33 }, { "▓", "%", 32 }, { "░", "+", 35 },
		{ "▄", "o", 36 }, { "▀", "~", 31 }, { "·", ".", 39 },
	};

	rank = rank < COUNT_OF(fills) ? rank : COUNT_OF(fills) - 1;
	if (printer->colour)
		fprintf(printer->out, "\033[%dm", fills[rank].colour);
	for (int i = 0; i < columns; i++)
		fputs(printer->unicode ? fills[rank].unicode : fills[rank].ascii, printer->out);
	if (printer->colour)
		fputs("\033[0m", printer->out);
}

static void print_breakdown(const struct printer *printer, const struct row *total)
{
	struct slice slices[MOST_SLICES];
	size_t count = slices_of(total, slices);
	double whole = 0, so_far = 0;
	int drawn = 0;

	for (size_t i = 0; i < count; i++)
		whole += (double)slices[i].ns;
	for (size_t i = 0; i < count; i++) {
		so_far += (double)slices[i].ns;

		int end = (int)(so_far / whole * BAR_COLUMNS + 0.5);

		print_fill(printer, i, end - drawn);
		drawn = end;
	}
	fputs("\n\n", printer->out);
	print_heading(printer, "  %-19s %8s %6s", "PART", "TIME", "SHARE");
	for (size_t i = 0; i < count; i++) {
		print_fill(printer, i, 1);
		fprintf(printer->out, " %-19s %8s %5.1f%%\n", slices[i].name,
			show_ns(slices[i].ns).text, 100 * (double)slices[i].ns / whole);
	}
	fprintf(printer->out, "  %-19s %8s\n", "wall", show_ns(row_number(total, COL_WALL)).text);
}

/* Those that are not 0, named as in JSON but for the unit. */
static void print_counts(const struct printer *printer, const struct row *total)
{
	size_t at = 0;

	for (int number = COL_STEAL; number <= COL_WORK_ITEMS; number++) {
		const struct column *column = &account_columns[number];
		const char *name = column->name;

		if (!row_number(total, number))
			continue;

		size_t length = column->unit == UNIT_COUNT ? strlen(name)
							   : (size_t)(strrchr(name, '_') - name);
		struct word value = show_number(row_number(total, number), column->unit);
		bool starts_line = !at || at + length + strlen(value.text) + 3 > TEXT_COLUMNS;

		fputs(starts_line ? "\n" : "  ", printer->out);
		at = (starts_line ? 0 : at + 2) +
		     (size_t)fprintf(printer->out, "%.*s %s", (int)length, name, value.text);
	}
	if (at)
		fputc('\n', printer->out);
}

static void print_work(const struct printer *printer, const struct row *total)
{
	const struct table *work = row_has(total, COL_WORK) ? total->values[COL_WORK].table : NULL;

	if (!work || !work->rows.count)
		return;
	fputc('\n', printer->out);
	print_heading(printer, "%8s %8s %8s  %s", "ITEMS", "WAITED", "RAN", "WORKQUEUE FUNCTION");
	for (size_t i = 0; i < work->rows.count && i < MOST_EXPLAINED; i++) {
		const struct row *item = work->rows.items[i];
		const char *name = row_text(item, WORKED_FUNCTION);

		fprintf(printer->out, "%8s %8s %8s  %.50s\n",
			show_count(row_number(item, WORKED_COUNT)).text,
			show_ns(row_number(item, WORKED_WAIT)).text,
			show_ns(row_number(item, WORKED_RUN)).text, name ? name : "-");
	}
	if (work->rows.count > MOST_EXPLAINED)
		fprintf(printer->out, "(%zu more not shown; --json has all.)\n",
			work->rows.count - MOST_EXPLAINED);
}

static void print_explanation(const struct printer *printer, const char *lead, char *words)
{
	if (words && *words)
		text_wrap(printer->out, lead, "    ", words);
	free(words);
}

/* At 80 columns the table has no room for it. */
static void print_median(const struct printer *printer, const struct row *row)
{
	uint64_t median;

	if (row_has(row, COL_LATENCY) &&
	    hist_statistic(row->values[COL_LATENCY].hist, STAT_P50, &median))
		fprintf(printer->out, ", median %s", show_ns(median).text);
}

static void explain_actions(const struct printer *printer, const struct table *rows)
{
	fputc('\n', printer->out);
	print_heading(printer, "The mean action, and its tail against its median");
	for (size_t i = 0; i < rows->rows.count && i < MOST_EXPLAINED; i++) {
		const struct row *row = rows->rows.items[i];
		const char *name = row_text(row, COL_ACTION);
		int task = row_has(row, COL_TID) ? COL_TID : COL_PID;
		char *shown =
			text_shorten(name && *name       ? name
				     : row_is_other(row) ? "(other)"
							 : "-",
				     printer->width > 30 ? printer->width - 30 : printer->width);

		fputs(shown, printer->out);
		if (row_has(row, task))
			fprintf(printer->out, " in %" PRIu64, row_number(row, task));
		print_median(printer, row);
		fputc('\n', printer->out);
		print_explanation(printer, "  ", parts_in_words(row, row_number(row, COL_COUNT)));
		print_explanation(printer, "  ", tail_in_words(row));
		free(shown);
	}
	if (rows->rows.count > MOST_EXPLAINED)
		fprintf(printer->out, "(%zu more not shown; --json has all.)\n",
			rows->rows.count - MOST_EXPLAINED);
}

void account_print(const struct printer *printer, const struct report *report)
{
	const struct row *total = report->total;

	fputc('\n', printer->out);
	if (!report->rows->rows.count || !total) {
		fprintf(printer->out, "%s\n", report->style.nothing);
		return;
	}
	if (row_has(total, COL_LATENCY) && total->values[COL_LATENCY].hist->count) {
		text_histogram(printer, total->values[COL_LATENCY].hist, UNIT_NS);
		fputc('\n', printer->out);
	}
	print_breakdown(printer, total);
	print_counts(printer, total);
	print_work(printer, total);
	text_table(printer, report->rows, NULL);
	if (report->rows->layout->is_shown[COL_TAIL_PARTS])
		explain_actions(printer, report->rows);
}

static char *values_in_words(const struct row *event)
{
	const struct table *values =
		row_has(event, COL_VALUES) ? event->values[COL_VALUES].table : NULL;
	char *words;
	size_t size;
	FILE *out = memory_stream(&words, &size);

	for (size_t i = 0; values && i < values->rows.count; i++)
		fprintf(out, "%s%s=%" PRId64, i ? " " : "",
			row_text(values->rows.items[i], GIVEN_NAME),
			(int64_t)row_number(values->rows.items[i], GIVEN_VALUE));
	memory_stream_close(out);
	return words;
}

/* An event's breakdown is too wide for a table, so it takes lines of its own. */
void account_print_events(const struct printer *printer, const struct table *events)
{
	for (size_t i = 0; i < events->rows.count; i++) {
		const struct row *event = events->rows.items[i];
		const char *name = row_text(event, COL_ACTION), *hex = row_text(event, COL_ID_HEX);
		char *id = row_has(event, COL_ID) || !hex
				   ? xstrdup(show_count(row_number(event, COL_ID)).text)
				   : xasprintf("0x%s", hex);
		char *values = values_in_words(event);
		char *head = xasprintf(
			"%s %s took %s in pid %s %s", name && *name ? name : "-", id,
			show_ns(row_number(event, COL_LATENCY)).text,
			row_has(event, COL_PID) ? show_count(row_number(event, COL_PID)).text : "-",
			values);
		char *time =
			xasprintf("%s  ", show_time_of_day(row_number(event, COL_TIME), 3).text);

		print_explanation(printer, time, head);
		print_explanation(printer, "  ", parts_in_words(event, 1));
		free(time);
		free(values);
		free(id);
	}
}
