#include "threads/recorder.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "format/format.h"
#include "threads/archive.h"
#include "threads/columns.h"

/* Samples are gathered for this long at most, to spare the disk. */
#define GATHER_NS (400 * NS_PER_MS)
#define MOST_WAITING_BYTES (64 << 20)
#define PATIENCE_NS (10 * NS_PER_S)

struct parcel {
	struct batch batch;
	struct parcel *next;
};

struct recorder {
	struct archive archive; /* the writer's, once that runs */
	pthread_t writer;
	bool has_writer;
	struct layout *layout;

	struct word time; /* of the sample being taken */
	uint64_t weight_ns;
	struct parcel *gathered; /* NULL if nothing is */
	FILE *out;               /* into its samples */
	uint64_t gathered_since;
	bool is_full;

	pthread_mutex_t lock; /* covers the rest */
	pthread_cond_t changed;
	struct parcel *queue;
	size_t waiting_bytes;
	bool must_finish;
	struct error failure;
};

static void *keep_writing(void *context)
{
	struct recorder *recorder = context;
	struct error error = { 0 };

	pthread_mutex_lock(&recorder->lock);
	while (recorder->queue || !recorder->must_finish) {
		struct parcel *parcel = recorder->queue;

		if (!parcel) {
			pthread_cond_wait(&recorder->changed, &recorder->lock);
			continue;
		}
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
	return NULL;
}

/* The columns of --samples, with an id in place of the stack, which is the last. */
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
	char *header = samples_header();

	recorder->layout = layout_of_shape(&samples_shape);
	pthread_mutex_init(&recorder->lock, NULL);
	pthread_cond_init(&recorder->changed, NULL);
	if (!archive_open(&recorder->archive, folder, header, time_ns / NS_PER_HOUR, error)) {
		int cause = pthread_create(&recorder->writer, NULL, keep_writing, recorder);

		recorder->has_writer = !cause;
		if (cause)
			fail(error, STATUS_FAILED, "cannot start a thread: %s", strerror(cause));
	}
	free(header);
	if (recorder->has_writer)
		return recorder;
	recorder_free(recorder);
	return NULL;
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
	pthread_cond_signal(&recorder->changed);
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
	return check_writer(recorder, error);
}

static void write_stack_id(FILE *samples, struct batch *batch, const struct sighting *thread)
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

bool recorder_add(struct recorder *recorder, const struct sighting *thread)
{
	FILE *out = recorder->out;
	struct sighting without_stack = *thread;

	if (recorder->is_full)
		return false;
	without_stack.kstack = NULL;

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

bool recorder_owns(const struct recorder *recorder, const struct sighting *thread)
{
	const struct archive *archive = &recorder->archive;

	return thread->pid == __atomic_load_n(&archive->samples.helper, __ATOMIC_RELAXED) ||
	       thread->pid == __atomic_load_n(&archive->stacks.helper, __ATOMIC_RELAXED);
}

int recorder_finish(struct recorder *recorder, struct error *error)
{
	struct timespec deadline = ns_timespec(monotonic_ns() + PATIENCE_NS);

	hand_over(recorder);
	pthread_mutex_lock(&recorder->lock);
	recorder->must_finish = true;
	pthread_cond_signal(&recorder->changed);
	pthread_mutex_unlock(&recorder->lock);
	if (pthread_clockjoin_np(recorder->writer, NULL, CLOCK_MONOTONIC, &deadline))
		return fail(error, STATUS_FAILED,
			    "the last samples are lost: a write to %s has not returned for %s",
			    recorder->archive.path, show_round_ns(PATIENCE_NS).text);
	recorder->has_writer = false;
	return check_writer(recorder, error);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	if (recorder->has_writer && !recorder->must_finish)
		recorder_finish(recorder, &(struct error){ 0 });
	/* A writer that is stuck keeps its memory, and ends with rztool. */
	if (recorder->has_writer)
		return;
	archive_close(&recorder->archive);
	layout_free(recorder->layout);
	free(recorder);
}
