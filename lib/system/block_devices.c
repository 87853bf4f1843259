#include "system/block_devices.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "system/file.h"
#include "system/mounts.h"

#define SYSFS "/sys/class/block"

/* Empty if the device has no such attribute. */
static const char *attribute(char text[PATH_MAX], const char *device, const char *name)
{
	file_read(text, PATH_MAX, SYSFS "/%s/%s", device, name);
	text[strcspn(text, "\n")] = '\0';
	return text;
}

static void read_numbers(uint64_t *numbers, size_t count, const char *device, const char *name)
{
	char text[PATH_MAX], *at = text;

	attribute(text, device, name);
	for (size_t i = 0; i < count; i++)
		numbers[i] = strtoull(at + (*at == ':'), &at, 10);
}

static char *disk_of_partition(const char *name)
{
	char *link = xasprintf(SYSFS "/%s/..", name), path[PATH_MAX];
	char *disk = xstrdup(realpath(link, path) ? strrchr(path, '/') + 1 : name);

	free(link);
	return disk;
}

static struct block_device describe(const char *name)
{
	struct block_device device = { .name = xstrdup(name) };
	uint64_t number[2], partition;

	read_numbers(number, 2, name, "dev");
	read_numbers(&partition, 1, name, "partition");
	read_numbers(&device.sectors, 1, name, "size");
	if (partition)
		read_numbers(&device.start, 1, name, "start");
	device.number = makedev((unsigned int)number[0], (unsigned int)number[1]);
	device.partition = (unsigned int)partition;
	device.disk = partition ? disk_of_partition(name) : xstrdup(name);
	device.takes_requests = file_inode(SYSFS "/%s/mq", device.disk);
	return device;
}

char *block_namespace_of(const char *path)
{
	int controller = 0, rest = 0;

	sscanf(path, "nvme%*[0-9]%nc%*[0-9]%n", &controller, &rest);
	return rest ? xasprintf("%.*s%s", controller, path, path + rest) : NULL;
}

static void link_to_namespace(const struct block_devices *devices, struct block_device *path)
{
	char *name = block_namespace_of(path->name);
	struct block_device *namespace = name ? block_device_named(devices, name) : NULL;

	if (namespace) {
		namespace->has_paths = true;
		path->namespace = namespace->name;
	}
	free(name);
}

void block_devices_read(struct block_devices *devices)
{
	struct strings names = { 0 };

	file_list_names(&names, SYSFS "/*");
	for (size_t i = 0; i < names.count; i++)
		VECTOR_ADD(*devices, describe(names.items[i]));
	for (size_t i = 0; i < devices->count; i++)
		link_to_namespace(devices, &devices->items[i]);
	strings_free(&names);
}

void block_devices_free(struct block_devices *devices)
{
	for (size_t i = 0; i < devices->count; i++) {
		free(devices->items[i].name);
		free(devices->items[i].disk);
	}
	free(devices->items);
	*devices = (struct block_devices){ 0 };
}

struct block_device *block_device_named(const struct block_devices *devices, const char *name)
{
	for (size_t i = 0; i < devices->count; i++)
		if (strcmp(devices->items[i].name, name) == 0)
			return &devices->items[i];
	return NULL;
}

struct block_device *block_device_partition(const struct block_devices *devices, const char *disk,
					    unsigned int partition)
{
	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i].partition == partition &&
		    strcmp(devices->items[i].disk, disk) == 0)
			return &devices->items[i];
	return NULL;
}

static struct block_device *numbered(const struct block_devices *devices, dev_t number)
{
	for (size_t i = 0; number && i < devices->count; i++)
		if (devices->items[i].number == number)
			return &devices->items[i];
	return NULL;
}

static struct block_device *of_node(const struct block_devices *devices, const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISBLK(status.st_mode)
		       ? numbered(devices, status.st_rdev)
		       : NULL;
}

static struct block_device *of_mapper_name(const struct block_devices *devices, const char *name)
{
	char text[PATH_MAX];

	for (size_t i = 0; *name && i < devices->count; i++)
		if (strcmp(attribute(text, devices->items[i].name, "dm/name"), name) == 0)
			return &devices->items[i];
	return NULL;
}

/* The last of the longest mount points above the path, which has no links in it. */
static const struct mount *mount_above(const struct mounts *mounts, const char *path)
{
	const struct mount *best = NULL;

	for (size_t i = 0; i < mounts->count; i++) {
		const char *point = mounts->items[i].point;
		size_t length = strlen(point);

		if (text_starts_with(path, point) &&
		    (length == 1 || !path[length] || path[length] == '/') &&
		    (!best || length >= strlen(best->point)))
			best = &mounts->items[i];
	}
	return best;
}

static void choose_btrfs_members(struct block_devices *devices, const char *one)
{
	struct strings members = { 0 };

	file_list_names(&members, "/sys/fs/btrfs/*/devices/%s", one);
	if (members.count) {
		struct strings filesystems = { 0 };

		file_list_names(&filesystems, "/sys/fs/btrfs/*");
		for (size_t i = 0; i < filesystems.count; i++) {
			strings_free(&members);
			file_list_names(&members, "/sys/fs/btrfs/%s/devices/*",
					filesystems.items[i]);
			for (size_t j = 0; strings_have(&members, one) && j < devices->count; j++)
				devices->items[j].chosen |=
					strings_have(&members, devices->items[j].name);
		}
		strings_free(&filesystems);
	}
	strings_free(&members);
}

