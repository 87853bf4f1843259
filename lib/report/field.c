#include "report/field.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/suggest.h"

static bool find_statistic(const char *name, enum statistic *statistic)
{
	if (strcasecmp(name, "p99.9") == 0)
		name = statistic_names[STAT_P999];
	for (int i = 0; i < STATISTICS; i++)
		if (strcasecmp(name, statistic_names[i]) == 0) {
			*statistic = (enum statistic)i;
			return true;
		}
	return false;
}

/* Takes the name of JSON, of CSV, or of the header in text. */
static bool match_column(const struct column *column, const char *name, struct field *field)
{
	size_t length = strlen(column->name);
	const char *rest = strncmp(name, column->name, length) == 0 ? name + length : NULL;

	if ((rest && !*rest) || (column->header && strcasecmp(name, column->header) == 0))
		return true;
	if (column->role == ROLE_MAP && rest && *rest == '.' && rest[1])
		return snprintf(field->item, sizeof(field->item), "%s", rest + 1) <
		       (int)sizeof(field->item);
	if (column->role != ROLE_DIST)
		return false;
	for (int i = 0; i < STATISTICS; i++)
		if (column->statistics[i] && strcasecmp(name, column->statistics[i]) == 0) {
			field->statistic = (enum statistic)i;
			return true;
		}
	return rest && (*rest == '.' || *rest == '_') &&
	       find_statistic(rest + 1, &field->statistic);
}

void field_names(const struct layout *layout, struct strings *names)
{
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (!(column->flags & (TEXT_ONLY | ONLY_IF_SET)))
			strings_add(names, column->name);
	}
	for (int i = STAT_SUM; i < STATISTICS && layout_first(layout, ROLE_DIST) >= 0; i++)
		if (!strings_have(names, statistic_names[i]))
			strings_add(names, statistic_names[i]);
}

/* A mistyped key would read as 0, and so pass every limit. */
static int check_item(const struct layout *layout, const struct field *field, struct error *error)
{
	const struct layout *items = layout->items[field->column];
	struct strings keys = { 0 };

	if (!field->item[0] || !items->shape->list_keys)
		return 0;
	items->shape->list_keys(&keys);
	if (!strings_have(&keys, field->item))
		return fail_unknown(error, items->columns[0].name, field->item, &keys);
	strings_free(&keys);
	return 0;
}

int field_parse(const struct layout *layout, const char *name, struct field *field,
		struct error *error)
{
	struct strings known = { 0 };

	*field = (struct field){ .column = layout_find(layout, name), .statistic = STAT_SUM };
	if (field->column >= 0)
		return 0;
	field->column = layout_first(layout, ROLE_DIST);
	if (field->column >= 0 && strcasecmp(name, "count") != 0 &&
	    find_statistic(name, &field->statistic))
		return 0;
	for (int i = 0; i < layout->shown_count; i++) {
		field->column = layout->shown[i];
		if (match_column(&layout->columns[field->column], name, field))
			return check_item(layout, field, error);
	}
	field_names(layout, &known);
	return fail_unknown(error, "column", name, &known);
}

int list_weight_column(const struct layout *items)
{
	return layout_first(items, ROLE_SUM);
}

enum unit field_unit(const struct layout *layout, const struct field *field)
{
	const struct column *column = &layout->columns[field->column];
	const struct layout *items = layout->items[field->column];

	if (column_is_nested(column))
		return items->columns[list_weight_column(items)].unit;
	return column->role == ROLE_DIST && field->statistic == STAT_COUNT ? UNIT_COUNT
									   : column->unit;
}

static uint64_t list_weight(const struct table *list, const char *item)
{
	int weight = list_weight_column(list->layout);
	uint64_t sum = 0;

	for (size_t i = 0; i < list->rows.count; i++) {
		const struct row *row = list->rows.items[i];

		if (*item && (!row_has(row, 0) || strcmp(row->values[0].text, item) != 0))
			continue;
		for (int number = 0; number < list->layout->count; number++)
			if (number == weight || list->layout->columns[number].flags & ADDS_WEIGHT)
				sum += row_number(row, number);
	}
	return sum;
}

