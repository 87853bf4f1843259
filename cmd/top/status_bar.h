#pragma once

#include "report/report.h"

/* What a status bar shows of a report. */
void top_summarize(const struct report *report, struct status_line *line);
