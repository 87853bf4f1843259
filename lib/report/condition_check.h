/* All the expressions of --fail-if, tested against each report. */
#pragma once

#include "report/condition.h"
#include "report/report.h"

/* All zero is empty. */
struct limits {
	struct limit *items;
	size_t count;
	size_t capacity;
	bool tripped; /* in any report so far */
};

/* A hang ends no event, so no field of the total can catch it. */
int limit_parse_in_flight(bool has_in_flight, const char *expression, struct limit *limit,
			  struct error *error);

/* Gives the report a note for each that trips. */
void limits_check(struct limits *limits, struct report *report);

/* A limit on what was always null has not been passed: it has not been tested. */
int limits_were_compared(const struct limits *limits, struct error *error);
void limits_free(struct limits *limits);
