/* The folder of --output-dir: for each hour a file of samples, and one of their stacks. */
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/index.h"
#include "cmd/threads/line_file.h"

#define NS_PER_HOUR (3600 * NS_PER_S)

struct archive {
	char *path;
	int fd; /* holds the lock */
	char *samples_header;
	uint64_t hour; /* of the open files, since 1970 */
	struct line_file samples;
	struct line_file stacks;
	struct index stored; /* the ids in that file of stacks */
};

/* Lines of CSV that belong to one hour. */
struct batch {
	uint64_t hour;
	char *samples;
	size_t size;
	struct index stacks; /* the line for each kstack_id that the samples have */
};

/* Makes and locks the folder, and opens the files of that hour. Needs closing even if it fails. */
int archive_open(struct archive *archive, const char *path, const char *samples_header,
		 uint64_t hour, struct error *error);
int archive_store(struct archive *archive, const struct batch *batch, struct error *error);
void archive_close(struct archive *archive);
