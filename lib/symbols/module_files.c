#include "symbols/module_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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

#define DEBUG_FOLDER "/usr/lib/debug"

struct proc_path {
	char text[96];
};

static struct proc_path in_proc(const struct module_source *source, int root, const char *name)
{
	struct proc_path path;

	if (root < WITNESSES)
		snprintf(path.text, sizeof(path.text), "/proc/%u/%s",
			 source->process.witnesses[root], name);
	else
		snprintf(path.text, sizeof(path.text), "/proc/self/%s", name);
	return path;
}

/* A handle opens no device and waits on no FIFO. Links stay within the root. */
static int handle_under(const struct module_source *source, int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int folder = file_open(O_PATH, "%s", in_proc(source, root, "root").text);

	if (folder < 0)
		return -1;

	int handle = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));

	/* Older seccomp profiles do not know the call. */
	if (handle < 0 && (errno == ENOSYS || errno == EPERM))
		handle = openat(folder, path + strspn(path, "/"), O_PATH | O_CLOEXEC | O_NOFOLLOW);
	close(folder);
	return handle;
}

typedef bool file_check(const struct module_source *source, int handle, const struct stat *status);

/* Closes the handle. */
static int open_checked(const struct module_source *source, int handle, file_check *check)
{
	struct stat status;
	int fd = -1;

	if (handle < 0)
		return -1;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
	    (!check || check(source, handle, &status)))
		fd = file_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d",
			       handle); /* nor waits for a lease */
	close(handle);
	return fd;
}

/*
 * The path may lead to a newer build by now, whose other times a reproducible build leaves equal.
 * Deleting a file changes its ctime too, and an overlay can number its inodes anew.
 */
static bool is_mapped_file(const struct module_source *source, int handle,
			   const struct stat *status)
{
	struct statfs filesystem;

	return (uint64_t)status->st_size == source->file.size &&
	       timespec_ns(status->st_mtim) == source->file.modified_ns &&
	       (timespec_ns(status->st_ctim) == source->file.changed_ns || !status->st_nlink) &&
	       ((uint32_t)status->st_ino == (uint32_t)source->file.inode ||
		(fstatfs(handle, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC));
}

static int open_through_process(const struct module_source *source, const char *link)
{
	int handle = file_open(O_PATH, "%s", in_proc(source, WITNESS_THREAD, link).text);

	return open_checked(source, handle, is_mapped_file);
}

int module_open_file(const struct module_source *source)
{
	char mapping[48];
	int fd = -1;

	for (int root = 0; fd < 0 && root < ROOTS; root++)
		fd = open_checked(source, handle_under(source, root, source->path), is_mapped_file);
	/* These two reach deleted files. The second needs CAP_SYS_ADMIN, and the process's lock. */
	snprintf(mapping, sizeof(mapping), "map_files/%" PRIx64 "-%" PRIx64, source->start,
		 source->end);
	if (fd < 0)
		fd = open_through_process(source, "exe");
	return fd < 0 ? open_through_process(source, mapping) : fd;
}

static void add_path(struct strings *paths, char *path)
{
	strings_add(paths, path);
	free(path);
}

void module_list_debug_files(const struct module_source *source, const struct debug_link *link,
			     struct strings *paths)
{
	const char *id = link->build_id.hex, *path = source->path, *slash = strrchr(path, '/');
	int folder = slash ? (int)(slash - path) : 0;

	if (*id)
		add_path(paths, xasprintf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2));
	if (*link->name) {
		add_path(paths, xasprintf("%.*s/%s", folder, path, link->name));
		add_path(paths, xasprintf("%.*s/.debug/%s", folder, path, link->name));
		add_path(paths, xasprintf(DEBUG_FOLDER "%.*s/%s", folder, path, link->name));
	}
	if (*id) {
		add_path(paths, xasprintf(DEBUG_FOLDER "%s.debug", path));
		add_path(paths, xasprintf(DEBUG_FOLDER "%s", path));
	}
}

int module_open_under(const struct module_source *source, int root, const char *path)
{
	return open_checked(source, handle_under(source, root, path), NULL);
}

/* Anybody can write to /tmp, and maps stay there after their pid has passed to another. */
static bool is_map_of_process(const struct module_source *source, int handle,
			      const struct stat *status)
{
	uint64_t boot = clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME);

	(void)handle;
	return (status->st_uid == source->process.uid || status->st_uid == 0) &&
	       timespec_ns(status->st_mtim) + FILE_TIME_SLACK_NS >=
		       boot + source->process.started_ns;
}

int module_open_perf_map(const struct module_source *source)
{
	char path[32];
	int fd = -1;

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", source->process.own_pid);
	for (int root = 0; fd < 0 && root < ROOTS; root++)
		if (file_inode("%s", in_proc(source, root, "ns/mnt").text) ==
		    source->process.mount_namespace)
			fd = open_checked(source, handle_under(source, root, path),
					  is_map_of_process);
	return fd;
}
