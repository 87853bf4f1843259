#pragma once

#include "format/format.h"

/* For text: a line for each failed exit, nearly reached limit, and CPU that others take. */
void print_troubles(const struct printer *printer, const struct report *report);

/* Critical after an OOM kill or at a limit that refuses; a warning after a crash or near a limit.
 */
enum health troubles_health(const struct report *report);
