/*
 * From a descriptor to its file, and from a file to its full path. A hook puts the path's id in its
 * key and saves the text once per epoch; lib/loader/paths.h gives it back. Mounts and dentries are
 * passed as plain addresses, so that the loops are global functions and are verified once.
 */
#pragma once

#include "bpf/kernel/fs.h"
#include "bpf/abi/path.h"
#include "bpf/core/window.h"

#define NAME_BYTES 256
#define MOST_PATH_STEPS 256
#define MOST_HASHED_FOLDERS 64 /* the folder above these goes by its address */
#define HASHED_BLOCK_BYTES 128

struct path_globals path_globals SEC(".data.paths");

EPOCH_MAP(path_parts, struct path_part, 1);

/* A hook can be preempted, though never by itself, so each program needs its own scratch space. */
enum path_user {
	PATH_USER_HOOK,
	PATH_USER_SCAN,
	PATH_USERS,
};

struct path_scratch {
	struct mount *mount; /* where the walk has got to */
	struct dentry *dentry;
	struct path_part part;
	__u32 from; /* the path lies between these two in `text` */
	__u32 to;
	__u32 pad;
	__u32 prefix_bits; /* with `text`, a struct mount_prefix */
	char text[PATH_BYTES + NAME_BYTES];
};

PERCPU_ARRAY(path_scratch, struct path_scratch, PATH_USERS);

static __always_inline struct path_scratch *path_scratch_of(__u32 user)
{
	return bpf_map_lookup_elem(&path_scratch, &user);
}

static __always_inline struct mount *mount_of(struct vfsmount *inner)
{
	return (void *)inner - bpf_core_field_offset(struct mount, mnt);
}

/* For the opening scan, with every task: paths are spelled from the root of rztool's own. */
static __always_inline void path_learn_root(struct task_struct *task)
{
	if ((__u32)task->tgid != gate.self)
		return;

	struct mount *mount = mount_of(BPF_CORE_READ(task, fs, root.mnt));

	path_globals.own_root = (__u64)BPF_CORE_READ(task, fs, root.dentry);
	path_globals.own_root_point = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
	path_globals.own_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
}

/*
 * Identifies a path by its names, without copying them: addresses are reused, and survive a rename.
 * The kernel's hash of a name has only 32 bits, so the end of the last name is added.
 */
__noinline __u64 path_id(__u64 mount_id, __u64 dentry_address)
{
	struct dentry *dentry = (struct dentry *)dentry_address;
	__u64 length = BPF_CORE_READ(dentry, d_name.len), end[4] = { 0 }, id = mount_id;

	bpf_probe_read_kernel_str(end, sizeof(end),
				  BPF_CORE_READ(dentry, d_name.name) +
					  (length < sizeof(end) ? 0 : length - sizeof(end) + 1));
	id = mix(mix(mix(mix(id, end[0]), end[1]), end[2]), end[3]);
	for (int depth = 0; depth < MOST_HASHED_FOLDERS; depth++) {
		struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

		if (parent == dentry)
			break;
		id = mix(id, BPF_CORE_READ(dentry, d_name.hash_len));
		dentry = parent;
	}
	return mix(id, (__u64)dentry) | 1;
}

/* Puts one more name before the path, or crosses to the mount below. Returns 0 when it is done. */
__noinline int path_step(__u32 user)
{
	struct path_scratch *walk = path_scratch_of(user);

	if (!walk)
		return 0;

	struct mount *mount = walk->mount;
	struct dentry *dentry = walk->dentry, *point = BPF_CORE_READ(mount, mnt_mountpoint);

	/* The mount point tells our root, and its copy in another namespace, from a bind mount. */
	if ((__u64)dentry == path_globals.own_root && (__u64)point == path_globals.own_root_point) {
		walk->part.start = PATH_WHOLE;
		return 0;
	}
	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		walk->mount = BPF_CORE_READ(mount, mnt_parent);
		walk->dentry = point;
		if (walk->mount != mount)
			return 1;
		walk->part.start = BPF_CORE_READ(mount, mnt_ns) ? PATH_WHOLE : PATH_DETACHED;
		return 0;
	}

	__u32 length = BPF_CORE_READ(dentry, d_name.len);

	walk->dentry = BPF_CORE_READ(dentry, d_parent);
	/* A file that was opened by its handle may have no known parent. */
	if (walk->dentry == dentry || length >= NAME_BYTES || length >= walk->from)
		return 0;
	walk->from -= length + 1;

	char *text = &walk->text[bounded(walk->from, PATH_BYTES)];

	*text = '/';
	bpf_probe_read_kernel(text + 1, bounded(length, NAME_BYTES),
			      BPF_CORE_READ(dentry, d_name.name));
	return 1;
}

