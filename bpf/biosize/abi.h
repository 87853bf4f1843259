/* The keys of `biosize`, and the rules that tell its hooks which disks and partitions to measure.
 */
#pragma once

#include "bpf/abi/abi.h"

#define BY_DEVICE BY_OWN
#define BY_OP (BY_OWN << 1)

/* Disks go by name: some have no number, and one that is removed keeps its name in the report. */
struct disk_name {
	__u64 words[4];
};

/* What to do with the I/O of a disk, or of some of its sectors. */
struct rule {
	__u64 start;
	__u64 sectors;
	__u32 partition;
	__u16 wanted;
	__u16 beneath;
};

#define MAX_PARTITION_RULES 255 /* as many as Linux allows a disk */

struct disk_rules {
	struct rule rest;
	struct rule flushes;
	struct disk_name namespace; /* if this is a path to one, over NVMe */
	__u64 count;
	struct rule partitions[MAX_PARTITION_RULES];
};
