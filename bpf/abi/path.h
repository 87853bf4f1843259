/* What bpf/track/path.h and bpf/track/mount.h exchange with lib/loader. */
#pragma once

#include <linux/types.h>

#define PATH_BYTES 4096
#define PATH_PART_BYTES 232

/* Entries that ordinary paths leave free, for mount points and for operations in flight. */
#define PATH_RESERVE 4096

enum file_kind {
	FILE_PATH,
	FILE_PIPE,
	FILE_SOCKET,
	FILE_ANONYMOUS, /* such as an eventfd */
};

enum path_start {
	PATH_WHOLE,
	PATH_CUT,      /* too long or too deep: its beginning is missing */
	PATH_DETACHED, /* on a mount that is no longer attached anywhere */
};

/* Most paths are short, so a long one takes several small entries rather than each a large one. */
struct path_part {
	__u32 epoch;
	__u16 offset;
	__u16 length; /* of the whole path */
	__u64 id;
	__u64 start; /* enum path_start */
	char text[PATH_PART_BYTES];
};

struct path_globals {
	__u32 most_parts; /* of one epoch, before the reserve */
	__u32 parts[2];   /* by epoch, like the rows */
	__u32 own_namespace;
	__u64 own_root;
	__u64 own_root_point;
};

struct fstype_name {
	char type[16];
	char subtype[32]; /* as in fuse.sshfs */
};

/* Its mount point is the path with the same id. */
struct mount_record {
	__u32 epoch;
	__u32 device;
	__u32 namespace;
	__u32 pad;
	__u64 id;
	struct fstype_name fstype;
	char root_name[32]; /* the last name of the folder that is mounted */
};

struct mount_choice {
	__u8 by_device;
	__u8 by_fstype;
};

#define MOUNT_PREFIX_BYTES 256

struct mount_prefix {
	__u32 bits;
	char text[MOUNT_PREFIX_BYTES];
};

/* The kernel's own encoding, which is not that of stat(2). */
#define KERNEL_DEVICE(major, minor) ((major) << 20 | (minor))
