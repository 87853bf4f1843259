#include "cmd/triage/sleeper.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "system/file.h"

#define DEEPEST_FAMILY 1024

struct wchan wchan_read(pid_t pid, pid_t tid)
{
	struct wchan wchan = { "" };

	if (!pid || !procfs_is_ours() ||
	    file_read(wchan.text, sizeof(wchan.text), "/proc/%d/task/%d/wchan", pid, tid) <= 1)
		*wchan.text = '\0';
	return wchan;
}

/* From `status`: `stat` waits for a process that hangs in the middle of an exec. */
static bool main_thread_has_exited(pid_t pid)
{
	char text[512];

	file_read(text, sizeof(text), "/proc/%d/status", pid);
	return strstr(text, "\nState:\tZ");
}

long long living_threads(pid_t pid)
{
	return thread_status_number(pid, "Threads") - main_thread_has_exited(pid);
}

pid_t living_thread_of(pid_t pid)
{
	struct pids tids = { 0 };

	if (main_thread_has_exited(pid))
		list_threads(pid, &tids);

	pid_t tid = tids.count ? tids.items[tids.count - 1] : pid;

	free(tids.items);
	return tid;
}

bool process_name_read(pid_t pid, char comm[COMM_SIZE])
{
	char text[COMM_SIZE + 1];
	ssize_t length = file_read(text, sizeof(text), "/proc/%d/comm", pid);

	/* Without the newline that procfs adds. */
	if (length > 0)
		snprintf(comm, COMM_SIZE, "%.*s", (int)length - 1, text);
	return length > 0;
}

static uint64_t key_of_end(const char *pipe, bool for_writing)
{
	return hash_text(for_writing, pipe);
}

static void add_holder(struct pipe_ends *ends, uint64_t key, pid_t pid)
{
	struct pids *holders = index_get(&ends->holders, key);

	if (!holders) {
		holders = xcalloc(1, sizeof(*holders));
		index_put(&ends->holders, key, holders);
	}
	if (!holders->count || holders->items[holders->count - 1] != pid)
		VECTOR_ADD(*holders, pid);
}

/* Only the links are read: a stat of the files could hang on the very filesystem that is sought. */
static void add_ends_of(struct pipe_ends *ends, pid_t pid)
{
	int fd = file_open(O_DIRECTORY, "/proc/%d/fd", living_thread_of(pid));
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	char name[64];

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, name, sizeof(name) - 1);
		struct stat link;

		name[length > 0 ? length : 0] = '\0';
		if (!text_starts_with(name, "pipe:") ||
		    fstatat(dirfd(folder), entry->d_name, &link, AT_SYMLINK_NOFOLLOW))
			continue;
		if (link.st_mode & S_IRUSR)
			add_holder(ends, key_of_end(name, false), pid);
		if (link.st_mode & S_IWUSR)
			add_holder(ends, key_of_end(name, true), pid);
	}
	closedir(folder);
}

bool holds_pipe_end(pid_t pid, const char *pipe, bool for_writing)
{
	struct pipe_ends own = { 0 };

	if (procfs_is_ours())
		add_ends_of(&own, pid);

	bool holds = index_get(&own.holders, key_of_end(pipe, for_writing));

	pipe_ends_free(&own);
	return holds;
}

void list_pipe_holders(struct pipe_ends *ends, const char *pipe, bool for_writing,
		       struct pids *holders)
{
	struct pids all = { 0 };

	if (!ends->was_read && procfs_is_ours())
		list_processes(&all);
	for (size_t i = 0; i < all.count; i++)
		add_ends_of(ends, all.items[i]);
	free(all.items);
	ends->was_read = true;

	const struct pids *known = index_get(&ends->holders, key_of_end(pipe, for_writing));

	for (size_t i = 0; known && i < known->count; i++)
		VECTOR_ADD(*holders, known->items[i]);
}

static void free_holders(void *holders)
{
	free(((struct pids *)holders)->items);
	free(holders);
}

void pipe_ends_free(struct pipe_ends *ends)
{
	index_free(&ends->holders, free_holders);
}

bool descends_from(pid_t pid, pid_t ancestor)
{
	for (int depth = 0; pid > 1 && depth < DEEPEST_FAMILY; depth++) {
		pid = (pid_t)thread_status_number(pid, "PPid");
		if (pid == ancestor)
			return true;
	}
	return false;
}
