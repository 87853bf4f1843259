#include "triage/sleeper.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

#define DEEPEST_FAMILY 64

void sleeper_read(struct sleeper *sleeper, pid_t pid, pid_t tid)
{
	char text[256], *at = text;

	memset(sleeper, 0, sizeof(*sleeper));
	if (!pid || !procfs_is_ours())
		return;
	if (file_read(sleeper->wchan, sizeof(sleeper->wchan), "/proc/%d/task/%d/wchan", pid, tid) <=
	    1)
		*sleeper->wchan = '\0';
	if (file_read(text, sizeof(text), "/proc/%d/task/%d/syscall", pid, tid) <= 0 ||
	    strtol(text, &at, 10) < 0 || at == text)
		return;
	for (size_t i = 0; i < COUNT_OF(sleeper->arguments); i++)
		sleeper->arguments[i] = strtoull(at, &at, 16);
	sleeper->has_arguments = true;
	snprintf(text, sizeof(text), "/proc/%d/task/%d/fd/%llu", pid, tid, sleeper->arguments[0]);
	if (readlink(text, sleeper->file, sizeof(sleeper->file) - 1) < 0)
		*sleeper->file = '\0';
}

/* Only the links are read: a stat of the files could hang on the very filesystem that is sought. */
bool holds_pipe_end(pid_t pid, const char *pipe, bool for_writing)
{
	char path[64], name[64];
	bool holds = false;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);

	DIR *folder = opendir(path);

	if (!folder)
		return false;
	for (const struct dirent *entry; !holds && (entry = readdir(folder));) {
		ssize_t length = readlinkat(dirfd(folder), entry->d_name, name, sizeof(name));
		struct stat link;

		holds = length == (ssize_t)strlen(pipe) &&
			memcmp(name, pipe, (size_t)length) == 0 &&
			fstatat(dirfd(folder), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
			link.st_mode & (for_writing ? S_IWUSR : S_IRUSR);
	}
	closedir(folder);
	return holds;
}

void list_pipe_holders(const char *pipe, bool for_writing, struct pids *holders)
{
	struct pids all = { 0 };

	list_processes(&all);
	for (size_t i = 0; i < all.count; i++)
		if (holds_pipe_end(all.items[i], pipe, for_writing))
			VECTOR_ADD(*holders, all.items[i]);
	free(all.items);
}

bool descends_from(pid_t pid, pid_t ancestor)
{
	struct thread_stat stat;

	for (int depth = 0; pid > 1 && depth < DEEPEST_FAMILY; depth++) {
		if (thread_stat_read(pid, pid, &stat))
			return false;
		pid = stat.parent;
		if (pid == ancestor)
			return true;
	}
	return false;
}
