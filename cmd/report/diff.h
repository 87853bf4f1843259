/* What changed between two merges of one command: a line for each row and field. */
#pragma once

#include "base/units.h"
#include "saved/merge.h"

struct diff {
	const struct merge *before;
	const struct merge *after;
	bool goes_by_time;    /* a sample stands for another time on each side */
	struct report report; /* `rows`, and `totals` if the command has a total */

	struct column columns[MAX_COLUMNS + 1];
	int sources[MAX_COLUMNS]; /* of the columns that name a row: their numbers in the merges */
	int name_count;
	struct shape shapes[2];
	struct layout *layouts[2];
};

/* `top` counts rows of the merges, those that changed most first. */
struct diff *diff_new(const struct merge *before, const struct merge *after, size_t top,
		      struct error *error);

/* Tests the change of the total against one such as p99>20% or p99>1ms. Sets `*tripped` if so. */
int diff_check_condition(struct diff *diff, const char *expression, bool *tripped,
			 struct error *error);

void diff_write(struct printer *printer, enum format format, struct diff *diff);
void diff_free(struct diff *diff);

/* For diff.c and its neighbours: +12.5%, or "new" if there is nothing to take a share of. */
struct word show_change(long double before, long double after);
