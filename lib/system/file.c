#include "system/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t file_read(char *buffer, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	buffer[0] = '\0';

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -1;

	ssize_t length = read(fd, buffer, size - 1);
	int cause = errno;

	close(fd);
	errno = cause;
	buffer[length > 0 ? length : 0] = '\0';
	return length;
}

const char *file_field(const char *text, const char *name)
{
	size_t length = strlen(name);

	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, name, length) == 0 && line[length] == ':')
			return line + length + 1 + strspn(line + length + 1, " \t");
	}
	return NULL;
}

int file_write_all(int fd, const char *bytes, size_t size)
{
	while (size) {
		ssize_t written = write(fd, bytes, size);

		if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (written < 0 && errno != EINTR)
			return errno;
		if (written > 0) {
			bytes += written;
			size -= (size_t)written;
		}
	}
	return 0;
}

/* All zero if the descriptor is not open. */
static struct statx cached_status(int fd)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status))
		return (struct statx){ 0 };
	return status;
}

bool file_is_regular(int fd)
{
	return S_ISREG(cached_status(fd).stx_mode);
}

bool file_is_pipe(int fd)
{
	mode_t mode = cached_status(fd).stx_mode;

	return S_ISFIFO(mode) || S_ISSOCK(mode);
}

bool file_is_terminal(int fd)
{
	return S_ISCHR(cached_status(fd).stx_mode) && isatty(fd);
}

bool files_are_same(int one, int other)
{
	struct statx a = cached_status(one), b = cached_status(other);

	return a.stx_ino == b.stx_ino && a.stx_dev_major == b.stx_dev_major &&
	       a.stx_dev_minor == b.stx_dev_minor;
}
