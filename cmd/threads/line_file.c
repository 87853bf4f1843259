#include "cmd/threads/line_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

/* The samples name the files and peers of every user. */
#define FILE_MODE 0640
#define HELPER_STACK_BYTES 65536
#define BLOCK_BYTES 4096

struct addition {
	int fd;
	const char *bytes;
	size_t size;
	int cause; /* 0 or an errno */
};

static int fail_to_write(const struct line_file *file, int cause, struct error *error)
{
	return fail(error, STATUS_FAILED, "cannot write to %s: %s", file->path, strerror(cause));
}

static void add_or_undo(struct addition *addition)
{
	off_t end = lseek(addition->fd, 0, SEEK_END);
	size_t done = 0;
	ssize_t written = 0;

	while (done < addition->size &&
	       (written = write(addition->fd, addition->bytes + done, addition->size - done)) > 0)
		done += (size_t)written;
	addition->cause = done == addition->size ? 0 : written < 0 ? errno : EIO;
	if (addition->cause && ftruncate(addition->fd, end))
		addition->cause = errno;
}

static int run_helper(void *addition)
{
	/* timeout and shells kill the whole group. */
	setpgid(0, 0);
	add_or_undo(addition);
	return 0;
}

/*
 * SIGKILL stops a write between two pages, in the middle of a line. So a process of its own does
 * the writing, and finishes even if rztool is killed meanwhile.
 */
int line_file_append(struct line_file *file, const char *lines, size_t size, struct error *error)
{
	struct addition addition = { file->fd, lines, size, .cause = EINTR };

	if (!size)
		return 0;

	char *stack = xcalloc(1, HELPER_STACK_BYTES);
	pid_t child = clone(run_helper, stack + HELPER_STACK_BYTES,
			    CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_PARENT_SETTID, &addition,
			    &file->helper);

	/* A struggling machine may have no process to spare. */
	if (child < 0)
		add_or_undo(&addition);
	else
		waitpid(child, NULL, __WALL);
	free(stack);
	return addition.cause ? fail_to_write(file, addition.cause, error) : 0;
}

/* The length up to the last newline, or -1 with errno. */
static off_t length_of_whole_lines(int fd, off_t end)
{
	char block[BLOCK_BYTES];

	while (end > 0) {
		off_t start = end > BLOCK_BYTES ? end - BLOCK_BYTES : 0;
		ssize_t got = pread(fd, block, (size_t)(end - start), start);

		if (got < 0)
			return -1;

		const char *newline = memrchr(block, '\n', (size_t)got);

		if (newline)
			return start + (newline - block) + 1;
		end = start;
	}
	return 0;
}

/* As far as it goes: a crash can cut the header too, or leave zeros in its place. */
static bool starts_with_header(int fd, const char *header)
{
	char *found = xcalloc(1, strlen(header) + 1);
	bool matches = pread(fd, found, strlen(header), 0) >= 0 &&
		       strncmp(found, header, strlen(found)) == 0;

	free(found);
	return matches;
}

static int make_ready(struct line_file *file, const char *header, struct error *error)
{
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return fail_to_write(file, errno, error);
	if (!S_ISREG(status.st_mode) || !starts_with_header(file->fd, header)) {
		fail(error, STATUS_FAILED, "cannot append to %s: it does not have these columns",
		     file->path);
		return error_advise(error, "Move it away, or choose another folder.");
	}

	off_t length = length_of_whole_lines(file->fd, status.st_size);
	struct addition addition = { file->fd, header, length ? 0 : strlen(header), 0 };

	if (length < 0 || (length < status.st_size && ftruncate(file->fd, length)))
		return fail_to_write(file, errno, error);
	add_or_undo(&addition);
	return addition.cause ? fail_to_write(file, addition.cause, error) : 0;
}

int line_file_open(struct line_file *file, const char *path, const char *header,
		   struct error *error)
{
	file->path = xstrdup(path);
	/* The names can be foreseen, so root must not follow a link that was left under one. */
	file->fd = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY,
			FILE_MODE);
	return make_ready(file, header, error);
}

void line_file_close(struct line_file *file)
{
	if (file->path && file->fd >= 0)
		close(file->fd);
	free(file->path);
	file->path = NULL;
}
