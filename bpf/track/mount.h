/* Which mount a file is on, whether the user asked about it, and its description for the report. */
#pragma once

#include "bpf/track/path.h"

const volatile struct mount_choice mount_choice SEC(".rodata.mounts");

EPOCH_MAP(mounts, struct mount_record, 1);

HASH_MAP(wanted_devices, __u32, __u8, 1);

HASH_MAP(wanted_fstypes, struct fstype_name, __u8, 1);

/* Every mount point that rztool saw at its start, and whether it is wanted. */
MAP(mount_points, LPM_TRIE, struct mount_prefix, __u8, 1, BPF_F_NO_PREALLOC);

static __always_inline bool mounts_are_chosen(void)
{
	return mount_choice.by_device || mount_choice.by_fstype;
}

/* The kernel's own mounts hold what only looks like a file: eventfds, pidfds, memfds. */
static __always_inline bool mount_is_internal(struct mount *mount)
{
	return (long)BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL;
}

static __always_inline __u32 mount_magic(struct mount *mount)
{
	return BPF_CORE_READ(mount, mnt.mnt_sb, s_magic);
}

/* Never 0. */
static __always_inline __u64 mount_id(struct mount *mount)
{
	if (bpf_core_field_exists(mount->mnt_id_unique))
		return mix(0, BPF_CORE_READ(mount, mnt_id_unique)) | 1;

	/* The next mount is likely to get both the number and the address of one that has gone. */
	__u64 id = mix((__u64)mount, BPF_CORE_READ(mount, mnt_id));

	id = mix(id, (__u64)BPF_CORE_READ(mount, mnt_mountpoint));
	return mix(id, (__u64)BPF_CORE_READ(mount, mnt.mnt_root)) | 1;
}

__noinline int mount_is_wanted(__u64 mount_address)
{
	if (!mounts_are_chosen())
		return true;

	struct super_block *super = BPF_CORE_READ((struct mount *)mount_address, mnt.mnt_sb);
	struct fstype_name name = { 0 };

	if (mount_choice.by_device) {
		__u32 device = BPF_CORE_READ(super, s_dev);

		if (!bpf_map_lookup_elem(&wanted_devices, &device))
			return false;
	}
	if (!mount_choice.by_fstype)
		return true;
	bpf_probe_read_kernel_str(name.type, sizeof(name.type), BPF_CORE_READ(super, s_type, name));
	if (bpf_map_lookup_elem(&wanted_fstypes, &name))
		return true;
	bpf_probe_read_kernel_str(name.subtype, sizeof(name.subtype),
				  BPF_CORE_READ(super, s_subtype));
	return bpf_map_lookup_elem(&wanted_fstypes, &name) != NULL;
}

/* Judges an absolute path from path_copy() by its spelling, for want of a file. */
static __always_inline bool path_is_under_wanted_mount(struct path_scratch *path)
{
	path->prefix_bits = 8 * (path->to < MOUNT_PREFIX_BYTES ? path->to + 1 : MOUNT_PREFIX_BYTES);

	__u8 *wanted = bpf_map_lookup_elem(&mount_points, &path->prefix_bits);

	return wanted && *wanted;
}

/* Describes the mount now: by the time of the report it may be gone, with its namespace. */
__noinline int mount_remember(__u32 epoch, __u32 user, __u64 id, __u64 mount_address)
{
	struct mount *mount = (struct mount *)mount_address;
	__u64 key = epoch_key(epoch, id);
	struct mount_record *record = lookup_or_add(&mounts, &key);

	if (!record || record->epoch)
		return record != NULL;

	struct super_block *super = BPF_CORE_READ(mount, mnt.mnt_sb);
	struct dentry *root = BPF_CORE_READ(mount, mnt.mnt_root);

	record->id = id;
	record->device = BPF_CORE_READ(super, s_dev);
	record->namespace = BPF_CORE_READ(mount, mnt_ns, ns.inum);
	bpf_probe_read_kernel_str(record->fstype.type, sizeof(record->fstype.type),
				  BPF_CORE_READ(super, s_type, name));
	bpf_probe_read_kernel_str(record->fstype.subtype, sizeof(record->fstype.subtype),
				  BPF_CORE_READ(super, s_subtype));
	bpf_probe_read_kernel_str(record->root_name, sizeof(record->root_name),
				  BPF_CORE_READ(root, d_name.name));
	path_walk(user, mount_address, (__u64)root);
	path_store(epoch, user, id);
	record->epoch = epoch;
	return true;
}

/* Where a file is. */
struct place {
	__u64 mount_id; /* 0 if this is no file, or not a wanted one */
	__u64 mount;
	__u64 dentry;
};

/* Returns false, and leaves the place alone, if the mount is not a wanted one. */
static __always_inline bool place_set(struct place *place, struct mount *mount,
				      struct dentry *dentry)
{
	if (mount_is_internal(mount) || (mounts_are_chosen() && !mount_is_wanted((__u64)mount)))
		return false;
	place->mount = (__u64)mount;
	place->dentry = (__u64)dentry;
	place->mount_id = mount_id(mount);
	return true;
}

/* Only regular files and folders have a place. */
static __always_inline void place_of_file(struct place *place, struct file *file)
{
	__u32 type = BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT;

	place->mount_id = 0;
	if (type == S_IFREG || type == S_IFDIR)
		place_set(place, mount_of(BPF_CORE_READ(file, f_path.mnt)),
			  BPF_CORE_READ(file, f_path.dentry));
}
