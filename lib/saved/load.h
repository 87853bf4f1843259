/* One saved report, back in memory as its run had it. */
#pragma once

#include "report/report.h"

/*
 * Takes the text of one JSON report, and returns NULL on failure. The reports within it become its
 * `parts`; report_part() finds them. Columns have the numbers that their command gives them, and
 * one that the saved rows lack is null.
 */
struct report *report_from_json(const char *text, size_t size, struct error *error);

/* Frees such a report with its parts, and ignores NULL. */
void report_from_json_free(struct report *report);
