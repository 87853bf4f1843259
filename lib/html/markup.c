/* Text and tables. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "html/plot.h"

#define MOST_ITEMS_SHOWN 3

void html_text(FILE *out, const char *text)
{
	char *clean = text_clean(text);

	for (const char *at = clean; *at; at++)
		if (strchr("&<>\"'", *at))
			fprintf(out, "&#%d;", *at);
		else
			fputc(*at, out);
	free(clean);
}

void html_element(FILE *out, const char *tag, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = xvasprintf(format, arguments);
	va_end(arguments);

	fprintf(out, "<%s>", tag);
	html_text(out, text);
	fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
	free(text);
}

static bool is_detail(const struct column *column)
{
	return column->flags & IS_STACK ||
	       (column_is_nested(column) && !(column->flags & TEXT_ONLY));
}

static bool any_row_has_detail(const struct table *table, int number)
{
	const struct column *column = &table->layout->columns[number];

	for (size_t i = 0; is_detail(column) && i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (row_has(row, number) &&
		    (column->flags & IS_STACK || row->values[number].table->rows.count))
			return true;
	}
	return false;
}

static void write_stack(FILE *out, const char *stack)
{
	for (size_t end = strlen(stack); end;) {
		const char *mark = memrchr(stack, ';', end), *frame = mark ? mark + 1 : stack;
		bool is_leaf = !stack[end];

		fputs(is_leaf ? "<details>" : "", out);
		html_element(out, is_leaf ? "summary" : "div", "%.*s", (int)(stack + end - frame),
			     frame);
		end = mark ? (size_t)(mark - stack) : 0;
	}
	fputs(*stack ? "</details>" : "", out);
}

static void write_item(FILE *out, const struct row *row, const struct row *item)
{
	const struct layout *layout = item->layout;
	int weight = list_weight_column(layout);
	char *words = text_describe(row, item);

	fputs("<div>", out);
	html_text(out, words);
	for (int i = weight; i >= 0 && i < layout->count; i++) {
		const struct column *column = &layout->columns[i];

		if (column->flags & IS_SIGNED)
			html_element(out, "small", " %lld", (long long)row_number(item, i));
		else if (column->role == ROLE_SUM && layout->is_shown[i] &&
			 (i == weight || row_number(item, i)))
			html_element(out, "small", " %s%s%s", i == weight ? "" : column->name,
				     i == weight ? "" : " ",
				     show_number(row_number(item, i), column->unit).text);
	}
	fputs("</div>", out);
	free(words);
}

static void write_list(FILE *out, const struct row *row, const struct table *list)
{
	for (size_t i = 0; i < list->rows.count; i++) {
		if (i == MOST_ITEMS_SHOWN)
			fprintf(out, "<details><summary>%zu more</summary>", list->rows.count - i);
		write_item(out, row, list->rows.items[i]);
	}
	fputs(list->rows.count > MOST_ITEMS_SHOWN ? "</details>" : "", out);
}

static void write_row(FILE *out, struct aligned *cells, const struct row *row, uint64_t details)
{
	fputs("<tr>", out);
	text_add_cells(cells, row, false);
	for (size_t i = 0; i < cells->cells.count; i++)
		html_element(out, cells->columns.items[i].is_name ? "td class=\"l\"" : "td", "%s",
			     cells->cells.items[i]);
	strings_free(&cells->cells);
	for (int i = 0; i < row->layout->count; i++) {
		if (!(details >> i & 1))
			continue;
		fputs("<td class=\"l\">", out);
		if (row_has(row, i) && row->layout->items[i])
			write_list(out, row, row->values[i].table);
		else if (row_has(row, i))
			write_stack(out, row_text(row, i));
		fputs("</td>", out);
	}
	fputs("</tr>\n", out);
}

void html_table(FILE *out, const char *title, const struct table *table)
{
	const struct layout *layout = table->layout;
	struct aligned cells = { .keeps_spaces = true };
	uint64_t details = 0;

	if (!table->rows.count)
		return;
	if (title)
		html_element(out, "h3", "%s", title);
	fputs("\n<div class=\"scroll\"><table><thead><tr>", out);
	text_add_columns(&cells, layout, false);
	for (size_t i = 0; i < cells.columns.count; i++)
		html_element(out, cells.columns.items[i].is_name ? "th class=\"l\"" : "th", "%s",
			     cells.columns.items[i].header);
	for (int i = 0; i < layout->count; i++)
		if (layout->is_shown[i] && any_row_has_detail(table, i)) {
			details |= UINT64_C(1) << i;
			html_element(out, "th class=\"l\"", "%s", layout->columns[i].name);
		}
	fputs("</tr></thead><tbody>\n", out);
	for (size_t i = 0; i < table->rows.count; i++)
		write_row(out, &cells, table->rows.items[i], details);
	fputs("</tbody></table></div>\n", out);
	if (table->omitted)
		html_element(out, "p class=\"aside\"", "%" PRIu64 " more not shown.",
			     table->omitted);
	free(cells.columns.items);
}
