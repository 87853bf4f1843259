#include "saved/fold.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

static bool is_level(const struct column *column)
{
	return column_rule(column) == GAUGE_LATEST && !(column->flags & TEXT_ONLY);
}

column_set layout_levels(const struct layout *layout)
{
	column_set levels = 0;

	for (int i = 0; i < layout->shown_count; i++)
		if (is_level(&layout->columns[layout->shown[i]]))
			levels |= bit_of(layout->shown[i]);
	return levels;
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

static bool has_labels(const struct row *row)
{
	for (int i = 0; i < added_column(row->layout, ADDED_HOST); i++) {
		const struct column *column = &row->layout->columns[i];

		if (row_has(row, i) && column->role == ROLE_LABEL && column->rule != GAUGE_NONE &&
		    !(column->flags & TEXT_ONLY))
			return true;
	}
	return false;
}

static void for_each_item(struct row *row, void (*convert)(struct row *, uint64_t, uint64_t),
			  uint64_t end_ns, uint64_t span_ns)
{
	for (int i = 0; i < row->layout->count; i++)
		if (row->layout->columns[i].role == ROLE_LIST && row_has(row, i) &&
		    !column_is_whole_list(&row->layout->columns[i]))
			for (size_t n = 0; n < row->values[i].table->rows.count; n++)
				convert(row->values[i].table->rows.items[n], end_ns, span_ns);
}

/* Makes a stamp of an age, or an age of a stamp. */
static uint64_t before_end(const struct row *row, enum added_column column, uint64_t end_ns)
{
	return added(row, column) < end_ns ? end_ns - added(row, column) : 0;
}

void fold_begin(struct row *row, uint64_t end_ns, uint64_t span_ns)
{
	uint64_t weight_ns = added(row, ADDED_WEIGHT) ? added(row, ADDED_WEIGHT) : span_ns;

	fold_set_added(row, ADDED_PARTS, 1);
	fold_set_added(row, ADDED_STAMP, before_end(row, ADDED_STAMP, end_ns));
	fold_set_added(row, ADDED_NAMED,
		       has_labels(row) ? before_end(row, ADDED_NAMED, end_ns) : 0);
	for (int i = 0; i < row->layout->count; i++) {
		bool is_mean = row->layout->columns[i].rule == GAUGE_MEAN;
		uint64_t time = is_mean ? weight_ns : span_ns;

		if (!is_scaled(row, i))
			continue;
		row->values[i].real *= (double)(time ? time : 1);
		if (is_mean)
			fold_set_added(row, ADDED_WEIGHT, weight_ns);
	}
	for_each_item(row, fold_begin, end_ns, span_ns);
}

/* The order of adding shows in the last bits, which must not decide how a half is rounded. */
static double without_noise(double value)
{
	int exponent;
	double fraction = frexp(value, &exponent);

	return ldexp(round(fraction * 0x1p44), exponent - 44);
}

void fold_end(struct row *row, uint64_t span_ns)
{
	for (int i = 0; i < row->layout->count; i++) {
		bool is_mean = row->layout->columns[i].rule == GAUGE_MEAN;
		uint64_t time = is_mean ? added(row, ADDED_WEIGHT) : span_ns;

		if (!is_scaled(row, i))
			continue;
		row->values[i].real /= (double)(time ? time : 1);
		if (fabs(row->values[i].real) < 1e6)
			row->values[i].real = without_noise(row->values[i].real);
	}
}

static void mark(struct row *row, enum added_column column, uint64_t number)
{
	row_unset(row, added_column(row->layout, column));
	if (number)
		fold_set_added(row, column, number);
}

void fold_mark(struct row *row, uint64_t end_ns, uint64_t span_ns)
{
	uint64_t weight_ns = added(row, ADDED_WEIGHT);

	mark(row, ADDED_STAMP,
	     layout_levels(row->layout) ? before_end(row, ADDED_STAMP, end_ns) : 0);
	mark(row, ADDED_NAMED, has_labels(row) ? before_end(row, ADDED_NAMED, end_ns) : 0);
	mark(row, ADDED_WEIGHT, weight_ns == span_ns ? 0 : weight_ns);
	for_each_item(row, fold_mark, end_ns, span_ns);
}

static void copy_plain(struct row *into, const struct row *from, int number)
{
	if (!row_has(from, number))
		return;
	row_unset(into, number);
	into->values[number] = from->values[number];
	if (from->layout->columns[number].unit == UNIT_TEXT)
		into->values[number].text = xstrdup(from->values[number].text);
	into->set |= bit_of(number);
}

static void copy_levels(struct row *into, const struct row *from)
{
	column_set levels = layout_levels(from->layout);

	for (int i = 0; i < from->layout->count; i++)
		if (levels & bit_of(i))
			copy_plain(into, from, i);
	copy_plain(into, from, added_column(from->layout, ADDED_HOST));
	copy_plain(into, from, added_column(from->layout, ADDED_STAMP));
}

void fold_leave_host(struct row *row, bool lists_levels)
{
	int host = added_column(row->layout, ADDED_HOST);
	struct table *list = lists_levels && row_has(row, host)
				     ? row_list(row, added_column(row->layout, ADDED_LEVELS))
				     : NULL;

	if (list) {
		struct row *item = row_new(list->layout);

		copy_levels(item, row);
		table_add(list, item);
	}
	row_unset(row, host);
	/* As late as any, so that its levels add to those of the others. */
	fold_set_added(row, ADDED_STAMP, UINT64_MAX);
}

struct row *fold_levels_of_host(const struct row *row, struct row *item)
{
	struct row *levels = row_new(row->layout);

	for (int i = 0; i < row->layout->count; i++)
		if (row->layout->columns[i].role == ROLE_KEY)
			copy_plain(levels, row, i);
	copy_levels(levels, item);
	return levels;
}

void row_swap_value(struct row *into, struct row *from, int number)
{
	union value old = into->values[number];
	column_set differing = (into->set ^ from->set) & bit_of(number);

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
		bool fits = true;

		for (size_t i = 0; i < more.table->rows.count; i++)
			if (column->role == ROLE_LIST)
				fits &= fold_into_table(sum->table, more.table->rows.items[i]);
			else
				table_add(sum->table, more.table->rows.items[i]);
		more.table->rows.count = 0;
		return fits;
	}
	if (column->role == ROLE_DIST) {
		if (more.hist->sum > ~sum->hist->sum || more.hist->count > ~sum->hist->count)
			return false;
		hist_merge(sum->hist, more.hist);
	} else if (unit_is_real(column->unit)) {
		sum->real += more.real;
	} else if (column->flags & IS_SIGNED) {
		return !__builtin_add_overflow((int64_t)sum->number, (int64_t)more.number,
					       (int64_t *)&sum->number);
	} else {
		return !__builtin_add_overflow(sum->number, more.number, &sum->number);
	}
	return true;
}

