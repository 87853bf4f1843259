#include "cmd/threads/recorder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "format/format.h"
#include "system/signals.h"
#include "system/worker.h"
#include "cmd/threads/archive.h"
#include "cmd/threads/columns.h"

/* Samples are gathered for this long at most, to spare the disk. */
#define GATHER_NS (400 * NS_PER_MS)
#define MOST_WAITING_BYTES (64 << 20)

struct parcel {
	struct batch batch;
	struct parcel *next;
};

struct recorder {
	struct io_job job;
	struct archive archive; /* the job's, as are the next three */
	const char *folder;
	char *header;
	uint64_t first_hour;
	struct layout *layout;

	struct word time; /* of the sample being taken */
	uint64_t weight_ns;
	struct parcel *gathered; /* NULL if nothing is */
	FILE *out;               /* into its samples */
	uint64_t gathered_since;
	bool is_full;

	pthread_mutex_t lock; /* covers the rest */
	struct parcel *queue;
	size_t waiting_bytes;
	struct error failure;
};

static void open_files(struct io_job *job)
{
	struct recorder *recorder = (struct recorder *)job;

	archive_open(&recorder->archive, recorder->folder, recorder->header, recorder->first_hour,
		     &recorder->failure);
}

static void write_queue(struct io_job *job)
{
	struct recorder *recorder = (struct recorder *)job;

	pthread_mutex_lock(&recorder->lock);
	for (struct parcel *parcel; (parcel = recorder->queue);) {
		struct error error = recorder->failure;

		pthread_mutex_unlock(&recorder->lock);
		if (!error.status)
			archive_store(&recorder->archive, &parcel->batch, &error);
		index_free(&parcel->batch.stacks, free);
		free(parcel->batch.samples);
		pthread_mutex_lock(&recorder->lock);
		recorder->failure = error;
		recorder->waiting_bytes -= parcel->batch.size;
		recorder->queue = parcel->next;
		free(parcel);
	}
	pthread_mutex_unlock(&recorder->lock);
}

static void close_files(struct io_job *job)
{
	archive_close(&((struct recorder *)job)->archive);
}

/* Returns false, from then on at once, if the disk has stalled for too long. */
static bool await_writer(struct recorder *recorder)
{
	return io_job_await(&recorder->job, &(struct patience){ STALL_NS, FOREVER });
}

/* The columns of --samples, with an id in place of the stacks, which are the last. */
static char *samples_header(void)
{
	char *header;
	size_t size;
	FILE *out = memory_stream(&header, &size);

	for (int i = 0; i < SAMPLE_KSTACK; i++)
		fprintf(out, "%s,", samples_shape.columns[i].name);
	fputs("kstack_id\r\n", out);
	memory_stream_close(out);
	return header;
}

struct recorder *recorder_open(const char *folder, uint64_t time_ns, struct error *error)
{
	struct recorder *recorder = xcalloc(1, sizeof(*recorder));

	recorder->folder = folder;
	recorder->header = samples_header();
	recorder->first_hour = time_ns / NS_PER_HOUR;
	recorder->layout = layout_of_shape(&samples_shape);
	pthread_mutex_init(&recorder->lock, NULL);
	io_job_start(&recorder->job, open_files);
	if (!await_writer(recorder))
		fail(error, STATUS_FAILED, "cannot write to %s: its filesystem does not answer",
		     folder);
	else if (recorder->failure.status)
		*error = recorder->failure;
	else
		return recorder;
	recorder_free(recorder);
	return NULL;
}

static void start_writer(struct recorder *recorder)
{
	if (io_job_is_done(&recorder->job) && recorder->queue)
		io_job_start(&recorder->job, write_queue);
}

static void hand_over(struct recorder *recorder)
{
	struct parcel *parcel = recorder->gathered, **end = &recorder->queue;

	if (!parcel)
		return;
	recorder->gathered = NULL;
	memory_stream_close(recorder->out);
	pthread_mutex_lock(&recorder->lock);
	while (*end)
		end = &(*end)->next;
	*end = parcel;
	recorder->waiting_bytes += parcel->batch.size;
	pthread_mutex_unlock(&recorder->lock);
}

