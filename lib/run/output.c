/*
 * A pipe, a terminal or standard output has a reader, and the run waits for it. The file of -o must
 * not hold the run back: while it is stalled, reports gather in memory. If it is still stalled at
 * the end, they go to standard output.
 */
#include "run/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.h"
#include "run/output_file.h"
#include "run/stream.h"
#include "system/file.h"

#define STALL_AT_OPEN_NS NS_PER_S
#define STALL_DURING_RUN_NS (200 * NS_PER_MS)
#define MOST_UNWRITTEN_BYTES (64 << 20)

static int fail_to_write(const struct output *output, int cause, struct error *error)
{
	return fail(error, STATUS_FAILED, "cannot write to %s: %s",
		    output->path ? output->path : "standard output",
		    strerror(cause == STREAM_STALLED ? ETIMEDOUT : cause));
}

static void use_descriptor(struct output *output, int fd)
{
	output->fd = fd;
	output->is_pipe = file_is_pipe(fd);
	output->is_terminal = file_is_terminal(fd);
}

/* A file that a worker is still blocked on is left to that worker. */
static void drop_file(struct output *output)
{
	struct output_file *file = output->file;

	if (io_job_is_done(&file->job)) {
		free(file->bytes);
		free(file->path);
		free(file);
	}
	output->file = NULL;
	free(output->unwritten.items);
	output->unwritten = (struct bytes){ 0 };
}

int output_open(struct output *output, const char *path, enum format format,
		struct signals *signals, struct error *error)
{
	*output = (struct output){ .path = path, .fd = -1, .signals = signals };
	if (!path) {
		use_descriptor(output, STDOUT_FILENO);
		if (format == FORMAT_PPROF && output->is_terminal)
			return fail(error, STATUS_USAGE,
				    "-f pprof is binary, so it needs -o FILE or a pipe");
		return 0;
	}

	struct output_file *file = output->file = xcalloc(1, sizeof(*file));

	file->path = xstrdup(path);
	file->replaces_whole = output->keeps_only_latest = format == FORMAT_PROM;
	output_file_open(file);

	bool is_open = io_job_await(&file->job, &(struct patience){ FOREVER, STALL_AT_OPEN_NS });

	if (!is_open && !__atomic_load_n(&file->awaits_reader, __ATOMIC_RELAXED))
		return 0;

	int cause = is_open || stream_await(&file->job, signals) ? file->cause : STREAM_STALLED;

	if (!cause) {
		use_descriptor(output, file->fd);
		return 0;
	}
	drop_file(output);
	fail_to_write(output, cause, error);
	return cause == STREAM_STALLED ? error_advise(error, "Nobody reads that FIFO.") : -1;
}

/* Returns 0 once all is written, an errno, or STREAM_STALLED. */
static int write_file(struct output *output, struct patience patience)
{
	struct output_file *file = output->file;

	while (io_job_await(&file->job, &patience)) {
		if (file->cause)
			return file->cause;
		free(file->bytes);
		file->bytes = output->unwritten.items;
		file->size = output->unwritten.count;
		output->unwritten = (struct bytes){ 0 };
		if (!file->bytes)
			return 0;
		output_file_write(file);
	}
	return STREAM_STALLED;
}

/* Gives the file up, and prints the reports that it may lack. */
static int fall_back(struct output *output, int cause, struct error *error)
{
	const struct output_file *file = output->file;
	const struct bytes *unwritten = &output->unwritten;
	bool is_outdated = output->keeps_only_latest && unwritten->count;

	if (cause == STREAM_STALLED) {
		fail(error, STATUS_FAILED, "cannot write to %s: its filesystem does not answer",
		     output->path);
		output->signals->has_given_up = true;
	} else {
		fail_to_write(output, cause, error);
	}
	if ((file->size || unwritten->count) &&
	    (is_outdated ||
	     !stream_write(STDOUT_FILENO, file->bytes, file->size, output->signals)) &&
	    !stream_write(STDOUT_FILENO, unwritten->items, unwritten->count, output->signals))
		error_advise(error, "The report went to standard output instead.");
	drop_file(output);
	return -1;
}

static enum delivery write_to_reader(struct output *output, const char *bytes, size_t size,
				     struct error *error)
{
	int cause = stream_write(output->fd, bytes, size, output->signals);

	if (!cause)
		return DELIVERED;
	if (cause == EPIPE)
		return READER_GONE;
	fail_to_write(output, cause, error);
	if (cause == STREAM_STALLED)
		error_advise(error, "The reader has stopped reading.");
	else if (output->path && !stream_write(STDOUT_FILENO, bytes, size, output->signals))
		error_advise(error, "The report went to standard output instead.");
	return DELIVERY_FAILED;
}

enum delivery output_write(struct output *output, const char *bytes, size_t size,
			   struct error *error)
{
	if (!output->path || output->is_pipe || output->is_terminal)
		return write_to_reader(output, bytes, size, error);
	if (!output->file) {
		fail_to_write(output, EBADF, error);
		return DELIVERY_FAILED;
	}
	if (output->keeps_only_latest)
		output->unwritten.count = 0;

	bool is_full = output->unwritten.count > MOST_UNWRITTEN_BYTES;

	bytes_add(&output->unwritten, bytes, size);

	int cause = write_file(
		output, is_full ? (struct patience){ STALL_NS, FOREVER }
				: (struct patience){ STALL_DURING_RUN_NS, STALL_DURING_RUN_NS });

	if (cause == STREAM_STALLED && output->file->job.stalled_ns > STALL_NS &&
	    !output->has_warned) {
		fputs("rztool: note: the file of -o is stalled, so reports wait in memory\n",
		      stderr);
		output->has_warned = true;
	}
	if (!cause || (cause == STREAM_STALLED && !is_full))
		return DELIVERED;
	fall_back(output, cause, error);
	return cause == EPIPE ? READER_GONE : DELIVERY_FAILED;
}

int output_close(struct output *output, struct error *error)
{
	struct patience patience = { signals_patience_ns(output->signals), FOREVER };

	if (!output->file)
		return 0;

	int cause = write_file(output, patience);

	if (!cause) {
		output_file_close(output->file);
		cause = write_file(output, patience);
	}
	if (cause)
		return fall_back(output, cause, error);
	drop_file(output);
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

void output_describe(const struct output *output, bool wide, struct printer *printer)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
	struct winsize size = { 0 };

	if (output->is_terminal)
		ioctl(output->fd, TIOCGWINSZ, &size);
	printer->width = wide ? SIZE_MAX : size.ws_col > TEXT_COLUMNS ? size.ws_col : TEXT_COLUMNS;
	printer->colour = output->is_terminal && !(no_colour && *no_colour) &&
			  !(terminal && strcmp(terminal, "dumb") == 0);
	printer->unicode = locale_is_utf8();
}