static int compare_values(const struct row *a, const struct row *b, int number)
{
	const struct column *column = &a->layout->columns[number];
	union value left = a->values[number], right = b->values[number];

	if (!row_has(a, number) || !row_has(b, number) || column->role == ROLE_DIST)
		return COMPARE(row_has(a, number), row_has(b, number));
	if (column_is_nested(column)) {
		int order = COMPARE(left.table->rows.count, right.table->rows.count);

		for (size_t i = 0; !order && i < left.table->rows.count; i++)
			order = row_compare(left.table->rows.items[i], right.table->rows.items[i]);
		return order;
	}
	if (column->unit == UNIT_TEXT)
		return strverscmp(left.text, right.text);
	if (column->unit == UNIT_TIME)
		return COMPARE(left.number / NS_PER_MS, right.number / NS_PER_MS);
	return unit_is_real(column->unit) ? COMPARE(left.real, right.real)
					  : COMPARE(left.number, right.number);
}

int row_compare(const struct row *a, const struct row *b)
{
	int order = 0;

	for (int i = 0; !order && i < a->layout->shown_count; i++)
		order = compare_values(a, b, a->layout->shown[i]);
	return order;
}

/* Of equal peaks, the one with the earlier moment beside it stands. */
static bool has_higher_peak(const struct row *from, const struct row *into, int number)
{
	struct field field = { .column = number };
	long double ours, theirs;
	int order = 0;

	if (from->layout->columns[number].role == ROLE_LIST && field_read(into, &field, &ours) &&
	    field_read(from, &field, &theirs))
		order = COMPARE(theirs, ours);
	if (!order)
		order = compare_values(from, into, number);
	if (!order && from->layout->columns[number + 1].rule == GAUGE_WITH_MAX)
		order = compare_values(into, from, number + 1);
	return order > 0;
}

/* A row's means share one weight, which would be too large for one that a part lacks. */
static bool lacks_mean(const struct row *row, int number)
{
	return !row_has(row, number) && added(row, ADDED_WEIGHT);
}

/* A tie is settled by the values, so that the order of the reports makes no difference. */
static bool fold_values(struct row *into, struct row *from)
{
	int later = COMPARE(added(from, ADDED_STAMP), added(into, ADDED_STAMP));
	int named = COMPARE(added(from, ADDED_NAMED), added(into, ADDED_NAMED));
	bool fits = true, took = false;

	for (int i = 0; i < into->layout->count; i++) {
		const struct column *column = &into->layout->columns[i];
		enum gauge_rule rule = column_rule(column);

		if (rule == GAUGE_NONE || (rule == GAUGE_DERIVED && !row_has(from, i)) ||
		    (rule == GAUGE_MEAN && (lacks_mean(into, i) || lacks_mean(from, i)))) {
			row_unset(into, i);
			continue;
		}
		if (rule == GAUGE_DERIVED)
			continue;
		if (i == added_column(into->layout, ADDED_STAMP) || (rule == GAUGE_LATEST && later))
			took = later > 0;
		else if (rule == GAUGE_WITH_MAX)
			; /* It goes where the column before it went. */
		else if (!row_has(from, i) || column->role == ROLE_KEY)
			took = false;
		else if (!row_has(into, i))
			took = true;
		else if (rule == GAUGE_MAX)
			took = has_higher_peak(from, into, i);
		else if (column->role == ROLE_LABEL && named)
			took = named > 0;
		else if (column->role == ROLE_LABEL ||
			 (column->role == ROLE_GAUGE && column->unit == UNIT_TEXT))
			took = compare_values(from, into, i) > 0;
		else {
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