bool field_read(const struct row *row, const struct field *field, long double *value)
{
	const struct column *column = &row->layout->columns[field->column];
	union value stored = row->values[field->column];
	uint64_t number = stored.number;

	if (!row_has(row, field->column))
		return false;
	if (column_is_nested(column))
		number = list_weight(stored.table, field->item);
	else if (column->role == ROLE_DIST &&
		 !hist_statistic(stored.hist, field->statistic, &number))
		return false;
	else if (column->unit == UNIT_TEXT)
		return false;
	if (column->role != ROLE_DIST && unit_is_real(column->unit))
		*value = stored.real;
	else
		*value = column->flags & IS_SIGNED ? (long double)(int64_t)number : number;
	return true;
}

struct ranked {
	struct row *row;
	const char *text;
	long double value;
	uint64_t tie_breaker;
	size_t position;
	int group;
};

/* Ties go by the keys, so that equal reports print alike. */
static int compare_keys(const struct row *a, const struct row *b)
{
	for (int i = 0; i < a->layout->shown_count; i++) {
		int number = a->layout->shown[i];
		const struct column *column = &a->layout->columns[number];
		int order = COMPARE(row_has(b, number), row_has(a, number));

		if (column->role != ROLE_KEY)
			continue;
		if (!order && row_has(a, number))
			order = column->unit == UNIT_TEXT
					? strverscmp(a->values[number].text, b->values[number].text)
					: COMPARE(a->values[number].number,
						  b->values[number].number);
		if (order)
			return order;
	}
	return 0;
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	int order = COMPARE(a->group, b->group);

	if (!order)
		order = a->text && b->text ? strverscmp(a->text, b->text)
					   : COMPARE(a->value, b->value);
	if (!order)
		order = COMPARE(b->tie_breaker, a->tie_breaker);
	if (!order)
		order = compare_keys(a->row, b->row);
	return order ? order : COMPARE(a->position, b->position);
}

static uint64_t number_with_flag(const struct row *row, unsigned int flag)
{
	for (int i = 0; i < row->layout->count; i++)
		if (row->layout->columns[i].flags & flag && row_has(row, i))
			return row_number(row, i);
	return 0;
}

void table_sort(struct table *table, const struct field *field)
{
	if (field->column < 0)
		return;

	const struct column *column = &table->layout->columns[field->column];
	bool names = column_names_row(column);
	struct ranked *ranks = xcalloc(table->rows.count, sizeof(*ranks));

	for (size_t i = 0; i < table->rows.count; i++) {
		struct ranked *rank = &ranks[i];

		*rank = (struct ranked){ .row = table->rows.items[i], .position = i };
		if (names && column->unit == UNIT_TEXT)
			rank->text = row_text(rank->row, field->column);

		bool known = rank->text || field_read(rank->row, field, &rank->value);

		rank->value = names ? rank->value : -rank->value;
		rank->tie_breaker = number_with_flag(rank->row, BREAKS_TIES);
		rank->group = row_is_other(rank->row) ? 3
			      : !known                ? 2
				       : number_with_flag(rank->row, SORTS_LAST) != 0;
	}
	sort_items(ranks, table->rows.count, sizeof(*ranks), compare_ranked);
	for (size_t i = 0; i < table->rows.count; i++)
		table->rows.items[i] = ranks[i].row;
	free(ranks);
}

void row_sort_lists(struct row *row)
{
	for (int i = 0; i < row->layout->count; i++) {
		const struct layout *items = row->layout->items[i];

		if (items && row_has(row, i) && items->shape->sort)
			table_sort(row->values[i].table,
				   &(struct field){
					   .column = layout_find(items, items->shape->sort) });
	}
}
