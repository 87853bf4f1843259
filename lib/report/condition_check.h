/* All the expressions of --fail-if or of --until, tested against each report. */
#pragma once

#include "report/condition.h"
#include "report/report.h"

/* All zero is empty. */
struct conditions {
	struct condition *items;
	size_t count;
	size_t capacity;
	bool tripped; /* in any report so far */
};

/* A hang ends no event, so no field of the total can catch it. */
int condition_parse_in_flight(bool has_in_flight, const char *expression,
			      struct condition *condition, struct error *error);

/* Gives the report a note for each that trips. */
void conditions_check(struct conditions *conditions, struct report *report);

/* A condition on what was always null has not been passed: it has not been tested. */
int conditions_were_compared(const struct conditions *conditions, struct error *error);
void conditions_free(struct conditions *conditions);