void recorder_start_sample(struct recorder *recorder, uint64_t time_ns, uint64_t weight_ns)
{
	uint64_t hour = time_ns / NS_PER_HOUR;

	recorder->time = show_timestamp(time_ns);
	recorder->weight_ns = weight_ns;
	if (recorder->gathered && recorder->gathered->batch.hour != hour)
		hand_over(recorder);
	pthread_mutex_lock(&recorder->lock);
	recorder->is_full = recorder->waiting_bytes > MOST_WAITING_BYTES;
	pthread_mutex_unlock(&recorder->lock);
	if (recorder->gathered || recorder->is_full)
		return;

	struct parcel *parcel = xcalloc(1, sizeof(*parcel));

	parcel->batch.hour = hour;
	recorder->gathered = parcel;
	recorder->out = memory_stream(&parcel->batch.samples, &parcel->batch.size);
	recorder->gathered_since = monotonic_ns();
}

static int check_writer(struct recorder *recorder, struct error *error)
{
	pthread_mutex_lock(&recorder->lock);

	bool has_failed = recorder->failure.status;

	if (has_failed)
		*error = recorder->failure;
	pthread_mutex_unlock(&recorder->lock);
	return has_failed ? -1 : 0;
}

int recorder_end_sample(struct recorder *recorder, uint64_t next_at, struct error *error)
{
	if (next_at > recorder->gathered_since + GATHER_NS ||
	    monotonic_ns() > recorder->gathered_since + GATHER_NS)
		hand_over(recorder);
	start_writer(recorder);
	return check_writer(recorder, error);
}

static void write_stack_id(FILE *samples, struct batch *batch, const struct thread_snapshot *thread)
{
	/* Each hour has ids of its own, or a join over several hours would match twice. */
	uint64_t id = hash_word(thread->kstack_id, batch->hour);
	char *line;
	size_t size;

	fprintf(samples, "%016" PRIx64, id);
	if (index_get(&batch->stacks, id))
		return;

	FILE *out = memory_stream(&line, &size);

	fprintf(out, "%016" PRIx64 ",", id);
	csv_write_text(out, thread->kstack);
	fputs("\r\n", out);
	memory_stream_close(out);
	index_put(&batch->stacks, id, line);
}

bool recorder_add(struct recorder *recorder, const struct thread_snapshot *thread)
{
	FILE *out = recorder->out;
	struct thread_snapshot without_stack = *thread;

	if (recorder->is_full)
		return false;
	without_stack.kstack = without_stack.ustack = NULL;

	struct row *row = sample_row(recorder->layout, &without_stack, 0, recorder->weight_ns);

	fputs(recorder->time.text, out);
	for (int i = SAMPLE_TIME + 1; i < SAMPLE_KSTACK; i++) {
		fputc(',', out);
		if (samples_shape.columns[i].unit != UNIT_TEXT)
			fprintf(out, "%" PRIu64, row_number(row, i));
		else if (row_has(row, i))
			csv_write_text(out, row_text(row, i));
	}
	fputc(',', out);
	if (thread->kstack)
		write_stack_id(out, &recorder->gathered->batch, thread);
	fputs("\r\n", out);
	row_free(row);
	return true;
}

bool recorder_owns(const struct recorder *recorder, const struct thread_snapshot *thread)
{
	const struct archive *archive = &recorder->archive;

	return thread->pid == __atomic_load_n(&archive->samples.helper, __ATOMIC_RELAXED) ||
	       thread->pid == __atomic_load_n(&archive->stacks.helper, __ATOMIC_RELAXED);
}

int recorder_finish(struct recorder *recorder, struct error *error)
{
	hand_over(recorder);
	while (await_writer(recorder) && recorder->queue)
		start_writer(recorder);
	if (!io_job_is_done(&recorder->job))
		return fail(error, STATUS_FAILED,
			    "the last samples are lost: a write to %s has not returned for %s",
			    recorder->folder, show_round_ns(STALL_NS).text);
	return check_writer(recorder, error);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	recorder_finish(recorder, &(struct error){ 0 });
	if (io_job_is_done(&recorder->job))
		io_job_start(&recorder->job, close_files);
	/* A worker that is still blocked keeps its memory. */
	if (!await_writer(recorder))
		return;
	layout_free(recorder->layout);
	free(recorder->header);
	free(recorder);
}
