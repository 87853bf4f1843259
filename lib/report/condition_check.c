#include "report/condition_check.h"

#include <stdlib.h>
#include <string.h>

int limit_parse_in_flight(bool has_in_flight, const char *expression, struct limit *limit,
			  struct error *error)
{
	const char *bound;
	char *name;

	if (limit_split(expression, limit, &name, &bound, error))
		return -1;

	bool is_known = has_in_flight && strcmp(name, "in_flight.age_ns") == 0;

	free(name);
	if (!is_known)
		return fail(error, STATUS_USAGE, "'%s': %s", expression,
			    has_in_flight ? "only in_flight.age_ns can be compared"
					  : "this command has nothing in flight");
	limit->is_of_in_flight = true;
	limit->field.column = COL_AGE;
	return limit_parse_bound(limit, bound, UNIT_NS, error);
}

/* Returns whether it tripped. */
static bool check_limit(struct limit *limit, const struct row *row, const char *host,
			struct report *report)
{
	bool is_real = unit_is_real(row->layout->columns[limit->field.column].unit) &&
		       limit->unit != UNIT_BYTES;
	long double value;

	if (!field_read(row, &limit->field, &value))
		return false;
	limit->was_compared = true;
	if (!limit_is_passed(limit, value))
		return false;
	report_note(report, "--fail-if '%s' tripped at %s%s%s", limit->expression,
		    is_real || unit_is_real(limit->unit)
			    ? show_real((double)value).text
			    : show_number((uint64_t)value, limit->unit).text,
		    host ? " on " : "", host ? host : "");
	return true;
}

static bool check_hosts(struct limit *limit, struct report *report)
{
	int host = layout_find(report->rows->layout, "host");
	bool tripped = false;

	for (size_t i = 0; report->rows_are_hosts && i < report->rows->rows.count; i++) {
		const struct row *row = report->rows->rows.items[i];

		tripped |= check_limit(limit, row, row_text(row, host), report);
	}
	return tripped;
}

static bool check_in_flight(struct limit *limit, struct report *report)
{
	bool has_untimed = false;

	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (row_number(row, COL_IDLE))
			continue;
		if (check_limit(limit, row, NULL, report))
			return true;
		has_untimed |= !row_has(row, COL_AGE);
	}
	limit->was_compared |= !has_untimed;
	return false;
}

static void note_if_a_hang_passes(const struct limit *limit, struct report *report)
{
	if (!report->in_flight || limit->unit != UNIT_NS || limit->if_less)
		return;
	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (!row_number(row, COL_IDLE) && limit_is_passed(limit, row_number(row, COL_AGE)))
			report_note(report,
				    "--fail-if '%s' sees only what began and ended in the window, "
				    "and something in flight is older; compare in_flight.age_ns to "
				    "catch that",
				    limit->expression);
	}
}

void limits_check(struct limits *limits, struct report *report)
{
	for (size_t i = 0; i < limits->count; i++) {
		struct limit *limit = &limits->items[i];
		bool tripped = false;

		if (limit->is_of_in_flight) {
			tripped = check_in_flight(limit, report);
		} else if (!limit->row) {
			tripped = check_hosts(limit, report) ||
				  check_limit(limit, report->total, NULL, report);
			if (!tripped)
				note_if_a_hang_passes(limit, report);
			/* An empty distribution was measured, and has no percentiles. */
			limit->was_compared |= row_has(report->total, limit->field.column);
		}
		for (size_t r = 0; limit->row && !tripped && r < report->rows->rows.count; r++)
			tripped = limit_is_of_row(limit, report->rows->rows.items[r]) &&
				  check_limit(limit, report->rows->rows.items[r], NULL, report);
		limits->tripped |= tripped;
	}
}

int limits_were_compared(const struct limits *limits, struct error *error)
{
	for (size_t i = 0; i < limits->count; i++)
		if (!limits->items[i].was_compared)
			return fail(error, STATUS_UNSUPPORTED,
				    "--fail-if '%s': that field was not measured in any report",
				    limits->items[i].expression);
	return 0;
}

void limits_free(struct limits *limits)
{
	for (size_t i = 0; i < limits->count; i++)
		free(limits->items[i].row);
	free(limits->items);
}
