#include "run/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

/* After a signal, a reader that takes nothing for this long is given up on. */
#define PATIENCE_MS 3000

static int fail_to_write(const struct output *output, int cause, struct error *error)
{
	return fail(error, STATUS_FAILED, "cannot write to %s: %s",
		    output->path ? output->path : "standard output", strerror(cause));
}

/* Beside the file, for the rename, and not ending in .prom, which collectors would read. */
static int open_replacement(const char *path, char **name)
{
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	*name = xasprintf("%s.XXXXXX", path);

	int fd = mkostemp(*name, O_CLOEXEC);

	if (fd >= 0)
		fchmod(fd, stat(path, &old) ? 0666 & ~mask : old.st_mode & 0777);
	return fd;
}

static int check_replaceable(const struct output *output, struct error *error)
{
	char *name;
	int fd = open_replacement(output->path, &name);
	int result = fd < 0 ? fail_to_write(output, errno, error) : 0;

	if (fd >= 0) {
		unlink(name);
		close(fd);
	}
	free(name);
	return result;
}

int output_open(struct output *output, const char *path, bool replace_whole,
		struct signals *signals, struct error *error)
{
	struct stat status;

	*output = (struct output){ .path = path,
				   .fd = path ? -1 : STDOUT_FILENO,
				   .signals = signals };
	/* Another name for an open stream: what is already in it is not ours to remove. */
	bool is_stream =
		path && (text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/"));

	/* A device or a FIFO must be written to, and never renamed over. */
	if (path && replace_whole && !is_stream && (stat(path, &status) || S_ISREG(status.st_mode)))
		return check_replaceable(output, error);
	if (path)
		output->fd =
			open(path,
			     O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (is_stream ? O_APPEND : 0),
			     0666);
	if (output->fd < 0 || fstat(output->fd, &status))
		return fail_to_write(output, errno, error);
	output->must_truncate = path && !is_stream && S_ISREG(status.st_mode);
	output->is_pipe = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
	output->is_terminal = isatty(output->fd);
	return 0;
}

/* Signals are blocked, so a plain write to a stopped reader could be ended only by SIGKILL. */
static int wait_for_room(struct output *output, int fd)
{
	for (;;) {
		struct pollfd fds[] = {
			{ .fd = fd, .events = POLLOUT },
			{ .fd = output->signals->fd, .events = POLLIN },
		};

		if (!poll(fds, COUNT_OF(fds), output->signals->stop_asked ? PATIENCE_MS : -1))
			return ETIMEDOUT;
		if (fds[0].revents)
			return 0;
		signals_poll(output->signals);
	}
}

/* Returns 0 or an errno. */
static int write_all(struct output *output, int fd, const char *bytes, size_t size)
{
	while (size) {
		int cause = wait_for_room(output, fd);

		if (cause)
			return cause;

		ssize_t written =
			write(fd, bytes, output->is_pipe && size > PIPE_BUF ? PIPE_BUF : size);

		if (written < 0 && errno != EINTR && errno != EAGAIN)
			return errno;
		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		}
	}
	return 0;
}

static int replace_file(struct output *output, const char *bytes, size_t size)
{
	/* Through a symbolic link, replace what it points to. */
	char *real = realpath(output->path, NULL);
	const char *path = real ? real : output->path;
	char *name;
	int fd = open_replacement(path, &name);
	int cause = fd < 0 ? errno : write_all(output, fd, bytes, size);

	if (fd >= 0 && close(fd) && !cause)
		cause = errno;
	if (!cause && rename(name, path))
		cause = errno;
	if (cause && fd >= 0)
		unlink(name);
	free(name);
	free(real);
	return cause;
}

enum delivery output_write(struct output *output, const char *bytes, size_t size,
			   struct error *error)
{
	int cause = output->must_truncate && ftruncate(output->fd, 0) ? errno : 0;

	output->must_truncate = false;
	if (!cause)
		cause = output->fd < 0 ? replace_file(output, bytes, size)
				       : write_all(output, output->fd, bytes, size);
	if (!cause)
		return DELIVERED;
	if (cause == EPIPE)
		return READER_GONE;
	fail_to_write(output, cause, error);
	if (cause == ETIMEDOUT)
		error_advise(error, "The reader has stopped reading.");
	else if (output->path && !write_all(output, STDOUT_FILENO, bytes, size))
		error_advise(error, "The report went to standard output instead.");
	return DELIVERY_FAILED;
}

int output_close(struct output *output, struct error *error)
{
	/* Network filesystems report a full disk only now. */
	if (output->path && output->fd >= 0 && close(output->fd))
		return fail_to_write(output, errno, error);
	return 0;
}

static bool locale_is_utf8(void)
{
	static const char *const names[] = { "LC_ALL", "LC_CTYPE", "LANG" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = getenv(names[i]);

		if (value && *value)
			return strcasestr(value, "utf-8") || strcasestr(value, "utf8");
	}
	return false;
}

void output_describe(const struct output *output, bool wide, struct page *page)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct winsize size = { 0 };

	if (output->is_terminal)
		ioctl(output->fd, TIOCGWINSZ, &size);
	page->width = wide ? SIZE_MAX : size.ws_col > TEXT_COLUMNS ? size.ws_col : TEXT_COLUMNS;
	page->colour = output->is_terminal && !(no_colour && *no_colour) &&
		       !(terminal && strcmp(terminal, "dumb") == 0);
	page->unicode = locale_is_utf8();
}
