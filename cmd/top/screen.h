#pragma once

#include "format/format.h"

#define DEFAULT_LEADERS 5

/* top's text, below the title: the machine, and then the leaders or all rows. */
void top_print(const struct printer *printer, const struct report *report);
