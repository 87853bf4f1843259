/* The file of -o. Each operation on it is a job, because its filesystem may never answer. */
#pragma once

#include "system/worker.h"

struct output_file {
	struct io_job job;
	char *path;
	bool replaces_whole; /* each write makes a new file, where the path allows that */
	bool awaits_reader;  /* it is a FIFO; may be read while the job runs */

	int fd; /* -1 when each write replaces the file */
	bool must_truncate;
	char *bytes; /* what the next write takes; they are left as they are */
	size_t size;
	int cause; /* the first errno; nothing more is done after it */
};

/* Each starts a job. Opening fails if writing would, and keeps what is in the file until then. */
void output_file_open(struct output_file *file);
void output_file_write(struct output_file *file);
void output_file_close(struct output_file *file);
