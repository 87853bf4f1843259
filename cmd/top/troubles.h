#pragma once

#include "format/format.h"

/* For text: a line for each failed exit, nearly reached limit, and CPU that others take. */
void print_troubles(const struct printer *printer, const struct report *report);
