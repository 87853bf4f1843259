/* Writing to a reader that may stop: it is waited for until a signal has come, and then briefly. */
#pragma once

#include "system/signals.h"
#include "system/worker.h"

/* What stream_write() returns for a reader that was given up on. It is no errno. */
#define STREAM_STALLED (-1)

/* Returns false if the job was given up on. */
bool stream_await(struct io_job *job, struct signals *signals);

/* Returns 0, an errno, or STREAM_STALLED. */
int stream_write(int fd, const char *bytes, size_t size, struct signals *signals);
