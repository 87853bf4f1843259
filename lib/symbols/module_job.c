#include "symbols/module_job.h"

#include <unistd.h>

#include "base/clock.h"

static void hold(struct module_job *job, int fd)
{
	if (job->fd >= 0)
		close(job->fd);
	job->fd = fd;
}

static void read_code(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;

	hold(job, module_open_file(&job->source));
	if (job->fd < 0)
		return;

	Elf *elf = elf_open_descriptor(job->fd);

	elf_code_read(&job->code, elf);
	elf_end(elf);
	job->has_read = true;
}

static void read_symbols(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;
	Elf *elf = elf_open_descriptor(job->fd);

	elf_symbols_read(&job->symbols, elf);
	elf_end(elf);
	job->has_read = true;
	hold(job, -1);
}

static void read_debug_file(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;
	struct strings paths = { 0 };

	module_list_debug_files(&job->source, &job->symbols.link, &paths);
	for (size_t i = 0; i < paths.count; i++)
		for (int root = 0; !job->has_read && root < ROOTS; root++) {
			hold(job, module_open_under(&job->source, root, paths.items[i]));
			job->has_read =
				job->fd >= 0 && elf_symbols_read_debug(&job->symbols, job->fd);
		}
	hold(job, -1);
	strings_free(&paths);
}

/* The descriptor outlasts the container. A runtime may also write its map anew, or only at exit. */
static void check_perf_map(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;

	job->map_checked_at = clock_ns(CLOCK_REALTIME);

	int fd = module_open_perf_map(&job->source);

	if (fd >= 0)
		hold(job, fd);
	perf_map_check(&job->map, job->fd);
}

static void read_perf_map(struct io_job *io_job)
{
	struct module_job *job = (struct module_job *)io_job;
	struct perf_map_state after = job->map;

	job->has_read =
		!job->queries.count ||
		perf_map_answer(job->fd, job->map.size, job->queries.items, job->queries.count);
	perf_map_check(&after, job->fd);
	job->has_read &= after.edition == job->map.edition;
}

static void close_module(struct io_job *io_job)
{
	hold((struct module_job *)io_job, -1);
}

void module_job_start(struct module_job *job, enum module_step step)
{
	static void (*const steps[])(struct io_job *) = {
		[STEP_READ_CODE] = read_code,
		[STEP_READ_SYMBOLS] = read_symbols,
		[STEP_READ_DEBUG_FILE] = read_debug_file,
		[STEP_CHECK_PERF_MAP] = check_perf_map,
		[STEP_READ_PERF_MAP] = read_perf_map,
		[STEP_CLOSE] = close_module,
	};

	job->has_read = false;
	io_job_start(&job->job, steps[step]);
}
