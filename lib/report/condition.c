#include "report/condition.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "base/text.h"

static char *trimmed(const char *text, size_t length)
{
	for (; length && *text == ' '; length--)
		text++;
	while (length && text[length - 1] == ' ')
		length--;
	return xstrndup(text, length);
}

int condition_split(const char *expression, struct condition *condition, char **name,
		    const char **bound, struct error *error)
{
	static const struct {
		const char *sign;
		bool less, equal, greater;
	} signs[] = {
		{ ">=", false, true, true },  { "<=", true, true, false },
		{ "==", false, true, false }, { "!=", true, false, true },
		{ ">", false, false, true },  { "<", true, false, false },
	};
	size_t length = strcspn(expression, "<>=!");

	for (size_t i = 0; length && i < COUNT_OF(signs); i++) {
		if (!text_starts_with(expression + length, signs[i].sign))
			continue;
		*condition = (struct condition){ .expression = expression,
						 .if_less = signs[i].less,
						 .if_equal = signs[i].equal,
						 .if_greater = signs[i].greater };
		*name = trimmed(expression, length);
		*bound = expression + length + strlen(signs[i].sign);
		return 0;
	}
	fail(error, STATUS_USAGE, "'%s' is not a comparison", expression);
	error_advise(error,
		     "Write one like 'p99>5ms', in quotes so that the shell leaves > alone.");
	return -1;
}

int condition_parse_bound(struct condition *condition, const char *bound, enum unit unit,
			  struct error *error)
{
	char *text = trimmed(bound, strlen(bound));
	uint64_t number = 0;
	double real = 0;
	int result;

	if (unit == UNIT_PERCENT && text_ends_with(text, "%"))
		text[strlen(text) - 1] = '\0';
	if (unit == UNIT_NS)
		result = parse_time(text, BARE_IS_REFUSED, &number, error);
	else if (unit == UNIT_BYTES)
		result = parse_size(text, &number, error);
	else
		result = parse_real(text, &real, error);
	condition->unit = unit;
	condition->bound = (long double)number + real;
	free(text);
	return result;
}

int condition_parse(const struct layout *layout, const char *expression,
		    struct condition *condition, struct error *error)
{
	const char *bound;
	char *name;

	if (condition_split(expression, condition, &name, &bound, error))
		return -1;

	int result = field_parse(layout, name, &condition->field, error);

	if (!result && column_names_row(&layout->columns[condition->field.column]))
		result = fail(error, STATUS_USAGE, "'%s' is a key, not a field of the total", name);
	if (!result && field_unit(layout, &condition->field) == UNIT_TEXT)
		result = fail(error, STATUS_USAGE, "'%s' is not a number", name);
	if (!result)
		result = condition_parse_bound(condition, bound,
					       field_unit(layout, &condition->field), error);
	free(name);
	return result;
}

int condition_split_row(const struct layout *layout, const char *expression,
			struct condition *condition, const char **bound, struct error *error)
{
	char *name;

	if (condition_split(expression, condition, &name, bound, error))
		return -1;
	condition->row = name;

	char *dot = strrchr(name, '.');
	int number = dot ? layout_find(layout, dot + 1) : -1;
	const struct column *column = number < 0 ? NULL : &layout->columns[number];

	if (!column || (column->role != ROLE_SUM && column->role != ROLE_GAUGE) ||
	    column->unit == UNIT_TIME) {
		fail(error, STATUS_USAGE, "'%s' does not end in a field to compare", name);
		return error_advise(error, "There is no total here, so name a row and then its "
					   "field, as in NAME.max or NAME.mean.");
	}
	*dot = '\0';
	condition->field.column = number;
	return 0;
}

bool condition_is_of_row(const struct condition *condition, const struct row *row)
{
	char *patterns = xstrdup(condition->row), *rest = patterns;
	bool matches = true;

	for (int i = 0; matches && i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		/* In merged reports, a condition is on that row of every host. */
		if (column->role != ROLE_KEY || column->unit != UNIT_TEXT ||
		    strcmp(column->name, "host") == 0)
			continue;

		const char *pattern = strsep(&rest, ":"), *key = row_text(row, number);

		matches = pattern && key ? fnmatch(pattern, key, 0) == 0 : !pattern && !key;
	}
	free(patterns);
	return matches;
}

bool condition_is_passed(const struct condition *condition, long double value)
{
	return value < condition->bound   ? condition->if_less
	       : value > condition->bound ? condition->if_greater
					  : condition->if_equal;
}
