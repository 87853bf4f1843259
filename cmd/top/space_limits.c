/*
 * Space and inodes of the local filesystems in every mount namespace, and the open files that take
 * the space. A path to a mount can lead through one that never answers, so a worker does the
 * asking.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/top/limits.h"
#include "cmd/top/tables.h"
#include "system/file.h"
#include "system/mounts.h"
#include "system/worker.h"

#define PATIENCE_NS (250 * NS_PER_MS)
#define KERNEL_MINOR_BITS 20

/* Of each filesystem, by their length. A sparse file takes less than that, so some are spare. */
#define MOST_DELETED_MEASURED 1000
#define MOST_WRITTEN_MEASURED (4 * MOST_LISTED_FILES)

/* Asking a server, over the network or FUSE, could wake it or wait for it. */
#define LOCAL_TYPES "ext2 ext3 ext4 xfs btrfs f2fs bcachefs zfs jfs tmpfs vfat exfat ntfs3 ubifs"

struct held_file {
	struct open_file open; /* its size becomes the space that it takes */
	uint32_t pid;
	uint32_t tid;
	char comm[COMM_SIZE];
	char *path;
};

struct filesystem {
	dev_t device;
	char *point;
	uint32_t namespace; /* 0 for rztool's own */
	struct statfs status;
	uint64_t deleted_bytes;
	struct held_file largest[MOST_LISTED_FILES + 1]; /* the last is spare */
};

struct namespace
{
	uint32_t inode;
	uint32_t tid;
};

/* One reading, which is the worker's until it is done. */
struct space {
	struct io_job job;
	VECTOR(struct namespace) namespaces; /* other than rztool's */
	VECTOR(struct held_file) files;      /* the longest first */
	VECTOR(struct filesystem) filesystems;
	struct index devices; /* the position of each filesystem, from 1 */
};

static struct filesystem *filesystem_of(const struct space *space, dev_t device)
{
	size_t position = (uintptr_t)index_get(&space->devices, hash_word(0, device));

	return position ? &space->filesystems.items[position - 1] : NULL;
}

static bool can_fill_up(const struct mount *mount, const struct namespace *namespace)
{
	/* The root of a container is on a filesystem of the host, which rztool may not see. */
	bool is_own_root = !namespace && strcmp(mount->point, "/") == 0;

	return (text_has_word(LOCAL_TYPES, mount->type) ||
		(is_own_root && strcmp(mount->type, "overlay") == 0)) &&
	       !text_has_word(mount->options, "ro");
}

static void add_filesystem(struct space *space, const struct mount *mount,
			   const struct namespace *namespace)
{
	struct filesystem found = { .device = mount->device,
				    .namespace = namespace ? namespace->inode : 0 };
	int fd = namespace ? file_open(O_PATH, "/proc/%u/root%s", namespace->tid, mount->point)
			   : file_open(O_PATH, "%s", mount->point);
	struct statx status;

	if (fd < 0)
		return;
	/* Another mount may hide this one. */
	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) == 0 &&
	    status.stx_mnt_id == (uint64_t)mount->id && fstatfs(fd, &found.status) == 0) {
		found.point = xstrdup(mount->point);
		VECTOR_ADD(space->filesystems, found);
		index_put(&space->devices, hash_word(0, mount->device),
			  (void *)(uintptr_t)space->filesystems.count);
	}
	close(fd);
}

static void add_namespace(struct space *space, const struct namespace *namespace)
{
	struct mounts mounts = { 0 };
	char *path = namespace ? xasprintf("/proc/%u/mountinfo", namespace->tid)
			       : xstrdup("/proc/self/mountinfo");

	mounts_read(&mounts, path);
	/* A mount of the whole filesystem names it better than a bind mount of a part. */
	for (int takes_parts = 0; takes_parts < 2; takes_parts++)
		for (size_t i = 0; i < mounts.count; i++) {
			const struct mount *mount = &mounts.items[i];

			if ((takes_parts || strcmp(mount->root, "/") == 0) &&
			    can_fill_up(mount, namespace) && !filesystem_of(space, mount->device))
				add_filesystem(space, mount, namespace);
		}
	mounts_free(&mounts);
	free(path);
}

