#include "symbols/module_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "system/file.h"

/* File times are coarser than the clock, by up to this. */
#define FILE_TIME_SLACK_NS (50 * NS_PER_MS)

struct proc_path {
	char text[96];
};

static struct proc_path in_proc(const struct module_record *record, int root, const char *name)
{
	struct proc_path path;

	if (root < WITNESSES)
		snprintf(path.text, sizeof(path.text), "/proc/%u/%s", record->witnesses[root],
			 name);
	else
		snprintf(path.text, sizeof(path.text), "/proc/self/%s", name);
	return path;
}

/* A handle opens no device and waits on no FIFO. Links stay within the root. */
static int handle_under(const struct module_record *record, int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int folder = file_open(O_PATH, "%s", in_proc(record, root, "root").text);

	if (folder < 0)
		return -1;

	int handle = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));

	/* Older seccomp profiles do not know the call. */
	if (handle < 0 && (errno == ENOSYS || errno == EPERM))
		handle = openat(folder, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
	close(folder);
	return handle;
}

typedef bool file_check(const struct module_record *record, int handle, const struct stat *status);

/* Closes the handle. */
static int open_checked(const struct module_record *record, int handle, file_check *check)
{
	struct stat status;
	int fd = -1;

	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
	    (!check || check(record, handle, &status)))
		fd = file_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d",
			       handle); /* nor waits for a lease */
	close(handle);
	return fd;
}

/* The path may lead to a newer build by now. An overlay can number its inodes anew. */
static bool is_mapped_file(const struct module_record *record, int handle,
			   const struct stat *status)
{
	struct statfs filesystem;

	return (uint64_t)status->st_size == record->size &&
	       status->st_mtim.tv_sec == record->modified_s &&
	       status->st_mtim.tv_nsec == record->modified_ns &&
	       ((uint32_t)status->st_ino == (uint32_t)record->inode ||
		(fstatfs(handle, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC));
}

static int open_through_process(const struct module_record *record, const char *link)
{
	int handle = file_open(O_PATH, "%s", in_proc(record, WITNESS_PROCESS, link).text);

	return open_checked(record, handle, is_mapped_file);
}

int module_open_file(const struct module_record *record)
{
	char mapping[48];
	int fd = -1;

	for (int root = 0; fd < 0 && root < ROOTS; root++)
		fd = open_checked(record, handle_under(record, root, record->path), is_mapped_file);
	/* These two reach deleted files. The second needs CAP_SYS_ADMIN, and the process's lock. */
	snprintf(mapping, sizeof(mapping), "map_files/%llx-%llx", record->start, record->end);
	if (fd < 0)
		fd = open_through_process(record, "exe");
	return fd < 0 ? open_through_process(record, mapping) : fd;
}

int module_open_debug_file(const struct module_record *record, int root, const char *build_id)
{
	if (!*build_id)
		return -1;

	char *path = xasprintf("/usr/lib/debug/.build-id/%.2s/%s.debug", build_id, build_id + 2);
	int handle = handle_under(record, root, path);

	free(path);
	return open_checked(record, handle, NULL);
}

/* Anybody can write to /tmp, and maps stay there after their pid has passed to another. */
static bool is_map_of_process(const struct module_record *record, int handle,
			      const struct stat *status)
{
	uint64_t boot = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);

	(void)handle;
	return (status->st_uid == record->uid || status->st_uid == 0) &&
	       timespec_ns(status->st_mtim) + FILE_TIME_SLACK_NS >= boot + record->started_ns;
}

int module_open_perf_map(const struct module_record *record)
{
	char path[32];
	int fd = -1;

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", record->own_pid);
	for (int root = 0; fd < 0 && root < ROOTS; root++)
		if (file_inode("%s", in_proc(record, root, "ns/mnt").text) ==
		    record->mount_namespace)
			fd = open_checked(record, handle_under(record, root, path),
					  is_map_of_process);
	return fd;
}
