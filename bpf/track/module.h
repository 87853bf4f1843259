/*
 * The files that hold code. User space is told of each at its first use, with all that it takes to
 * find and recognize the file after the process has gone.
 */
#pragma once

#include "bpf/track/path.h"
#include "bpf/track/stack_records.h"

PERCPU_ARRAY(module_scratch, struct module_record, PATH_USERS);

/* This has the three forms that an inode's times have had. */
#define INODE_TIME_NS(inode, name)                                                              \
	(bpf_core_field_exists((inode)->name##_sec)                                             \
		 ? time_ns(BPF_CORE_READ(inode, name##_sec), BPF_CORE_READ(inode, name##_nsec)) \
	 : bpf_core_field_exists((inode)->__##name)                                             \
		 ? time_ns(BPF_CORE_READ(inode, __##name.tv_sec),                               \
			   BPF_CORE_READ(inode, __##name.tv_nsec))                              \
		 : time_ns(BPF_CORE_READ(inode, name.tv_sec), BPF_CORE_READ(inode, name.tv_nsec)))

static __always_inline __u64 time_ns(__u64 seconds, __u32 nanoseconds)
{
	return seconds * 1000000000 + (nanoseconds & ~I_CTIME_QUERIED);
}

/* The subvolumes of btrfs share a device and repeat inode numbers, so the address counts too. */
static __always_inline __u64 module_identify(struct file_identity *file, struct inode *inode)
{
	file->inode = BPF_CORE_READ(inode, i_ino);
	file->size = BPF_CORE_READ(inode, i_size);
	file->modified_ns = INODE_TIME_NS(inode, i_mtime);
	file->changed_ns = INODE_TIME_NS(inode, i_ctime);
	file->device = BPF_CORE_READ(inode, i_sb, s_dev);
	return mix(mix(mix(mix((__u64)inode, file->size), file->inode), file->modified_ns),
		   file->changed_ns);
}

/* Since 6.7 a file of an overlay is mapped as that of its layer, with the known path beside it. */
static __always_inline struct path *path_as_opened(struct file *file)
{
	struct backing_file *backing = (void *)file;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));

	/* A layer's mount is in no namespace: it has NULL there, or an error. */
	if (bpf_core_field_exists(backing->user_path) &&
	    (long)BPF_CORE_READ(mount, mnt_ns) > -PATH_BYTES) {
		struct dentry *dentry = BPF_CORE_READ(backing, user_path.dentry);

		if (BPF_CORE_READ(dentry, d_sb, s_magic) == OVERLAYFS_SUPER_MAGIC)
			return __builtin_preserve_access_index(&backing->user_path);
	}
	return __builtin_preserve_access_index(&file->f_path);
}

/* Returns the path's length. */
static __always_inline __u64 module_copy_path(struct module_record *record, __u32 user,
					      struct file *file)
{
	struct path_scratch *walk = path_scratch_of(user);
	struct path *path = path_as_opened(file);

	if (!walk)
		return 0;
	path_walk(user, (__u64)mount_of(BPF_CORE_READ(path, mnt)),
		  (__u64)BPF_CORE_READ(path, dentry));

	__u64 length = bounded(walk->to - walk->from, PATH_BYTES);

	bpf_probe_read_kernel(record->path, length,
			      (void *)address_of(walk->text) + ONCE(walk->from));
	return length;
}

/* Returns the id of the file, and sends its record if that has not been done. */
__noinline __u64 module_of(__u32 user, __u64 file_address)
{
	struct module_record *record = bpf_map_lookup_elem(&module_scratch, &user);
	struct file *file = (struct file *)file_address;

	if (!record)
		return 0;
	record->kind = RECORD_MODULE;
	record->id = module_identify(&record->file, BPF_CORE_READ(file, f_inode));

	__u64 key = generation_key(record->id);

	if (!was_announced(key))
		announce(key, record,
			 offsetof(struct module_record, path) +
				 bounded(module_copy_path(record, user, file), PATH_BYTES));
	return record->id;
}