/* Without the right to look into the process, the file's length stands for its space. */
static void measure(struct held_file *file)
{
	char path[64];
	struct statx status;

	snprintf(path, sizeof(path), "/proc/%u/fd/%u", file->tid, file->open.fd);
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_BLOCKS, &status) == 0)
		file->open.size = status.stx_blocks * 512;
}

static void rank(struct filesystem *filesystem, const struct held_file *file)
{
	struct held_file *largest = filesystem->largest;
	size_t place = MOST_LISTED_FILES;

	for (; place && largest[place - 1].open.size < file->open.size; place--)
		largest[place] = largest[place - 1];
	largest[place] = *file;
}

static void find_path(struct held_file *file)
{
	char path[PATH_MAX];
	ssize_t length =
		file_read_link(path, sizeof(path), "/proc/%u/fd/%u", file->tid, file->open.fd);

	if (length <= 0)
		return;
	if (file->open.kind == OPEN_DELETED && text_ends_with(path, " (deleted)"))
		path[(size_t)length - strlen(" (deleted)")] = '\0';
	file->path = xstrdup(path);
}

/* The open files of any other are not looked at. */
static bool is_filling(const struct filesystem *filesystem)
{
	uint64_t used = filesystem->status.f_blocks - filesystem->status.f_bfree;

	return used * 100 >= (used + filesystem->status.f_bavail) * LISTED_FROM_PCT;
}

static void add_files(struct space *space)
{
	uint32_t(*measured)[2] = xcalloc(space->filesystems.count, sizeof(*measured));

	for (size_t i = 0; i < space->files.count; i++) {
		struct held_file *file = &space->files.items[i];
		uint32_t device = file->open.device;
		struct filesystem *filesystem =
			filesystem_of(space, makedev(device >> KERNEL_MINOR_BITS,
						     device & ((1U << KERNEL_MINOR_BITS) - 1)));
		bool is_deleted = file->open.kind == OPEN_DELETED;

		if (!filesystem || !is_filling(filesystem))
			continue;
		if (measured[filesystem - space->filesystems.items][is_deleted]++ <
		    (is_deleted ? MOST_DELETED_MEASURED : MOST_WRITTEN_MEASURED)) {
			measure(file);
			rank(filesystem, file);
		}
		filesystem->deleted_bytes += is_deleted ? file->open.size : 0;
	}
	free(measured);
}

static void read_space(struct io_job *job)
{
	struct space *space = (struct space *)job;

	add_namespace(space, NULL);
	for (size_t i = 0; i < space->namespaces.count; i++)
		add_namespace(space, &space->namespaces.items[i]);
	add_files(space);
	for (size_t i = 0; i < space->filesystems.count; i++)
		for (size_t place = 0; place < MOST_LISTED_FILES; place++)
			if (space->filesystems.items[i].largest[place].open.size)
				find_path(&space->filesystems.items[i].largest[place]);
}

static int longest_first(const void *left, const void *right)
{
	const struct held_file *a = left, *b = right;

	return a->open.size != b->open.size ? COMPARE(b->open.size, a->open.size)
					    : COMPARE(a->pid, b->pid);
}

static struct space *space_new(const struct limits *limits)
{
	struct space *space = xcalloc(1, sizeof(*space));
	struct index seen = { 0 };

