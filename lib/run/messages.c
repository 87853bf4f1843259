#include "run/messages.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "run/stream.h"
#include "system/file.h"

#define MOST_WAITING_BYTES (1 << 20)
#define STALL_DURING_RUN_NS (200 * NS_PER_MS)
#define LEFT_OUT "rztool: warning: messages were left out while standard error was stalled\n"

/* A process has one standard error, so this is global. The lock of `stderr` covers it. */
static struct {
	struct io_job job;
	struct bytes writing; /* the job's */
	struct bytes waiting;
	bool has_dropped;
	bool is_given_up;
	bool shares_reader; /* a message must then never land in the middle of a report */
	struct signals *signals;
	FILE *real; /* NULL unless it is replaced */
} messages;

static void write_out(struct io_job *job)
{
	(void)job;
	file_write_all(STDERR_FILENO, messages.writing.items, messages.writing.count);
}

static void start_writing(void)
{
	if (messages.has_dropped)
		bytes_add(&messages.waiting, LEFT_OUT, strlen(LEFT_OUT));
	messages.has_dropped = false;
	free(messages.writing.items);
	messages.writing = messages.waiting;
	messages.waiting = (struct bytes){ 0 };
	io_job_start(&messages.job, write_out);
}

static bool await(uint64_t stall_ns)
{
	if (!messages.shares_reader)
		return io_job_await(&messages.job, &(struct patience){ stall_ns, FOREVER });
	messages.is_given_up =
		messages.is_given_up || !stream_await(&messages.job, messages.signals);
	return !messages.is_given_up;
}

static void flush(uint64_t stall_ns)
{
	while (await(stall_ns) && messages.waiting.count)
		start_writing();
}

static ssize_t take(void *cookie, const char *bytes, size_t size)
{
	(void)cookie;
	if (messages.waiting.count > MOST_WAITING_BYTES)
		messages.has_dropped = true;
	else
		bytes_add(&messages.waiting, bytes, size);
	flush(STALL_DURING_RUN_NS);
	return (ssize_t)size;
}

void messages_open(struct signals *signals, bool report_is_on_stdout)
{
	FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = take });

	if (!stream)
		return;
	setvbuf(stream, NULL, _IOLBF, 0);
	messages.signals = signals;
	messages.shares_reader =
		report_is_on_stdout && files_are_same(STDOUT_FILENO, STDERR_FILENO);
	messages.real = stderr;
	stderr = stream;
}

bool messages_offer(const char *text)
{
	flockfile(stderr);

	bool is_free = io_job_is_done(&messages.job);

	if (is_free) {
		bytes_add(&messages.waiting, text, strlen(text));
		start_writing();
	}
	funlockfile(stderr);
	return is_free;
}

void messages_restore_in_child(void)
{
	if (messages.real)
		stderr = messages.real;
}

void messages_close(void)
{
	if (!messages.real)
		return;
	fclose(stderr);
	stderr = messages.real;
	messages.real = NULL;
	flush(signals_patience_ns(messages.signals));
}
