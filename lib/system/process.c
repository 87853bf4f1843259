#include "system/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "system/file.h"

#define KERNEL_FLAG_EXITING 0x4 /* PF_EXITING */

bool pids_have(const struct pids *pids, pid_t pid)
{
	for (size_t i = 0; i < pids->count; i++)
		if (pids->items[i] == pid)
			return true;
	return false;
}

static int list_numbers(int fd, struct pids *pids)
{
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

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
	return list_numbers(file_open(O_DIRECTORY, "/proc"), pids);
}

int list_threads(pid_t pid, struct pids *tids)
{
	return list_numbers(file_open(O_DIRECTORY, "/proc/%d/task", pid), tids);
}

int thread_stat_parse(const char *text, struct thread_stat *stat)
{
	enum {
		STATE_FIELD = 3,
		PARENT_FIELD,
		FLAGS_FIELD = 9,
		CHILD_FAULTS_FIELD = 11,
		CHILD_USER_FIELD = 16,
		CHILD_SYSTEM_FIELD,
		START_FIELD = 22,
		CPU_FIELD = 39
	};
	uint64_t tick_ns = NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
	/* The name may hold anything, brackets too, but nothing after it does. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');

	errno = EINVAL;
	if (!open || !close || close < open || close[1] != ' ' || !close[2])
		return -1;
	snprintf(stat->comm, sizeof(stat->comm), "%.*s", (int)(close - open - 1), open + 1);
	stat->state = close[2];
	stat->children_cpu_ns = 0;

	const char *at = close + 2;

	for (int field = STATE_FIELD + 1; field <= START_FIELD; field++) {
		at = strchr(at, ' ');
		if (!at || !*++at)
			return -1;
		if (field == PARENT_FIELD)
			stat->parent = (pid_t)strtol(at, NULL, 10);
		if (field == FLAGS_FIELD)
			stat->is_exiting = strtoull(at, NULL, 10) & KERNEL_FLAG_EXITING;
		if (field == CHILD_FAULTS_FIELD)
			stat->children_faults = strtoull(at, NULL, 10);
		if (field == CHILD_USER_FIELD || field == CHILD_SYSTEM_FIELD)
			stat->children_cpu_ns += strtoull(at, NULL, 10) * tick_ns;
	}
	stat->started_ns = strtoull(at, NULL, 10) * tick_ns;
	for (int field = START_FIELD; at && field < CPU_FIELD; field++)
		at = strchr(at + 1, ' ');
	stat->cpu = at ? (int)strtol(at, NULL, 10) : -1;
	return 0;
}

int thread_stat_read(pid_t pid, pid_t tid, struct thread_stat *stat)
{
	char text[2048];

	if (file_read(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid) < 0)
		return -1;
	return thread_stat_parse(text, stat);
}

static bool is_living(pid_t pid, pid_t tid)
{
	struct thread_stat stat;

	return thread_stat_read(pid, tid, &stat) == 0 && !stat.is_exiting;
}

pid_t living_thread(pid_t pid)
{
	struct pids tids = { 0 };
	pid_t found = 0;

	if (is_living(pid, pid))
		return pid;
	list_threads(pid, &tids);
	for (size_t i = 0; !found && i < tids.count; i++)
		if (is_living(pid, tids.items[i]))
			found = tids.items[i];
	free(tids.items);
	return found;
}

uint64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}

int schedstat_read(pid_t pid, pid_t tid, struct thread_sample *sample)
{
	uint64_t *const fields[] = { &sample->cpu_ns, &sample->wait_ns, &sample->runs };
	char text[128], *at = text, *end;

	file_read(text, sizeof(text), "/proc/%d/task/%d/schedstat", pid, tid);
	sample->time_ns = clock_ns(CLOCK_BOOTTIME);
	for (size_t i = 0; i < COUNT_OF(fields); i++, at = end) {
		*fields[i] = strtoull(at, &end, 10);
		if (end == at)
			return -1;
	}
	return 0;
}

struct thread_counts machine_threads(void)
{
	char text[128];

	file_read(text, sizeof(text), "/proc/loadavg");

	const char *slash = strchr(text, '/');
	const char *space = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;

	if (!space)
		return (struct thread_counts){ 0 };
	return (struct thread_counts){ strtol(space, NULL, 10), strtol(slash + 1, NULL, 10) };
}

long long thread_status_number(pid_t tid, const char *name)
{
	char text[16384];

	file_read(text, sizeof(text), "/proc/%d/status", tid);

	const char *value = file_field(text, name);

	return value ? strtoll(value, NULL, 10) : -1;
}

static bool is_descendant(pid_t pid, pid_t root)
{
	struct thread_stat stat;

	/* Bounded, because reused pids could close a loop between two reads. */
	for (int depth = 0; depth < 1024 && pid > 1 && thread_stat_read(pid, pid, &stat) == 0;
	     depth++) {
		if (stat.parent == root)
			return true;
		pid = stat.parent;
	}
	return false;
}

static void list_children(pid_t parent, struct pids *children)
{
	struct pids tids = { 0 };
	char *word = NULL;
	size_t size = 0;

	list_threads(parent, &tids);
	for (size_t i = 0; i < tids.count; i++) {
		FILE *file = file_stream("/proc/%d/task/%d/children", parent, tids.items[i]);

		while (file && getdelim(&word, &size, ' ', file) > 1) {
			pid_t child = (pid_t)strtol(word, NULL, 10);

			/* One that is orphaned meanwhile turns up twice. */
			if (!pids_have(children, child))
				VECTOR_ADD(*children, child);
		}
		if (file)
			fclose(file);
	}
	free(word);
	free(tids.items);
}

void list_descendants(pid_t root, struct pids *pids)
{
	struct pids all = { 0 };

	if (file_inode("/proc/thread-self/children")) {
		list_children(root, pids);
		for (size_t i = 0; i < pids->count; i++)
			list_children(pids->items[i], pids);
		return;
	}
	list_processes(&all);
	for (size_t i = 0; i < all.count; i++)
		if (is_descendant(all.items[i], root))
			VECTOR_ADD(*pids, all.items[i]);
	free(all.items);
}

bool procfs_is_ours(void)
{
	char link[32];

	return file_read_link(link, sizeof(link), "/proc/self") > 0 &&
	       strtol(link, NULL, 10) == getpid();
}
