/* How people see an `account` report. These work from the report alone. */
#pragma once

#include "format/format.h"

void account_print(const struct printer *printer, const struct report *report);
void account_print_events(const struct printer *printer, const struct table *events);
void account_plot(FILE *out, const struct report *report);

/* Sets tail_summary from the rest of a row of `rows`. */
void account_summarize_tail(struct row *row);
