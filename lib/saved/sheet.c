#include "saved/sheet.h"

#include <assert.h>
#include <string.h>

#define EVERY_KEY (~0U)

static const struct column added_columns[ADDED_COLUMNS] = {
	[ADDED_HOST] = { .name = "host",
			 .header = "HOST",
			 .help = "The machine.",
			 .role = ROLE_KEY,
			 .unit = UNIT_TEXT },
	[ADDED_STAMP] = { .name = "stamp", .role = ROLE_LABEL, .unit = UNIT_TIME },
	[ADDED_WEIGHT] = { .name = "weight", .role = ROLE_SUM, .unit = UNIT_NS },
	[ADDED_PARTS] = { .name = "parts", .role = ROLE_SUM, .unit = UNIT_COUNT },
};

static void add_columns(struct layout *layout)
{
	size_t old = (size_t)layout->count, count = old + ADDED_COLUMNS, room = old;

	assert(count <= MAX_COLUMNS);
	for (size_t i = 0; i < old; i++)
		if (layout->columns[i].role == ROLE_LIST)
			add_columns(layout->items[i]);
	layout->columns = vector_reserve(layout->columns, &room, count, sizeof(struct column));
	room = old;
	layout->items = vector_reserve(layout->items, &room, count, sizeof(struct layout *));
	memcpy(layout->columns + old, added_columns, sizeof(added_columns));
	memset(layout->items + old, 0, ADDED_COLUMNS * sizeof(struct layout *));
	layout->count = (int)count;
	memmove(layout->shown + 1, layout->shown, (size_t)layout->shown_count++ * sizeof(int));
	layout->shown[0] = added_column(layout, ADDED_HOST);
	layout->is_shown[layout->shown[0]] = true;
}

struct sheet sheet_standard(const struct command *command, unsigned int table)
{
	struct layout *layout = layout_standard(command->columns, table, EVERY_KEY);

	layout->columns[COL_COMM].role = ROLE_LABEL;
	add_columns(layout);
	return (struct sheet){ .layout = layout, .table = table };
}

struct sheet sheet_of_shape(const struct shape *shape)
{
	struct layout *layout = layout_of_shape(shape);

	add_columns(layout);
	return (struct sheet){ .layout = layout };
}

static uint64_t key_columns(const struct layout *layout, unsigned int by, unsigned int without)
{
	uint64_t columns = 0;

	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column->by & by && column_names_row(column) && !(column->flags & without))
			columns |= bit_of(layout->shown[i]);
	}
	return columns;
}

uint64_t sheet_key_columns(const struct sheet *sheet, unsigned int by)
{
	return key_columns(sheet->layout, by, TEXT_ONLY);
}

unsigned int sheet_possible_by(const struct sheet *sheet, uint64_t members)
{
	unsigned int by = 0;

	for (unsigned int bit = 1; bit; bit <<= 1) {
		uint64_t needed = key_columns(sheet->layout, bit, TEXT_ONLY | ONLY_IF_SET);

		if (needed && !(needed & ~members))
			by |= bit;
	}
	return by;
}

unsigned int sheet_least_by(const struct sheet *sheet, unsigned int by)
{
	uint64_t columns = sheet_key_columns(sheet, by);

	for (unsigned int bit = 1; bit; bit <<= 1)
		if (by & bit && sheet_key_columns(sheet, by & ~bit) == columns)
			by &= ~bit;
	return by;
}

bool layout_has_pids(const struct layout *layout)
{
	return layout_find(layout, "pid") >= 0 || layout_find(layout, "tid") >= 0;
}

static void hide(struct layout *layout, uint64_t columns)
{
	int kept = 0;

	for (int i = 0; i < layout->shown_count; i++)
		if (columns & bit_of(layout->shown[i]))
			layout->is_shown[layout->shown[i]] = false;
		else
			layout->shown[kept++] = layout->shown[i];
	layout->shown_count = kept;
}

static void narrow_lists(struct layout *layout, bool has_many_hosts)
{
	for (int i = 0; i < layout->count; i++) {
		struct layout *items = layout->items[i];

		if (layout->columns[i].role != ROLE_LIST)
			continue;
		if (!has_many_hosts || !layout_has_pids(items))
			hide(items, bit_of(added_column(items, ADDED_HOST)));
		narrow_lists(items, has_many_hosts);
	}
}

static bool is_left_out(const struct sheet *sheet, int number, unsigned int by)
{
	const struct column *column = &sheet->layout->columns[number];

	if (!column->by || !sheet->table)
		return false;
	if (sheet->table == IN_ROWS)
		return !(column->by & by) &&
		       (column_names_row(column) || !(sheet->present & bit_of(number)));
	return number < COL_OWN && !(sheet->present & bit_of(number)) &&
	       !(column->by & (sheet->present ? BY_THREAD : by | BY_THREAD));
}

void sheet_narrow(struct sheet *sheet, unsigned int by, bool with_host, bool has_many_hosts)
{
	struct layout *layout = sheet->layout;
	int host = added_column(layout, ADDED_HOST);
	uint64_t hidden = with_host ? 0 : bit_of(host);

	for (int i = 0; i < host; i++) {
		struct column *column = &layout->columns[i];

		if (is_left_out(sheet, i, by))
			hidden |= bit_of(i);
		if (column->flags & TEXT_ONLY)
			continue;
		if (sheet->absent & bit_of(i))
			column->flags |= ONLY_IF_SET;
		/* Text has no room for columns that would hold only dashes. */
		if (sheet->table == IN_ROWS && sheet->present &&
		    !((column_names_row(column) ? sheet->present : sheet->valued) & bit_of(i)) &&
		    !(column_names_row(column) && column->by)) {
			column->header = NULL;
			memset(column->statistics, 0, sizeof(column->statistics));
		}
	}
	hide(layout, hidden);
	narrow_lists(layout, has_many_hosts);
}