static __always_inline __u32 *path_parts_used(__u32 epoch)
{
	return &path_globals.parts[bounded(epoch, 2)];
}

static __always_inline bool path_is_saved(__u32 epoch, __u64 id)
{
	__u64 key = epoch_key(epoch, id);

	return bpf_map_lookup_elem(&path_parts, &key);
}

static __always_inline bool path_has_room(__u32 epoch, bool urgent)
{
	return *path_parts_used(epoch) < path_globals.most_parts + (urgent ? PATH_RESERVE : 0);
}

/* Saves the path in the scratch space. Part 0 goes last, so with it all parts are there. */
__noinline int path_store(__u32 epoch, __u32 user, __u64 id)
{
	struct path_scratch *path = path_scratch_of(user);

	if (!path)
		return false;
	path->part.epoch = epoch;
	path->part.id = id;
	path->part.length = path->to - path->from;
	for (int i = PATH_BYTES / PATH_PART_BYTES; i >= 0; i--) {
		__u32 offset = i * PATH_PART_BYTES;
		__u64 key = epoch_key(epoch, id + offset);

		if (offset && offset >= ONCE(path->part.length))
			continue;
		path->part.offset = offset;
		bpf_probe_read_kernel(path->part.text, PATH_PART_BYTES,
				      &path->text[bounded(path->from + offset, PATH_BYTES)]);
		if (!bpf_map_update_elem(&path_parts, &key, &path->part, BPF_NOEXIST))
			__sync_fetch_and_add(path_parts_used(epoch), 1);
		else if (!bpf_map_lookup_elem(&path_parts, &key))
			return false;
	}
	return true;
}

/* Leaves the path in the scratch space, as the mount's own namespace spells it. */
__noinline int path_walk(__u32 user, __u64 mount, __u64 dentry)
{
	struct path_scratch *walk = path_scratch_of(user);

	if (!walk)
		return 0;
	walk->mount = (struct mount *)mount;
	walk->dentry = (struct dentry *)dentry;
	walk->from = walk->to = PATH_BYTES;
	walk->part.start = PATH_CUT;
	for (int step = 0; step < MOST_PATH_STEPS && path_step(user); step++)
		;
	return 0;
}

/* Returns the path's id, or 0 if there was no room for it. */
__noinline __u64 path_remember(__u32 epoch, __u32 user, __u64 mount_id, __u64 mount, __u64 dentry)
{
	__u64 id = path_id(mount_id, dentry);

	if (path_is_saved(epoch, id))
		return id;
	if (!path_has_room(epoch, user == PATH_USER_SCAN))
		return 0;
	path_walk(user, mount, dentry);
	return path_store(epoch, user, id) ? id : 0;
}

enum path_memory {
	IN_USER_MEMORY, /* of the current task */
	IN_KERNEL_MEMORY,
};

/* Copies a path that a program gave to the scratch space. NULL if it is empty or unreadable. */
static __always_inline struct path_scratch *path_copy(__u32 user, const void *text,
						      enum path_memory memory)
{
	struct path_scratch *path = path_scratch_of(user);

	if (!path)
		return NULL;

	long size = memory == IN_USER_MEMORY
			    ? bpf_probe_read_user_str(path->text, PATH_BYTES, text)
			    : bpf_probe_read_kernel_str(path->text, PATH_BYTES, text);

	if (size <= 1)
		return NULL;
	path->from = 0;
	path->to = size - 1;
	path->part.start = PATH_WHOLE;
	return path;
}

__noinline __u64 path_hash_block(__u32 user, __u64 hash, __u32 offset)
{
	struct path_scratch *path = path_scratch_of(user);

	if (!path)
		return 0;

	const __u64 *words = (const __u64 *)path->text + bounded(offset / 8, PATH_BYTES / 8);
	long rest = (long)path->to - offset;

	/* Past the end lie the remains of longer paths. */
	for (int i = 0; i < HASHED_BLOCK_BYTES / 8 && rest > 0; i++, rest -= 8)
		hash = mix(hash, rest < 8 ? words[i] << (64 - rest * 8) : words[i]);
	return hash;
}

/* As path_remember(), for what path_copy() has copied. */
__noinline __u64 path_remember_copy(__u32 epoch, __u32 user)
{
	struct path_scratch *path = path_scratch_of(user);

	if (!path)
		return 0;

	__u64 id = path->to;

	for (__u32 at = 0; at < PATH_BYTES && at < ONCE(path->to); at += HASHED_BLOCK_BYTES)
		id = path_hash_block(user, id, at);
	id |= 1;
	if (path_is_saved(epoch, id))
		return id;
	return path_has_room(epoch, user == PATH_USER_SCAN) && path_store(epoch, user, id) ? id : 0;
}
