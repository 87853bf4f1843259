#pragma once

#include "format/text.h"

/* A stack is too long for a cell, so those of a table's rows follow it. */
void text_stacks(const struct printer *printer, const struct table *table);
