/* The folder of --output-dir: one file of folded stacks for each report. */
#pragma once

#include "format/folded.h"

/* Makes the folder if need be, and fails now if it could not be written to later. */
int archive_check(const char *folder, struct error *error);

/* The file appears whole or not at all, and replaces none. */
int archive_write(const char *folder, uint64_t start_ns, const struct folded *folded,
		  struct error *error);
