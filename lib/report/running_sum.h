/* The reports of a run added up, in bounded memory, as Prometheus wants them. */
#pragma once

#include "report/report.h"

/* Adds a later report. In a table past `max_rows`, rows that have gone quiet make room. */
void report_accumulate(struct report *sum, const struct report *later, size_t max_rows);

/*
 * Takes out the rows and the items of lists that `recent` lacks. Where a table has a row "other",
 * their values go there.
 */
void report_retire_quiet(struct report *sum, const struct report *recent);
