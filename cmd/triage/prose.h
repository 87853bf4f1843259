#pragma once

#include "format/format.h"

/* triage's text, below the title. It needs only the report, which may be a saved one. */
void prose_print(const struct printer *printer, const struct report *report);
