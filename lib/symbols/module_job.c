#include "symbols/module_job.h"

#include <unistd.h>

#include "base/clock.h"
#include "symbols/module_files.h"
#include "symbols/perf_map.h"

static void hold(struct module_job *job, int fd)
{
	if (job->fd >= 0)
		close(job->fd);
	job->fd = fd;
}

/* The descriptor outlasts the container. A runtime may also write its map anew, or only at exit. */
static void open_module(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;
	int fd = job->record.module_kind == MODULE_FILE ? module_open_file(&job->record)
							: module_open_perf_map(&job->record);

	if (fd >= 0)
		hold(job, fd);
}

static void read_file(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;

	elf_symbols_read(&job->elf, job->fd);
	job->has_read = true;
	hold(job, -1);
}

static void read_debug_file(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;

	for (int root = 0; !job->has_read && root < ROOTS; root++) {
		hold(job, module_open_debug_file(&job->record, root, job->elf.build_id));
		job->has_read = job->fd >= 0 && elf_symbols_read_debug(&job->elf, job->fd);
	}
	hold(job, -1);
}

static void read_perf_map(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;
	const struct stat *last = &job->map_status;
	struct stat status;

	open_module(io_job);
	if (job->fd < 0 || fstat(job->fd, &status) ||
	    (status.st_size == last->st_size &&
	     timespec_ns(status.st_mtim) == timespec_ns(last->st_mtim)))
		return;
	job->map_status = status;
	perf_map_read(&job->elf.table, job->fd);
	job->has_read = true;
}

static void close_module(struct io_job *io_job)
{
	hold((struct module_job *)io_job, -1);
}

void module_job_start(struct module_job *job, enum module_step step)
{
	static void (*const steps[])(struct io_job *) = {
		[STEP_OPEN] = open_module,
		[STEP_READ] = read_file,
		[STEP_READ_DEBUG_FILE] = read_debug_file,
		[STEP_READ_PERF_MAP] = read_perf_map,
		[STEP_CLOSE] = close_module,
	};

	job->has_read = false;
	io_job_start(&job->job, steps[step]);
}