	index_put(&seen, hash_word(0, file_inode("/proc/self/ns/mnt")), space);
	for (size_t i = 0; i < limits->processes->living.count; i++) {
		const struct process *process = limits->processes->living.items[i];
		uint64_t key = hash_word(0, process->facts.mount_ns);

		if (!limits_concern(limits, process) || index_get(&seen, key))
			continue;
		index_put(&seen, key, space);
		VECTOR_ADD(space->namespaces,
			   (struct namespace){ process->facts.mount_ns, process->tid });
	}
	for (size_t i = 0; i < limits->open_file_count; i++) {
		struct held_file file = { .open = limits->open_files[i] };
		const struct process *holder = process_find(limits->processes, file.open.process);
		uint64_t key = hash_word(0, file.open.inode);

		if (file.open.kind > OPEN_DELETED || !holder || !holder->pid ||
		    index_get(&seen, key))
			continue;
		index_put(&seen, key, space);
		file.pid = holder->pid;
		file.tid = holder->tid;
		memcpy(file.comm, holder->comm, COMM_SIZE);
		VECTOR_ADD(space->files, file);
	}
	index_free(&seen, NULL);
	sort_items(space->files.items, space->files.count, sizeof(struct held_file), longest_first);
	return space;
}

static void set_files(struct row *row, const struct filesystem *filesystem)
{
	struct table *list = row_list(row, LIMIT_FILES);
	const struct held_file *largest = filesystem->largest;

	row_set(row, LIMIT_DELETED, filesystem->deleted_bytes);
	for (size_t i = 0; i < MOST_LISTED_FILES && largest[i].open.size; i++) {
		struct row *item = row_new(list->layout);

		row_set_text(item, OPEN_FILE_PATH, largest[i].path);
		row_set(item, OPEN_FILE_DELETED, largest[i].open.kind == OPEN_DELETED);
		row_set(item, OPEN_FILE_PID, largest[i].pid);
		row_set_text(item, OPEN_FILE_COMM, largest[i].comm);
		row_set(item, OPEN_FILE_SIZE, largest[i].open.size);
		table_add(list, item);
	}
	if (!largest->open.size)
		return;
	row_set(row, LIMIT_PID, largest->pid);
	row_set_text(row, LIMIT_COMM, largest->comm);
	row_set(row, LIMIT_HOLDER_USED, largest->open.size);
}

static void add_limits(struct limits *limits, const struct filesystem *filesystem)
{
	const struct statfs *status = &filesystem->status;
	struct word device = device_name(major(filesystem->device), minor(filesystem->device));
	uint64_t block = (uint64_t)status->f_frsize, used = status->f_blocks - status->f_bfree;
	struct limit limit = { .resource = RESOURCE_SPACE,
			       .object = filesystem->point,
			       .device = device.text,
			       .namespace = filesystem->namespace,
			       .unit = "bytes",
			       .used = used * block,
			       .limit = (used + status->f_bavail) * block };
	struct row *row = limits_add(limits, &limit);

	if (row && is_filling(filesystem))
		set_files(row, filesystem);
	limit.resource = RESOURCE_INODES;
	limit.unit = NULL;
	limit.used = status->f_files - status->f_ffree;
	limit.limit = status->f_files;
	if (status->f_ffree <= status->f_files)
		limits_add(limits, &limit);
}

void space_limits_read(struct limits *limits)
{
	/* One that is still blocked is not started a second time, and not waited for again. */
	bool is_done = !limits->space || io_job_is_done(&limits->space->job);

	if (is_done) {
		space_free(limits->space);
		limits->space = space_new(limits);
		io_job_start(&limits->space->job, read_space);
		is_done = io_job_await(&limits->space->job,
				       &(struct patience){ PATIENCE_NS, 2 * PATIENCE_NS });
	}
	if (!is_done) {
		limits_note(limits, "space and inodes are unknown: a filesystem does not answer");
		return;
	}
	for (size_t i = 0; i < limits->space->filesystems.count; i++)
		add_limits(limits, &limits->space->filesystems.items[i]);
}

void space_free(struct space *space)
{
	if (!space || !io_job_is_done(&space->job))
		return;
	for (size_t i = 0; i < space->filesystems.count; i++) {
		free(space->filesystems.items[i].point);
		for (size_t place = 0; place < MOST_LISTED_FILES; place++)
			free(space->filesystems.items[i].largest[place].path);
	}
	free(space->namespaces.items);
	free(space->files.items);
	free(space->filesystems.items);
	index_free(&space->devices, NULL);
	free(space);
}
