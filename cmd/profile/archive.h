/* The folder of --output-dir: one file of folded stacks for each report. */
#pragma once

#include "format/folded.h"

struct profile_archive {
	const char *folder;
	struct profile_file *queue; /* not empty only while the folder is stalled */
	size_t waiting_bytes;
};

/* Makes the folder if need be, and fails now if it could not be written to later. */
int archive_check(struct profile_archive *archive, struct error *error);

/* The file appears whole or not at all, and replaces none. Only the last report waits for it. */
int archive_write(struct profile_archive *archive, const struct report *report,
		  const struct folded *folded, struct error *error);
