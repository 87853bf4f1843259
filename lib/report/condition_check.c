#include "report/condition_check.h"

#include <stdlib.h>
#include <string.h>

int condition_parse_in_flight(bool has_in_flight, const char *expression,
			      struct condition *condition, struct error *error)
{
	const char *bound;
	char *name;

	if (condition_split(expression, condition, &name, &bound, error))
		return -1;

	bool is_known = has_in_flight && strcmp(name, "in_flight.age_ns") == 0;

	free(name);
	if (!is_known)
		return fail(error, STATUS_USAGE, "'%s': %s", expression,
			    has_in_flight ? "only in_flight.age_ns can be compared"
					  : "this command has nothing in flight");
	condition->is_of_in_flight = true;
	condition->field.column = COL_AGE;
	return condition_parse_bound(condition, bound, UNIT_NS, error);
}

static const char *option_of(const struct condition *condition)
{
	return condition->ends_run ? "--until" : "--fail-if";
}

/* Returns whether it tripped. */
static bool check_condition(struct condition *condition, const struct row *row, const char *host,
			    struct report *report)
{
	bool is_real = unit_is_real(row->layout->columns[condition->field.column].unit) &&
		       condition->unit != UNIT_BYTES;
	long double value;

	if (!field_read(row, &condition->field, &value))
		return false;
	condition->was_compared = true;
	if (!condition_is_passed(condition, value))
		return false;
	report_note(report, "%s '%s' tripped at %s%s%s", option_of(condition),
		    condition->expression,
		    is_real || unit_is_real(condition->unit)
			    ? show_real((double)value).text
			    : show_number((uint64_t)value, condition->unit).text,
		    host ? " on " : "", host ? host : "");
	return true;
}

static bool check_hosts(struct condition *condition, struct report *report)
{
	int host = layout_find(report->rows->layout, "host");
	bool tripped = false;

	for (size_t i = 0; report->rows_are_hosts && i < report->rows->rows.count; i++) {
		const struct row *row = report->rows->rows.items[i];

		tripped |= check_condition(condition, row, row_text(row, host), report);
	}
	return tripped;
}

static bool check_in_flight(struct condition *condition, struct report *report)
{
	bool has_untimed = false;

	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (row_number(row, COL_IDLE))
			continue;
		if (check_condition(condition, row, NULL, report))
			return true;
		has_untimed |= !row_has(row, COL_AGE);
	}
	condition->was_compared |= !has_untimed;
	return false;
}

static void note_if_a_hang_passes(const struct condition *condition, struct report *report)
{
	if (!report->in_flight || condition->unit != UNIT_NS || condition->if_less)
		return;
	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (!row_number(row, COL_IDLE) &&
		    condition_is_passed(condition, row_number(row, COL_AGE)))
			report_note(report,
				    "%s '%s' sees only what began and ended in the window, "
				    "and something in flight is older; compare in_flight.age_ns to "
				    "catch that",
				    option_of(condition), condition->expression);
	}
}

void conditions_check(struct conditions *conditions, struct report *report)
{
	for (size_t i = 0; i < conditions->count; i++) {
		struct condition *condition = &conditions->items[i];
		bool tripped = false;

		if (condition->is_of_in_flight) {
			tripped = check_in_flight(condition, report);
		} else if (!condition->row) {
			tripped = check_hosts(condition, report) ||
				  check_condition(condition, report->total, NULL, report);
			if (!tripped)
				note_if_a_hang_passes(condition, report);
			/* An empty distribution was measured, and has no percentiles. */
			condition->was_compared |= row_has(report->total, condition->field.column);
		}
		for (size_t r = 0; condition->row && !tripped && r < report->rows->rows.count; r++)
			tripped = condition_is_of_row(condition, report->rows->rows.items[r]) &&
				  check_condition(condition, report->rows->rows.items[r], NULL,
						  report);
		conditions->tripped |= tripped;
	}
}

int conditions_were_compared(const struct conditions *conditions, struct error *error)
{
	for (size_t i = 0; i < conditions->count; i++)
		if (!conditions->items[i].was_compared)
			return fail(error, STATUS_UNSUPPORTED,
				    "%s '%s': that field was not measured in any report",
				    option_of(&conditions->items[i]),
				    conditions->items[i].expression);
	return 0;
}

void conditions_free(struct conditions *conditions)
{
	for (size_t i = 0; i < conditions->count; i++)
		free(conditions->items[i].row);
	free(conditions->items);
}
