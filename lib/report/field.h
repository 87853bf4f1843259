/* One number in a row, as --sort and --fail-if name it: count, p99, queue_ns.max, errnos.ENOENT. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "report/table.h"

struct field {
	int column;
	enum statistic statistic; /* of a distribution */
	char item[40];            /* of a list or map: one entry, or all if empty */
};

int field_parse(const struct layout *layout, const char *name, struct field *field,
		struct error *error);

/* The names worth offering, for suggestions and completions. */
void field_names(const struct layout *layout, struct strings *names);

enum unit field_unit(const struct layout *layout, const struct field *field);

/* False if the value is null, or text. */
bool field_read(const struct row *row, const struct field *field, long double *value);

/* Names and ids go up, measurements down; nulls and the "other" row come last. */
void table_sort(struct table *table, const struct field *field);

/* Sorts each list in the row by the order of its shape. */
void row_sort_lists(struct row *row);

/* The column of a list's items that says how much each is: the first sum. */
int list_weight_column(const struct layout *items);
