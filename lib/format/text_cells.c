/* Rows as the cells of an aligned table. */
#include "format/text.h"

static bool is_wanted(const struct column *column, bool names_only)
{
	return !column_is_nested(column) && (!names_only || column_names_row(column));
}

void text_add_columns(struct aligned *table, const struct layout *layout, bool names_only)
{
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];
		bool is_detail = column->flags & TEXT_DETAIL;

		if (!is_wanted(column, names_only))
			continue;
		if (column->role != ROLE_DIST && column->header)
			aligned_add_column(
				table, (struct aligned_column){
					       .header = column->header,
					       .is_name = column->unit == UNIT_TEXT,
					       .is_detail = is_detail,
					       .least_width = column->unit == UNIT_PERCENT ? 6 : 0,
				       });
		for (int s = 0; column->role == ROLE_DIST && s < STATISTICS; s++)
			if (column->statistics[s])
				aligned_add_column(table,
						   (struct aligned_column){
							   .header = column->statistics[s],
							   .is_detail = is_detail || s == STAT_P50,
						   });
	}
}

static void add_statistics(struct aligned *table, const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];

	for (int s = 0; s < STATISTICS; s++) {
		uint64_t value = 0;

		if (!column->statistics[s])
			continue;

		bool known = row_has(row, number) && row->values[number].hist->count &&
			     hist_statistic(row->values[number].hist, (enum statistic)s, &value);

		aligned_add_cell(table, known ? show_number(value, column->unit).text : NULL);
	}
}

/* Where units differ by row no header can name them, so each cell does, in five or six letters. */
static struct word show_with_unit(double value, enum unit unit)
{
	static const char *const powers[] = { "", "k", "M", "G", "T", "P", "E" };
	struct word word;
	size_t power = 0;

	if (unit == UNIT_NS || unit == UNIT_BYTES)
		return show_number((uint64_t)(value + 0.5), unit);
	if (unit == UNIT_PERCENT) {
		snprintf(word.text, sizeof(word.text), "%.*f%%", value < 99.95, value);
		return word;
	}
	for (; value >= 999.5 && power + 1 < COUNT_OF(powers); power++)
		value /= 1000;
	snprintf(word.text, sizeof(word.text), "%.32s%s", show_real(value).text, powers[power]);
	return word;
}

static void add_value(struct aligned *table, const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];
	union value value = row->values[number];
	struct word word;

	if (!row_has(row, number)) {
		bool names_other = row_is_other(row) && column->unit == UNIT_TEXT;

		aligned_add_cell(table, names_other ? "(other)" : NULL);
	} else if (column->unit == UNIT_TEXT) {
		aligned_add_cell(table, value.text);
	} else if (column->unit_in) {
		aligned_add_cell(table,
				 show_with_unit(row_real(row, number), row_unit(row, number)).text);
	} else if (column->unit == UNIT_PERCENT) {
		snprintf(word.text, sizeof(word.text), "%.1f", value.real);
		aligned_add_cell(table, word.text);
	} else {
		word = column->unit == UNIT_REAL ? show_real(value.real)
						 : show_in_column(value.number, column);
		aligned_add_cell(table, word.text);
	}
}

void text_add_cells(struct aligned *table, const struct row *row, bool names_only)
{
	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		if (!is_wanted(column, names_only))
			continue;
		if (column->role == ROLE_DIST)
			add_statistics(table, row, number);
		else if (column->header)
			add_value(table, row, number);
	}
}
