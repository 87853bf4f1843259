#include "cmd/threads/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/units.h"

#define FOLDER_MODE 0750
#define STACKS_HEADER "kstack_id,kstack\r\n"
#define HOUR_LENGTH (int)(sizeof("2026-12-25T03") - 1)

/* One that was just killed holds the lock until it has finished dying. */
#define LOCK_PATIENCE_NS (2 * NS_PER_S)

static void mark_stored(struct archive *archive, uint64_t id)
{
	index_put(&archive->stored, id, archive);
}

static int read_stored_ids(struct archive *archive, struct error *error)
{
	FILE *in = fopen(archive->stacks.path, "re");
	char *line = NULL;
	size_t room = 0;

	if (!in)
		return fail(error, STATUS_FAILED, "cannot read %s: %s", archive->stacks.path,
			    strerror(errno));
	while (getline(&line, &room, in) > 0)
		mark_stored(archive, strtoull(line, NULL, 16));
	free(line);
	fclose(in);
	return 0;
}

static int open_file(struct archive *archive, struct line_file *file, const char *kind,
		     const char *header, struct error *error)
{
	char *path = xasprintf("%s/%s-%.*s.csv", archive->path, kind, HOUR_LENGTH,
			       show_timestamp(archive->hour * NS_PER_HOUR).text);
	int result = line_file_open(file, path, header, error);

	free(path);
	return result;
}

static void close_hour(struct archive *archive)
{
	line_file_close(&archive->samples);
	line_file_close(&archive->stacks);
	index_free(&archive->stored, NULL);
}

static int open_hour(struct archive *archive, uint64_t hour, struct error *error)
{
	close_hour(archive);
	archive->hour = hour;
	if (open_file(archive, &archive->samples, "samples", archive->samples_header, error) ||
	    open_file(archive, &archive->stacks, "stacks", STACKS_HEADER, error))
		return -1;
	return read_stored_ids(archive, error);
}

/* Two recorders would count every thread twice. */
static int lock(const struct archive *archive, struct error *error)
{
	uint64_t deadline = monotonic_ns() + LOCK_PATIENCE_NS;

	while (flock(archive->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
		if (monotonic_ns() > deadline) {
			fail(error, STATUS_FAILED, "another rztool records to %s", archive->path);
			return error_advise(error, "Stop it, or choose another folder.");
		}
		sleep_ns(10 * NS_PER_MS);
	}
	return 0;
}

int archive_open(struct archive *archive, const char *path, const char *samples_header,
		 uint64_t hour, struct error *error)
{
	*archive = (struct archive){ .path = xstrdup(path),
				     .fd = -1,
				     .samples_header = xstrdup(samples_header) };
	if (mkdir(path, FOLDER_MODE) == 0 || errno == EEXIST)
		archive->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (archive->fd < 0)
		return fail(error, STATUS_FAILED, "cannot write to %s: %s", path, strerror(errno));
	return lock(archive, error) ? -1 : open_hour(archive, hour, error);
}

static int store_new_stacks(struct archive *archive, const struct index *stacks,
			    struct error *error)
{
	char *lines;
	size_t size;
	FILE *out = memory_stream(&lines, &size);

	for (size_t i = 0; i < stacks->size; i++) {
		const struct index_entry *stack = &stacks->slots[i];

		if (stack->value && !index_get(&archive->stored, stack->key)) {
			fputs(stack->value, out);
			mark_stored(archive, stack->key);
		}
	}
	memory_stream_close(out);

	int result = line_file_append(&archive->stacks, lines, size, error);

	free(lines);
	return result;
}

int archive_store(struct archive *archive, const struct batch *batch, struct error *error)
{
	/* Stacks first, so that no sample ever names one that is missing. */
	if ((batch->hour != archive->hour && open_hour(archive, batch->hour, error)) ||
	    store_new_stacks(archive, &batch->stacks, error))
		return -1;
	return line_file_append(&archive->samples, batch->samples, batch->size, error);
}

void archive_close(struct archive *archive)
{
	close_hour(archive);
	if (archive->fd >= 0)
		close(archive->fd);
	free(archive->samples_header);
	free(archive->path);
}
