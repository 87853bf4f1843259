/* One expression of --fail-if or --until. */
#pragma once

#include "report/field.h"

struct condition {
	const char *expression;
	char *row; /* its keys as patterns, joined by colons; NULL for the total */
	struct field field;
	enum unit unit;
	bool if_less, if_equal, if_greater;
	long double bound;
	bool is_of_in_flight; /* `field` is then the age of each entry that is not idle */
	bool ends_run;        /* it is of --until */
	bool was_compared;
};

/* Splits off the name; the caller frees it. Fills in the comparison, and points at the bound. */
int condition_split(const char *expression, struct condition *condition, char **name,
		    const char **bound, struct error *error);
int condition_parse_bound(struct condition *condition, const char *bound, enum unit unit,
			  struct error *error);

/* Both of the above, for a field of `total`. */
int condition_parse(const struct layout *layout, const char *expression,
		    struct condition *condition, struct error *error);

/* For ROW.FIELD, up to the bound. The caller frees `limit->row`, also after a failure. */
int condition_split_row(const struct layout *layout, const char *expression,
			struct condition *condition, const char **bound, struct error *error);

/* A key that the condition leaves out must be null in the row. */
bool condition_is_of_row(const struct condition *condition, const struct row *row);

bool condition_is_passed(const struct condition *condition, long double value);
