/* What a report of counters must say about its own gaps. */
#pragma once

#include "cmd/counters/sampler.h"
#include "report/report.h"

/* Call it once the series have ended the report. Also fills in what was lost. */
void notes_add(const struct sampler *sampler, struct report *report);

/* Only what cannot be measured, and why. */
void notes_add_absences(const struct sampler *sampler, struct report *report);
