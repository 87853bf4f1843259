#include "run/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "system/file.h"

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

static int check_replaceable(const char *path)
{
	char *name;
	int fd = open_replacement(path, &name);
	int cause = fd < 0 ? errno : 0;

	if (fd >= 0) {
		unlink(name);
		close(fd);
	}
	free(name);
	return cause;
}

static void run_open(struct io_job *job)
{
	struct output_file *file = (struct output_file *)job;
	/* Another name for an open stream: what is already in it is not ours to remove. */
	bool is_stream = text_starts_with(file->path, "/dev/std") ||
			 text_starts_with(file->path, "/dev/fd/");
	struct stat status;
	bool exists = stat(file->path, &status) == 0;

	/* A device or a FIFO must be written to, and never renamed over. */
	if (file->replaces_whole && !is_stream && (!exists || S_ISREG(status.st_mode))) {
		file->cause = check_replaceable(file->path);
		return;
	}
	__atomic_store_n(&file->awaits_reader, exists && S_ISFIFO(status.st_mode),
			 __ATOMIC_RELAXED);
	file->fd =
		open(file->path,
		     O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (is_stream ? O_APPEND : 0), 0666);
	if (file->fd < 0 || fstat(file->fd, &status))
		file->cause = errno;
	else
		file->must_truncate = !is_stream && S_ISREG(status.st_mode);
}

static int replace(const struct output_file *file)
{
	/* Through a symbolic link, replace what it points to. */
	char *real = realpath(file->path, NULL);
	const char *path = real ? real : file->path;
	char *name;
	int fd = open_replacement(path, &name);
	int cause = fd < 0 ? errno : file_write_all(fd, file->bytes, file->size);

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

static void run_write(struct io_job *job)
{
	struct output_file *file = (struct output_file *)job;

	if (file->must_truncate && ftruncate(file->fd, 0))
		file->cause = errno;
	else if (file->fd < 0)
		file->cause = replace(file);
	else
		file->cause = file_write_all(file->fd, file->bytes, file->size);
	file->must_truncate = false;
}

/* Network filesystems report a full disk only now. */
static void run_close(struct io_job *job)
{
	struct output_file *file = (struct output_file *)job;

	if (file->fd >= 0 && close(file->fd) && !file->cause)
		file->cause = errno;
	file->fd = -1;
}

void output_file_open(struct output_file *file)
{
	file->fd = -1;
	io_job_start(&file->job, run_open);
}

void output_file_write(struct output_file *file)
{
	io_job_start(&file->job, run_write);
}

void output_file_close(struct output_file *file)
{
	io_job_start(&file->job, run_close);
}
