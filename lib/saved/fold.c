#include "saved/fold.h"

enum gauge_rule column_rule(const struct column *column)
{
	if (column->role != ROLE_GAUGE || column->rule != GAUGE_USUAL)
		return column->rule;
	return unit_is_real(column->unit) ? GAUGE_RATE : GAUGE_LATEST;
}

bool layout_has_rule(const struct layout *layout, enum gauge_rule rule)
{
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column_rule(column) == rule && !(column->flags & TEXT_ONLY))
			return true;
	}
	return false;
}

static uint64_t added(const struct row *row, enum added_column column)
{
	return row_number(row, added_column(row->layout, column));
}

void fold_set_added(struct row *row, enum added_column column, uint64_t number)
{
	int at = added_column(row->layout, column);

	row->values[at].number = number;
	row->set |= bit_of(at);
}

static bool is_scaled(const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];
	enum gauge_rule rule = column_rule(column);

	return row_has(row, number) && unit_is_real(column->unit) &&
	       (rule == GAUGE_RATE || rule == GAUGE_MEAN);
}

void fold_begin(struct row *row, uint64_t end_ns, uint64_t duration_ns)
{
	fold_set_added(row, ADDED_STAMP, end_ns);
	fold_set_added(row, ADDED_PARTS, 1);
	for (int i = 0; i < row->layout->count; i++) {
		if (!is_scaled(row, i))
			continue;
		row->values[i].real *= (double)(duration_ns ? duration_ns : 1);
		if (row->layout->columns[i].rule == GAUGE_MEAN)
			fold_set_added(row, ADDED_WEIGHT, duration_ns);
	}
}

void fold_end(struct row *row, uint64_t span_ns)
{
	for (int i = 0; i < row->layout->count; i++) {
		bool is_mean = row->layout->columns[i].rule == GAUGE_MEAN;
		uint64_t time = is_mean ? added(row, ADDED_WEIGHT) : span_ns;

		if (is_scaled(row, i))
			row->values[i].real /= (double)(time ? time : 1);
	}
}

void fold_forget_time(struct row *row)
{
	fold_set_added(row, ADDED_STAMP, UINT64_MAX);
}

void row_swap_value(struct row *into, struct row *from, int number)
{
	union value old = into->values[number];
	uint64_t differing = (into->set ^ from->set) & bit_of(number);

	into->values[number] = from->values[number];
	from->values[number] = old;
	into->set ^= differing;
	from->set ^= differing;
}

static bool add_value(struct row *into, struct row *from, int number)
{
	const struct column *column = &into->layout->columns[number];
	union value *sum = &into->values[number], more = from->values[number];

	if (column_is_nested(column)) {
		for (size_t i = 0; i < more.table->rows.count; i++)
			table_add(sum->table, more.table->rows.items[i]);
		more.table->rows.count = 0;
	} else if (column->role == ROLE_DIST) {
		if (more.hist->sum > ~sum->hist->sum || more.hist->count > ~sum->hist->count)
			return false;
		hist_merge(sum->hist, more.hist);
	} else if (unit_is_real(column->unit)) {
		sum->real += more.real;
	} else {
		return !__builtin_add_overflow(sum->number, more.number, &sum->number);
	}
	return true;
}

static bool fold_values(struct row *into, struct row *from)
{
	int order = COMPARE(added(from, ADDED_STAMP), added(into, ADDED_STAMP));
	bool fits = true, took = false;

	for (int i = 0; i < into->layout->count; i++) {
		const struct column *column = &into->layout->columns[i];
		enum gauge_rule rule = column_rule(column);
		bool is_name = column_names_row(column) ||
			       (column->role == ROLE_GAUGE && column->unit == UNIT_TEXT);

		if (rule == GAUGE_NONE) {
			row_unset(into, i);
			continue;
		}
		if (!row_has(from, i) || column->role == ROLE_KEY) {
			took = false;
			continue;
		}
		if (!row_has(into, i))
			took = true;
		else if (rule == GAUGE_MAX)
			took = row_real(from, i) > row_real(into, i) ||
			       (row_real(from, i) == row_real(into, i) && order < 0);
		else if (is_name || (rule == GAUGE_LATEST && order))
			took = order > 0;
		else if (rule != GAUGE_WITH_MAX) {
			took = false;
			fits &= add_value(into, from, i);
		}
		if (took)
			row_swap_value(into, from, i);
	}
	return fits;
}

bool fold_row(struct row **into, struct row *from)
{
	if (!*into) {
		*into = from;
		return true;
	}

	bool fits = fold_values(*into, from);

	row_free(from);
	return fits;
}

bool fold_into_table(struct table *table, struct row *from)
{
	struct row *into = table_find(table, from);

	if (into)
		return fold_row(&into, from);
	table_add(table, from);
	return true;
}

struct row *row_copy(const struct row *row)
{
	struct row *copy = row_new(row->layout);

	for (int i = 0; i < row->layout->count; i++) {
		const struct column *column = &row->layout->columns[i];
		union value value = row->values[i];

		if (!row_has(row, i))
			continue;
		if (column->role == ROLE_DIST) {
			value.hist = xcalloc(1, sizeof(struct hist));
			hist_merge(value.hist, row->values[i].hist);
		} else if (column_is_nested(column)) {
			const struct table *list = value.table;

			value.table = table_new(list->layout);
			for (size_t n = 0; n < list->rows.count; n++)
				table_add(value.table, row_copy(list->rows.items[n]));
		} else if (column->unit == UNIT_TEXT) {
			value.text = xstrdup(value.text);
		}
		copy->values[i] = value;
	}
	copy->set = row->set;
	return copy;
}
