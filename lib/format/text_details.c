/* The lists inside rows, as one short table of the items that matter most. */
#include <stdlib.h>

#include "base/text.h"
#include "format/text.h"

#define MOST_LINES 10
#define MOST_PER_ROW 3

struct detail {
	const struct row *row;
	const struct row *item;
	uint64_t weight;
	size_t position;
};

struct details {
	struct detail *items;
	size_t count;
	size_t capacity;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct detail *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->position, b->position);
}

static int in_row_order(const void *left, const void *right)
{
	const struct detail *a = left, *b = right;

	return a->position != b->position ? COMPARE(a->position, b->position)
					  : COMPARE(b->weight, a->weight);
}

/* What the items are a share of: the row's total time, or its count. */
static uint64_t whole_of(const struct row *row, enum unit unit)
{
	int dist = layout_first(row->layout, ROLE_DIST);

	if (unit != UNIT_COUNT && row_has(row, dist))
		return row->values[dist].hist->sum;
	return row_number(row, layout_first(row->layout, ROLE_SUM));
}

/* Adds the row's heaviest items, and returns how many it has in all. */
static size_t collect(struct details *details, const struct row *row, size_t position)
{
	size_t first = details->count, found = 0;

	for (int i = 0; i < row->layout->count; i++) {
		if (!row->layout->items[i] || !row_has(row, i))
			continue;

		const struct table *list = row->values[i].table;
		int weight = list_weight_column(list->layout);
		enum unit unit = list->layout->columns[weight].unit;
		/* One error in a million is worth a line; a millionth of the time is not. */
		uint64_t least = unit == UNIT_COUNT ? 0 : whole_of(row, unit) / 100;

		for (size_t n = 0; n < list->rows.count; n++) {
			const struct row *item = list->rows.items[n];
			struct detail detail = { row, item, row_number(item, weight), position };

			found++;
			if (detail.weight >= least)
				VECTOR_ADD(*details, detail);
		}
	}

	size_t added = details->count - first;

	if (added)
		sort_items(details->items + first, added, sizeof(struct detail), heaviest_first);
	if (added > MOST_PER_ROW)
		details->count = first + MOST_PER_ROW;
	return found;
}

char *text_describe(const struct row *row, const struct row *item)
{
	const struct shape *shape = item->layout->shape;
	const char *host = row_text(item, layout_find(item->layout, "host"));
	const char *name = NULL;

	for (int i = 0; !name && i < item->layout->count; i++)
		name = item->layout->columns[i].unit == UNIT_TEXT &&
				       column_names_row(&item->layout->columns[i])
			       ? row_text(item, i)
			       : NULL;

	char *words = shape->describe ? shape->describe(item) : xstrdup(name ? name : "-");

	/* In a row of several hosts, a pid alone would name no process. */
	if (!host || row_has(row, layout_find(row->layout, "host")))
		return words;

	char *placed = xasprintf("%s on %s", words, host);

	free(words);
	return placed;
}

char *text_main_detail(const struct row *row)
{
	struct details details = { 0 };

	collect(&details, row, 0);

	char *words = details.count ? text_describe(row, details.items[0].item) : NULL;

	free(details.items);
	return words;
}

static void add_line(struct aligned *table, const struct detail *detail, enum unit unit)
{
	uint64_t whole = whole_of(detail->row, unit);
	double share = whole ? 100.0 * (double)detail->weight / (double)whole : 0;
	char *words = text_describe(detail->row, detail->item);
	char *percent =
		share < 0.5 ? xstrdup("<1%") : xasprintf("%.0f%%", share < 100 ? share : 100);

	text_add_cells(table, detail->row, true);
	aligned_add_cell(table, show_number(detail->weight, unit).text);
	aligned_add_cell(table, whole ? percent : NULL);
	aligned_add_cell(table, words);
	free(percent);
	free(words);
}

void text_details(const struct printer *printer, const char *title, const struct table *rows)
{
	struct details details = { 0 };
	struct aligned table = { .last_may_wrap = true };
	size_t found = 0;

	for (size_t i = 0; i < rows->rows.count; i++)
		found += collect(&details, rows->rows.items[i], i);
	if (!details.count)
		return;
	sort_items(details.items, details.count, sizeof(struct detail), heaviest_first);
	if (details.count > MOST_LINES)
		details.count = MOST_LINES;
	sort_items(details.items, details.count, sizeof(struct detail), in_row_order);

	const struct layout *items = details.items[0].item->layout;
	const struct column *weight = &items->columns[list_weight_column(items)];

	text_add_columns(&table, rows->layout, true);
	aligned_add_column(&table, (struct aligned_column){ .header = weight->header });
	aligned_add_column(&table, (struct aligned_column){ .header = "SHARE" });
	aligned_add_column(&table,
			   (struct aligned_column){ .header = items->title, .is_name = true });
	for (size_t i = 0; i < details.count; i++)
		add_line(&table, &details.items[i], weight->unit);
	fputc('\n', printer->out);
	print_heading(printer, "%s", title);
	aligned_print(&table, printer);
	if (found > details.count)
		fprintf(printer->out, "(%zu smaller not shown; --json has all.)\n",
			found - details.count);
	free(details.items);
}

void text_maps_of_total(const struct printer *printer, const struct row *total)
{
	int column = layout_first(total->layout, ROLE_MAP);

	if (!row_has(total, column) || !total->values[column].table->rows.count)
		return;

	const struct table *map = total->values[column].table;
	char *words;
	size_t size;
	FILE *out = memory_stream(&words, &size);

	for (size_t i = 0; i < map->rows.count; i++)
		fprintf(out, " %s=%s", row_text(map->rows.items[i], 0),
			show_count(row_number(map->rows.items[i], list_weight_column(map->layout)))
				.text);
	memory_stream_close(out);

	char *lead =
		xasprintf("\nAll %s, of hidden rows too: ", total->layout->columns[column].name);

	text_wrap(printer->out, lead, "  ", words);
	free(lead);
	free(words);
}
