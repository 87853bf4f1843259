#include "cmd/profile/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "system/signals.h"
#include "system/file.h"
#include "system/worker.h"

#define MOST_WAITING_BYTES (64 << 20)
#define STALL_DURING_RUN_NS (200 * NS_PER_MS)

struct profile_file {
	struct io_job job;
	char *folder;
	uint64_t start_ns; /* 0 if the folder is only to be checked */
	char *bytes;
	size_t size;
	int cause;
	struct profile_file *next; /* the caller's, even while the job runs */
};

/* Hidden from `*.folded`. Returns 0 or an errno; the caller removes the file and frees its name. */
static int write_draft(const struct profile_file *file, char **path)
{
	mode_t mask = umask(0);

	umask(mask);
	*path = xasprintf("%s/.profile-XXXXXX", file->folder);

	int fd = mkostemp(*path, O_CLOEXEC);

	if (fd < 0)
		return errno;
	fchmod(fd, 0666 & ~mask);

	int cause = file_write_all(fd, file->bytes, file->size);

	return close(fd) ? errno : cause;
}

/* Without colons, which scp and tar take for a host's name. The caller frees it. */
static char *path_for(const char *folder, uint64_t start_ns)
{
	struct word time = show_timestamp(start_ns);

	for (char *at = time.text; (at = strchr(at, ':'));)
		memmove(at, at + 1, strlen(at));
	return xasprintf("%s/profile-%s.folded", folder, time.text);
}

static int publish(const struct profile_file *file, const char *draft)
{
	uint64_t start_ns = file->start_ns;
	char *path = path_for(file->folder, start_ns);

	/* A last, short interval or another run can start in the same millisecond. */
	while (access(path, F_OK) == 0) {
		free(path);
		path = path_for(file->folder, start_ns += NS_PER_MS);
	}

	int cause = rename(draft, path) ? errno : 0;

	free(path);
	return cause;
}

static void store(struct io_job *job)
{
	struct profile_file *file = (struct profile_file *)job;
	char *draft;

	if (!file->start_ns && mkdir(file->folder, 0777) && errno != EEXIST) {
		file->cause = errno;
		return;
	}
	file->cause = write_draft(file, &draft);
	if (!file->cause && file->start_ns)
		file->cause = publish(file, draft);
	if (file->cause || !file->start_ns)
		unlink(draft);
	free(draft);
}

static struct profile_file *enqueue(struct profile_archive *archive, uint64_t start_ns)
{
	struct profile_file **end = &archive->queue;

	while (*end)
		end = &(*end)->next;
	*end = xcalloc(1, sizeof(**end));
	(*end)->folder = xstrdup(archive->folder);
	(*end)->start_ns = start_ns;
	return *end;
}

/* Stores the files in turn. If they need not be done yet, a stall is no failure. */
static int work_off(struct profile_archive *archive, bool must_finish, struct error *error)
{
	struct patience patience = { STALL_DURING_RUN_NS, STALL_DURING_RUN_NS };
	int cause = 0;

	if (must_finish)
		patience = (struct patience){ STALL_NS, FOREVER };
	for (struct profile_file *file; (file = archive->queue);) {
		if (!file->job.run)
			io_job_start(&file->job, store);
		if (!io_job_await(&file->job, &patience))
			break;
		cause = cause ? cause : file->cause;
		archive->queue = file->next;
		archive->waiting_bytes -= file->size;
		free(file->folder);
		free(file->bytes);
		free(file);
	}
	if (!cause && !(must_finish && archive->queue))
		return 0;
	return fail(error, STATUS_FAILED, "cannot write to %s: %s", archive->folder,
		    cause ? strerror(cause) : "its filesystem does not answer");
}

int archive_check(struct profile_archive *archive, struct error *error)
{
	enqueue(archive, 0);
	return work_off(archive, true, error);
}

int archive_write(struct profile_archive *archive, const struct report *report,
		  const struct folded *folded, struct error *error)
{
	struct profile_file *file = enqueue(archive, report->start_ns);
	FILE *out = memory_stream(&file->bytes, &file->size);

	folded_write(folded, out);
	memory_stream_close(out);
	archive->waiting_bytes += file->size;
	return work_off(archive,
			report->ended != ENDED_INTERVAL ||
				archive->waiting_bytes > MOST_WAITING_BYTES,
			error);
}
