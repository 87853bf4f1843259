/* The devices to measure, as bpf/biosize/disk_filter.h wants them. */
#pragma once

#include "bpf/biosize/abi.h"
#include "system/block_devices.h"

/*
 * Without `only_chosen`, a disk that has no rules is measured. Returns whether the hooks need look
 * at the map at all, or -1.
 */
int disk_filter_store(int map, const struct block_devices *devices, bool only_chosen,
		      struct error *error);

/* As sysfs spells it. The caller frees the result. */
char *disk_filter_name(const struct disk_name *disk);
