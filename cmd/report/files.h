/* Reading files and pipes while signals are blocked. */
#pragma once

#include "system/signals.h"
#include "cmd/report/reading.h"

/*
 * "-" is standard input. After a signal a file ends at once, and a pipe has a moment more, since
 * Ctrl-C makes the rztool that writes to it print its last report.
 */
int read_saved_file(struct reading *reading, const char *path, struct signals *signals,
		    struct error *error);

/* The path as messages name it. */
const char *saved_file_name(const char *path);
