#include "run/stream.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "system/file.h"

#define LARGEST_PIECE (1 << 20)

/* A copy, because a worker that is given up on goes on reading it. */
struct piece {
	struct io_job job;
	int fd;
	int cause;
	size_t size;
	char bytes[];
};

bool stream_await(struct io_job *job, struct signals *signals)
{
	while (!io_job_poll(job) && !signals_poll(signals))
		;
	job->stalled_ns = 0;
	if (io_job_await(job, &(struct patience){ signals_patience_ns(signals), FOREVER }))
		return true;
	signals->has_given_up = true;
	return false;
}

static int wait_for_room(int fd, struct signals *signals)
{
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = fd, .events = POLLOUT },
			{ .fd = signals->fd, .events = POLLIN },
		};
		struct timespec patience = ns_timespec(signals_patience_ns(signals));

		if (!ppoll(fds, COUNT_OF(fds), signals->stop_asked ? &patience : NULL, NULL)) {
			signals->has_given_up = true;
			return STREAM_STALLED;
		}
		if (fds[0].revents)
			return 0;
		signals_poll(signals);
	}
}

/* A pipe that has room takes PIPE_BUF bytes without blocking, so it needs no worker. */
static int write_to_pipe(int fd, const char *bytes, size_t size, struct signals *signals)
{
	while (size) {
		int cause = wait_for_room(fd, signals);

		if (cause)
			return cause;

		ssize_t written = write(fd, bytes, size > PIPE_BUF ? PIPE_BUF : size);

		if (written < 0 && errno != EINTR && errno != EAGAIN)
			return errno;
		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		}
	}
	return 0;
}

static void write_piece(struct io_job *job)
{
	struct piece *piece = (struct piece *)job;

	piece->cause = file_write_all(piece->fd, piece->bytes, piece->size);
}

int stream_write(int fd, const char *bytes, size_t size, struct signals *signals)
{
	int cause = 0;

	if (file_is_pipe(fd))
		return write_to_pipe(fd, bytes, size, signals);
	for (size_t done = 0; !cause && done < size; done += LARGEST_PIECE) {
		size_t length = size - done < LARGEST_PIECE ? size - done : LARGEST_PIECE;
		struct piece *piece = xcalloc(1, sizeof(*piece) + length);

		piece->fd = fd;
		piece->size = length;
		memcpy(piece->bytes, bytes + done, length);
		io_job_start(&piece->job, write_piece);
		if (!stream_await(&piece->job, signals))
			return STREAM_STALLED;
		cause = piece->cause;
		free(piece);
	}
	return cause;
}
