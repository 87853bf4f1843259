#include "cmd/report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define GRACE_NS (2 * NS_PER_S)

struct source {
	int fd;
	bool is_file;
	struct signals *signals;
	uint64_t deadline_ns; /* 0 until a signal has come */
	bool was_left;        /* before its end */
};

/* In milliseconds, as poll() takes it. */
static int time_left(struct source *source)
{
	if (!source->signals->stop_asked)
		return -1;

	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	if (!source->deadline_ns)
		source->deadline_ns = now + (source->is_file ? 0 : GRACE_NS);
	return now < source->deadline_ns ? (int)((source->deadline_ns - now) / NS_PER_MS) : 0;
}

static ssize_t read_source(void *context, char *bytes, size_t size)
{
	struct source *source = context;

	for (int timeout; (timeout = time_left(source));) {
		struct pollfd fds[] = {
			{ .fd = source->fd, .events = POLLIN },
			{ .fd = source->signals->fd, .events = POLLIN },
		};

		poll(fds, COUNT_OF(fds), timeout);
		if (fds[1].revents)
			signals_poll(source->signals);
		if (!fds[0].revents)
			continue;

		ssize_t got = read(source->fd, bytes, size);

		if (got >= 0 || (errno != EAGAIN && errno != EINTR))
			return got;
	}
	source->was_left = true;
	return 0;
}

const char *saved_file_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

int read_saved_file(struct reading *reading, const char *path, struct signals *signals,
		    struct error *error)
{
	bool is_stdin = strcmp(path, "-") == 0;
	const char *name = saved_file_name(path);
	/* Without O_NONBLOCK, a FIFO with no writer would hold it beyond the reach of signals. */
	struct source source = { .fd = is_stdin ? STDIN_FILENO
						: open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY |
								     O_NONBLOCK),
				 .signals = signals };
	struct stat status = { 0 };

	if (source.fd < 0)
		return fail(error, errno == EACCES ? STATUS_DENIED : STATUS_USAGE,
			    "cannot open %s: %s", path, strerror(errno));
	source.is_file = !fstat(source.fd, &status) && S_ISREG(status.st_mode);

	enum stream_kind kind = source.is_file            ? STREAM_FILE
				: S_ISCHR(status.st_mode) ? STREAM_DEVICE
							  : STREAM_PIPE;
	int result =
		reading_scan(reading, name, (struct stream){ read_source, &source, kind }, error);

	if (!is_stdin)
		close(source.fd);
	if (!result && source.was_left && source.is_file)
		return fail(error, STATUS_FAILED, "interrupted while reading %s", name);
	return result;
}
