#include "system/process.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/file.h"

bool pids_have(const struct pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->count; i++)
		if (pids->items[i] == pid)
			return true;
	return false;
}

static int list_numbers(const char *path, struct pids *pids)
{
	DIR *folder = opendir(path);

	if (!folder)
		return -1;
	for (struct dirent *entry; (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0)
			VECTOR_ADD(*pids, pid);
	}
	closedir(folder);
	return 0;
}

int list_processes(struct pids *pids)
{
	return list_numbers("/proc", pids);
}

int list_threads(pid_t pid, struct pids *tids)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	return list_numbers(path, tids);
}

int thread_stat_parse(const char *text, struct thread_stat *stat)
{
	enum {
		STATE_FIELD = 3,
		PARENT_FIELD = 4,
		START_FIELD = 22
	};
	/* The name may hold anything, brackets too, but nothing after it does. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');

	errno = EINVAL;
	if (!open || !close || close < open || close[1] != ' ' || !close[2])
		return -1;
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(close - open - 1), open + 1);
	stat->state = close[2];

	const char *at = close + 2;

	for (int field = STATE_FIELD + 1; field <= START_FIELD; field++) {
		at = strchr(at, ' ');
		if (!at || !*++at)
			return -1;
		if (field == PARENT_FIELD)
			stat->parent = (pid_t)strtol(at, NULL, 10);
	}
	stat->started_ns = strtoull(at, NULL, 10) * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
	return 0;
}

int thread_stat_read(pid_t pid, pid_t tid, struct thread_stat *stat)
{
	char text[2048];

	if (file_read(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid) < 0)
		return -1;
	return thread_stat_parse(text, stat);
}

long long thread_status_number(pid_t tid, const char *name)
{
	char text[16384];

	file_read(text, sizeof(text), "/proc/%d/status", tid);

	const char *value = file_field(text, name);

	return value ? strtoll(value, NULL, 10) : -1;
}

bool process_is_descendant(pid_t pid)
{
	struct thread_stat stat;

	/* Bounded, because reused pids could close a loop between two reads. */
	for (int depth = 0; depth < 1024 && pid > 1 && thread_stat_read(pid, pid, &stat) == 0;
	     depth++) {
		if (stat.parent == getpid())
			return true;
		pid = stat.parent;
	}
	return false;
}

bool procfs_is_ours(void)
{
	char link[32] = "";

	return readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	       strtol(link, NULL, 10) == getpid();
}
