/* Disks and partitions, and how they are stacked, as sysfs shows them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

struct block_device {
	char *name;
	char *disk;             /* its own name, or that of the disk that holds the partition */
	unsigned int partition; /* 0 for a disk */
	const char *namespace;  /* the name of the NVMe namespace that it is a path to, or NULL */
	bool has_paths;         /* it is such a namespace */
	dev_t number;           /* 0 if it has none, as a path to an NVMe namespace */
	uint64_t start;
	uint64_t sectors;
	bool takes_requests; /* else only bios */
	bool chosen;
	bool beneath;
};

struct block_devices {
	struct block_device *items;
	size_t count;
	size_t capacity;
};

/* nvme0n2 for its path nvme0c1n2, or NULL if the disk is no path. The caller frees the result. */
char *block_namespace_of(const char *path);

/* Lists all that exist now, by name. */
void block_devices_read(struct block_devices *devices);
void block_devices_free(struct block_devices *devices);

/* Both return NULL if there is none. */
struct block_device *block_device_named(const struct block_devices *devices, const char *name);
struct block_device *block_device_partition(const struct block_devices *devices, const char *disk,
					    unsigned int partition);

/*
 * Sets `chosen` by a kernel or device-mapper name, a device node, or any path on a filesystem,
 * which may have several devices.
 */
int block_devices_choose(struct block_devices *devices, const char *word, struct error *error);

/* Sets `beneath` on all that a chosen device passes its I/O to, at any depth. */
void block_devices_mark_beneath(struct block_devices *devices);

/* Whether `upper` passes its I/O to the disk, or to a partition of it, at any depth. */
bool block_disk_lies_beneath(const struct block_devices *devices, const char *disk,
			     const char *upper);

/* The kernel's own counts, of reads and then of all else. */
struct block_activity {
	uint64_t under_way[2];
	uint64_t ended[2]; /* merged ones too */
};

/* All zero if the device has gone. */
struct block_activity block_activity_read(const char *name);
