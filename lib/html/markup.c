/* Text and tables. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "html/plot.h"

#define MOST_ITEMS_SHOWN 3
#define MOST_DETAIL_COLUMNS 2
#define LONG_CELL 28 /* letters, past which a name may wrap */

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

struct word column_words(const struct column *column)
{
	static const char *const suffixes[] = { "_ns", "_bytes", "_pct" };
	struct word word;

	snprintf(word.text, sizeof(word.text), "%s", column->name);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		if (text_ends_with(word.text, suffixes[i]))
			word.text[strlen(word.text) - strlen(suffixes[i])] = '\0';
	for (char *at = word.text; (at = strchr(at, '_'));)
		*at = ' ';
	return word;
}

void html_fields(FILE *out, const struct row *row)
{
	fputs("<dl>", out);
	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		if (!row_has(row, number) || column->flags & TEXT_ONLY ||
		    column_is_nested(column) || column->role == ROLE_DIST)
			continue;
		fputs("<div>", out);
		html_element(out, "dt", "%s", column_words(column).text);
		html_element(out, "dd", "%s%s",
			     column->unit == UNIT_TEXT ? row_text(row, number)
			     : unit_is_real(column->unit)
				     ? show_real(row_real(row, number)).text
				     : show_in_column(row_number(row, number), column).text,
			     column->unit == UNIT_PERCENT ? "%" : "");
		fputs("</div>\n", out);
	}
	fputs("</dl>\n", out);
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
	if (!layout->shape->describe && row_has_named(item, "pid"))
		fprintf(out, " (%" PRIu64 ")", row_number_of(item, "pid"));
	for (int i = weight; i >= 0 && i < layout->count; i++) {
		const struct column *column = &layout->columns[i];
		struct word value = show_number(row_number(item, i), column->unit);

		if (column->flags & IS_SIGNED)
			html_element(out, "small", " %lld", (long long)row_number(item, i));
		else if (i == weight)
			html_element(out, "small", " %s%s",
				     column->unit == UNIT_COUNT ? "\u00d7" : "", value.text);
		else if (column->role == ROLE_SUM && layout->is_shown[i] && row_number(item, i) &&
			 column->help)
			html_element(out, "small", ", %s %s", column_words(column).text,
				     value.text);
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

/* A column for each of many lists would make the table wider than a screen. */
static bool share_one_cell(column_set details)
{
	return __builtin_popcountll((uint64_t)details) +
		       __builtin_popcountll((uint64_t)(details >> 64)) >
	       MOST_DETAIL_COLUMNS;
}

static void write_details(FILE *out, const struct row *row, column_set details)
{
	bool is_shared = share_one_cell(details);

	fputs(is_shared ? "<td class=\"l folded\"><details><summary>show</summary>" : "", out);
	for (int i = 0; i < row->layout->count; i++) {
		if (!(details & bit_of(i)))
			continue;
		if (is_shared)
			html_element(out, "b", "%s", column_words(&row->layout->columns[i]).text);
		else
			fputs("<td class=\"l long\">", out);
		if (row_has(row, i) && row->layout->items[i])
			write_list(out, row, row->values[i].table);
		else if (row_has(row, i))
			write_stack(out, row_text(row, i));
		fputs(is_shared ? "" : "</td>", out);
	}
	fputs(is_shared ? "</details></td>" : "", out);
}

static void write_row(FILE *out, struct aligned *cells, const struct row *row, column_set details)
{
	fputs("<tr>", out);
	text_add_cells(cells, row, false);
	for (size_t i = 0; i < cells->cells.count; i++)
		html_element(out,
			     !cells->columns.items[i].is_name            ? "td"
			     : strlen(cells->cells.items[i]) > LONG_CELL ? "td class=\"l long\""
									 : "td class=\"l\"",
			     "%s", cells->cells.items[i]);
	strings_free(&cells->cells);
	write_details(out, row, details);
	fputs("</tr>\n", out);
}

void html_table(FILE *out, const char *title, const struct table *table)
{
	const struct layout *layout = table->layout;
	struct aligned cells = { .keeps_spaces = true };
	column_set details = 0;

	if (!table->rows.count)
		return;
	html_element(out, "h3", "%s", title ? title : layout->name);
	if (layout->shape && layout->shape->help)
		html_element(out, "p class=\"aside\"", "%s", layout->shape->help);
	fputs("\n<div class=\"scroll\"><table><thead><tr>", out);
	text_add_columns(&cells, layout, false);
	for (size_t i = 0; i < cells.columns.count; i++)
		html_element(out, cells.columns.items[i].is_name ? "th class=\"l\"" : "th", "%s",
			     cells.columns.items[i].header);
	for (int i = 0; i < layout->count; i++)
		if (layout->is_shown[i] && any_row_has_detail(table, i))
			details |= bit_of(i);
	if (share_one_cell(details))
		html_element(out, "th class=\"l\"", "details");
	for (int i = 0; !share_one_cell(details) && i < layout->count; i++)
		if (details & bit_of(i))
			html_element(out, "th class=\"l\"", "%s", layout->columns[i].name);
	fputs("</tr></thead><tbody>\n", out);
	for (size_t i = 0; i < table->rows.count; i++)
		write_row(out, &cells, table->rows.items[i], details);
	fputs("</tbody></table></div>\n", out);
	if (table->omitted)
		html_element(out, "p class=\"aside\"", "%" PRIu64 " more not shown.",
			     table->omitted);
	free(cells.columns.items);
}
