/* One expression of --fail-if. */
#pragma once

#include "report/field.h"

struct limit {
	const char *expression;
	struct field field;
	bool if_less, if_equal, if_greater;
	long double bound;
};

/* Splits off the name; the caller frees it. Fills in the comparison, and points at the bound. */
int limit_split(const char *expression, struct limit *limit, char **name, const char **bound,
		struct error *error);
int limit_parse_bound(struct limit *limit, const char *bound, enum unit unit, struct error *error);

/* Both of the above, for a field of `total`. */
int limit_parse(const struct layout *layout, const char *expression, struct limit *limit,
		struct error *error);

bool limit_is_passed(const struct limit *limit, long double value);
