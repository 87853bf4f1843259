#include "cmd/triage/cells.h"

#include <string.h>

#include "bpf/abi/grid.h"

const struct row *const *rows_of(const struct table *table)
{
	return table && table->rows.count ? (const struct row *const *)table->rows.items : NULL;
}

const struct row *const *rows_end(const struct table *table)
{
	return rows_of(table) ? rows_of(table) + table->rows.count : NULL;
}

const struct row *next_row(const struct row *const **at, const struct row *const *end)
{
	while (*at != end) {
		const struct row *row = *(*at)++;

		if (!row_is_other(row))
			return row;
	}
	return NULL;
}

static const union value *value_in(const struct row *row, const char *column)
{
	int number = row ? row_column(row, column) : -1;

	return row && row_has(row, number) ? &row->values[number] : NULL;
}

uint64_t number_in(const struct row *row, const char *column)
{
	return row ? row_number_of(row, column) : 0;
}

double real_in(const struct row *row, const char *column)
{
	return value_in(row, column) ? row_real(row, row_column(row, column)) : 0;
}

const char *text_in(const struct row *row, const char *column)
{
	return row ? row_text_of(row, column) : NULL;
}

const struct hist *hist_in(const struct row *row, const char *column)
{
	static const struct hist empty;
	const union value *value = value_in(row, column);

	return value ? value->hist : &empty;
}

const struct table *list_in(const struct row *row, const char *column)
{
	const union value *value = value_in(row, column);

	return value ? value->table : NULL;
}

bool text_is(const struct row *row, const char *column, const char *words)
{
	const char *text = text_in(row, column);

	for (size_t length; text && *words; words += length + (words[length] == ' ')) {
		length = strcspn(words, " ");
		if (strlen(text) == length && strncmp(text, words, length) == 0)
			return true;
	}
	return false;
}

const struct row *heaviest_in(const struct row *row, const char *list)
{
	const struct table *items = list_in(row, list);
	int weight = items ? list_weight_column(items->layout) : -1;
	const struct row *heaviest = NULL;

	FOR_EACH_ROW(item, items)
		if (!heaviest || row_number(item, weight) > row_number(heaviest, weight))
			heaviest = item;
	return heaviest;
}

/* From the side that holds less, so that a sum which is nearly all tail comes out exact. */
struct tail tail_of(const struct hist *hist, uint64_t least)
{
	struct tail tail = { 0 };
	uint64_t below = 0;

	for (size_t i = 0; i < hist->buckets.count; i++) {
		struct bucket bucket = hist->buckets.items[i];
		uint64_t low = grid_low(bucket.index);
		uint64_t middle =
			bucket.index < GRID_LAST ? (low + grid_low(bucket.index + 1)) / 2 : low;

		if (middle < least) {
			below += middle * bucket.count;
		} else {
			tail.count += bucket.count;
			tail.sum += middle * bucket.count;
		}
	}
	if (below < tail.sum && below < hist->sum)
		tail.sum = hist->sum - below;
	return tail;
}
