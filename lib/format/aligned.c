#include "format/aligned.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define NARROWEST_NAME 10
#define WRAP_INDENT 8
#define BOLD "\033[1m"
#define PLAIN "\033[0m"

void print_heading(const struct printer *printer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *whole = xvasprintf(format, arguments);
	va_end(arguments);

	char *line = text_shorten(whole, printer->width);

	fprintf(printer->out, printer->colour ? BOLD "%s" PLAIN "\n" : "%s\n", line);
	free(line);
	free(whole);
}

static void widen(struct aligned_column *column, const char *text)
{
	size_t width = text_width(text);

	if (width > column->width)
		column->width = width;
}

void aligned_add_column(struct aligned *table, struct aligned_column column)
{
	column.width = column.least_width;
	widen(&column, column.header);
	VECTOR_ADD(table->columns, column);
}

void aligned_add_cell(struct aligned *table, const char *text)
{
	size_t column = table->cells.count % table->columns.count;

	strings_add(&table->cells, text && text[strspn(text, " ")] ? text : "-");

	char *cell = table->cells.items[table->cells.count - 1];

	/* Only the last cell may hold a space, or awk would miscount the fields. */
	for (char *at = cell;
	     !table->keeps_spaces && column + 1 < table->columns.count && (at = strchr(at, ' '));)
		*at = '_';
	widen(&table->columns.items[column], cell);
}

static size_t width_of(const struct aligned *table, size_t gap, bool at_narrowest)
{
	size_t width = 0;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct aligned_column *column = &table->columns.items[i];

		if (!column->dropped)
			width += gap +
				 (at_narrowest && column->is_name && column->width > NARROWEST_NAME
					  ? NARROWEST_NAME
					  : column->width);
	}
	return width - gap;
}

static struct aligned_column *widest_name(struct aligned *table)
{
	struct aligned_column *widest = NULL;

	for (size_t i = 0; i < table->columns.count; i++) {
		struct aligned_column *column = &table->columns.items[i];

		if (column->is_name && !column->dropped && column->width > NARROWEST_NAME &&
		    (!widest || column->width > widest->width))
			widest = column;
	}
	return widest;
}

/* Returns the gap between columns. */
static size_t fit(struct aligned *table, size_t width)
{
	if (width_of(table, 2, false) <= width)
		return 2;
	for (size_t i = 0; i < table->columns.count && width_of(table, 1, true) > width; i++)
		table->columns.items[i].dropped = table->columns.items[i].is_detail;
	for (struct aligned_column *column;
	     width_of(table, 1, false) > width && (column = widest_name(table));)
		column->width--;
	return 1;
}

static void print_spaces(FILE *out, size_t count)
{
	while (count--)
		putc_unlocked(' ', out);
}

/* Returns whether it cut a name. */
static bool print_line(const struct aligned *table, const struct printer *printer, size_t gap,
		       const char *const *cells)
{
	size_t pending = 0;
	bool cut = false, first = true;

	for (size_t i = 0; i < table->columns.count; i++) {
		const struct aligned_column *column = &table->columns.items[i];
		size_t width = column->width, needed = text_width(cells[i]);

		if (column->dropped)
			continue;
		pending += first ? 0 : gap;
		first = false;
		if (table->last_may_wrap && i + 1 == table->columns.count && needed > width) {
			fputc('\n', printer->out);
			pending = WRAP_INDENT;
			width = printer->width - WRAP_INDENT;
		}

		char *shorter = needed > width ? text_shorten(cells[i], width) : NULL;
		size_t used = shorter ? text_width(shorter) : needed;
		size_t padding = width > used ? width - used : 0;

		cut |= used < needed;
		print_spaces(printer->out, pending + (column->is_name ? 0 : padding));
		fputs(shorter ? shorter : cells[i], printer->out);
		pending = column->is_name ? padding : 0;
		free(shorter);
	}
	return cut;
}

void aligned_print(struct aligned *table, const struct printer *printer)
{
	const char **headers = xcalloc(table->columns.count, sizeof(char *));
	size_t gap = fit(table, printer->width);
	bool cut = false;

	for (size_t i = 0; i < table->columns.count; i++)
		headers[i] = table->columns.items[i].header;
	if (!table->without_header) {
		fputs(printer->colour ? BOLD : "", printer->out);
		print_line(table, printer, gap, headers);
		fputs(printer->colour ? PLAIN "\n" : "\n", printer->out);
	}
	for (size_t at = 0; at < table->cells.count; at += table->columns.count) {
		cut |= print_line(table, printer, gap,
				  (const char *const *)&table->cells.items[at]);
		fputc('\n', printer->out);
	}
	if (cut)
		fputs("(Names with .. are shortened; --wide shows them whole.)\n", printer->out);
	free(headers);
	free(table->columns.items);
	strings_free(&table->cells);
}
