#include "system/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_CAPACITY 8192
#define LARGEST_FILE (64 << 20)
#define FULL_READ 3072 /* a page, less the longest line that may not have fitted */

static const char *root = "";

/* Declares `path`, and fills it from the root and the calling function's variable arguments. */
#define FORMAT_PATH(path, format)                                                  \
	char path[PATH_MAX];                                                       \
	va_list arguments;                                                         \
	va_start(arguments, format);                                               \
	vsnprintf(stpcpy(path, root), PATH_MAX - strlen(root), format, arguments); \
	va_end(arguments)

void file_set_root(const char *new_root)
{
	root = new_root;
}

int file_open(int flags, const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);
	return open(path, flags | O_CLOEXEC);
}

FILE *file_stream(const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);
	return fopen(path, "re");
}

static ssize_t read_start(char *buffer, size_t size, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);
	int cause = errno;

	if (fd >= 0)
		close(fd);
	errno = cause;
	buffer[length > 0 ? length : 0] = '\0';
	return length;
}

ssize_t file_read(char *buffer, size_t size, const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);
	return read_start(buffer, size, path);
}

ssize_t file_read_link(char *buffer, size_t size, const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);

	ssize_t length = readlink(path, buffer, size - 1);

	buffer[length > 0 ? length : 0] = '\0';
	return length;
}

/* A file of many lines comes a page at a time, so only a read well short of one is its end. */
int file_read_again(int fd, struct bytes *text, size_t most)
{
	for (text->count = 0; text->count < LARGEST_FILE;) {
		if (text->capacity - text->count <= FULL_READ + most)
			text->items = vector_reserve(text->items, &text->capacity,
						     text->count + FIRST_CAPACITY + most, 1);

		size_t room = most ? most : text->capacity - text->count - 1;
		ssize_t length = pread(fd, text->items + text->count, room, (off_t)text->count);

		text->count += length > 0 ? (size_t)length : 0;
		text->items[text->count] = '\0';
		if (most || length < FULL_READ)
			return length < 0 ? errno : 0;
	}
	return EFBIG;
}

long long file_number(long long otherwise, const char *path_format, ...)
{
	char text[32], *end;

	FORMAT_PATH(path, path_format);
	read_start(text, sizeof(text), path);

	long long number = strtoll(text, &end, 10);

	return end == text ? otherwise : number;
}

ino_t file_inode(const char *path_format, ...)
{
	struct stat status;

	FORMAT_PATH(path, path_format);
	return stat(path, &status) ? 0 : status.st_ino;
}

static void list_matches(struct strings *list, const char *pattern, bool as_paths)
{
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return;
	for (char **path = found.gl_pathv; *path; path++)
		strings_add(list, as_paths ? *path + strlen(root) : basename(*path));
	globfree(&found);
}

void file_list(struct strings *paths, const char *pattern_format, ...)
{
	FORMAT_PATH(pattern, pattern_format);
	list_matches(paths, pattern, true);
}

void file_list_names(struct strings *names, const char *pattern_format, ...)
{
	FORMAT_PATH(pattern, pattern_format);
	list_matches(names, pattern, false);
}

void file_list_folders(struct strings *names, const char *path_format, ...)
{
	FORMAT_PATH(path, path_format);

	DIR *list = opendir(path);

	if (!list)
		return;
	for (const struct dirent *entry; (entry = readdir(list));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			strings_add(names, entry->d_name);
	closedir(list);
}

struct word file_path_of(int fd)
{
	struct word path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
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
