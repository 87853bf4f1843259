/* The start and end of a page, and what every section of it has. */
#pragma once

#include "report/report.h"

void html_begin(FILE *out, const char *title);
void html_end(FILE *out);

/* When, for how long and on what, as a paragraph that starts with `lead`. */
void html_window(FILE *out, const char *lead, const struct report *report);

/* What was lost, and the notes. */
void html_notes(FILE *out, const struct report *report);