/* Files on btrfs, and on FUSE over a disk, carry a made-up device number. */
static int choose_by_mount(struct block_devices *devices, const char *word, struct error *error)
{
	struct mounts mounts = { 0 };
	char path[PATH_MAX];
	int result = 0;

	mounts_read(&mounts, "/proc/self/mountinfo");

	const struct mount *mount = realpath(word, path) ? mount_above(&mounts, path) : NULL;
	struct block_device *device =
		mount && mount->source[0] == '/' ? of_node(devices, mount->source) : NULL;

	if (device) {
		device->chosen = true;
		choose_btrfs_members(devices, device->name);
	} else {
		result = fail(error, STATUS_USAGE, "'%s' is on %s, which has no block device", word,
			      mount ? mount->type : "a filesystem");
	}
	mounts_free(&mounts);
	return result;
}

static int fail_listing(const struct block_devices *devices, const char *word, struct error *error)
{
	struct strings known = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i].sectors) {
			strings_add(&known, devices->items[i].name);
			count++;
		}
	fail_unknown(error, "device", word, &known);
	if (!error->remedy[0])
		error_advise(error, count ? "`ls " SYSFS "` lists them." : SYSFS " lists none.");
	return -1;
}

int block_devices_choose(struct block_devices *devices, const char *word, struct error *error)
{
	struct block_device *device = block_device_named(devices, word);
	struct stat status;

	if (!device)
		device = of_mapper_name(devices, word);
	/* A container may see the device in sysfs, yet have no node for it. */
	if (!device && text_starts_with(word, "/dev/") && access(word, F_OK))
		device = block_device_named(devices, word + strlen("/dev/"));
	if (!device) {
		if (stat(word, &status))
			return errno == EACCES
				       ? fail(error, STATUS_DENIED, "cannot look at '%s': %s", word,
					      strerror(errno))
				       : fail_listing(devices, word, error);
		device =
			numbered(devices, S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev);
		if (S_ISCHR(status.st_mode) || (!device && S_ISBLK(status.st_mode)))
			return fail_listing(devices, word, error);
	}
	if (!device)
		return choose_by_mount(devices, word, error);
	device->chosen = true;
	return 0;
}

static void list_lower(const struct block_devices *devices, const char *disk, struct strings *names)
{
	char path[PATH_MAX];

	file_list_names(names, SYSFS "/%s/slaves/*", disk);
	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i].namespace && strcmp(devices->items[i].namespace, disk) == 0)
			strings_add(names, devices->items[i].name);
	/* Only nodes are looked at: the filesystem of an image may be the one that hangs. */
	if (text_starts_with(attribute(path, disk, "loop/backing_file"), "/dev/")) {
		const struct block_device *backing = of_node(devices, path);

		if (backing)
			strings_add(names, backing->name);
	}
}

/* Adds all that lies beneath those in the list, which grows as it is walked. */
static void list_deeper(const struct block_devices *devices, struct strings *lower)
{
	struct strings walked = { 0 };

	for (size_t i = 0; i < lower->count; i++) {
		const struct block_device *device = block_device_named(devices, lower->items[i]);

		if (device && !strings_have(&walked, device->disk)) {
			strings_add(&walked, device->disk);
			list_lower(devices, device->disk, lower);
		}
	}
	strings_free(&walked);
}

void block_devices_mark_beneath(struct block_devices *devices)
{
	struct strings lower = { 0 };

	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i].chosen && devices->items[i].sectors)
			list_lower(devices, devices->items[i].disk, &lower);
	list_deeper(devices, &lower);
	for (size_t i = 0; i < lower.count; i++) {
		struct block_device *device = block_device_named(devices, lower.items[i]);

		if (device)
			device->beneath = true;
	}
	strings_free(&lower);
}

bool block_disk_lies_beneath(const struct block_devices *devices, const char *disk,
			     const char *upper)
{
	struct strings lower = { 0 };
	bool found = false;

	list_lower(devices, upper, &lower);
	list_deeper(devices, &lower);
	for (size_t i = 0; !found && i < lower.count; i++) {
		const struct block_device *device = block_device_named(devices, lower.items[i]);

		found = device && strcmp(device->disk, disk) == 0;
	}
	strings_free(&lower);
	return found;
}

struct block_activity block_activity_read(const char *name)
{
	enum {
		READS = 0,
		WRITES = 4,
		DISCARDS = 11,
		FIELDS = 13
	};
	struct block_activity activity;
	uint64_t stat[FIELDS];

	read_numbers(activity.under_way, 2, name, "inflight");
	read_numbers(stat, FIELDS, name, "stat");
	/* Merges stand after each count. */
	activity.ended[0] = stat[READS] + stat[READS + 1];
	activity.ended[1] = stat[WRITES] + stat[WRITES + 1] + stat[DISCARDS] + stat[DISCARDS + 1];
	return activity;
}
