/*
 * Who can end a wait that nobody has ended yet. A lock names its holder. The other end of a pipe or
 * socket names nobody, so the waiter gives the keys by which that end is known, and an iterator
 * over all open files then reports the key and the process of each.
 */
#pragma once

#include "bpf/kernel/block.h"
#include "bpf/waits/status.h"

#define MOST_FILE_LOCKS 64
#define MOST_DEVICES 8
#define MOST_CGROUP_LEVELS 6

/* An IPv4 address counts as the IPv6 address that maps it, and both wildcards as 0. */
struct endpoint {
	__u64 address;
	__u64 port;
	bool is_loopback;
};

static __always_inline struct endpoint endpoint_of(__u32 family, __u32 v4, const void *v6,
						   __u16 port)
{
	__u32 words[4] = { 0, 0, __builtin_bswap32(0xffff), v4 };

	if (family == AF_INET6)
		bpf_probe_read_kernel(words, sizeof(words), v6);

	__u64 high = (__u64)words[0] << 32 | words[1];
	bool is_v4 = !high && words[2] == __builtin_bswap32(0xffff);

	if (is_v4 || (!high && !words[2]))
		return (struct endpoint){ words[3], port,
					  is_v4 ? (words[3] & 0xff) == 127
						: words[3] == __builtin_bswap32(1) };
	return (struct endpoint){ mix(mix(1, high), (__u64)words[2] << 32 | words[3]), port,
				  false };
}

enum inet_key {
	KEY_OWN, /* of the socket itself: its flow or, without a peer, the address that it serves */
	KEY_PEER_FLOW,
	KEY_PEER_ADDRESS,
	KEY_PEER_WILDCARD,
};

/* Loopback and wildcard addresses mean something only within their network namespace. */
__noinline __u64 inet_key(__u64 sock, __u32 which)
{
	struct sock_common *common = (struct sock_common *)sock;
	__u32 family = BPF_CORE_READ(common, skc_family);
	bool has_v6 = bpf_core_field_exists(common->skc_v6_daddr);
	struct endpoint own = endpoint_of(family, BPF_CORE_READ(common, skc_rcv_saddr),
					  has_v6 ? &common->skc_v6_rcv_saddr : NULL,
					  BPF_CORE_READ(common, skc_num));
	struct endpoint peer = endpoint_of(family, BPF_CORE_READ(common, skc_daddr),
					   has_v6 ? &common->skc_v6_daddr : NULL,
					   __builtin_bswap16(BPF_CORE_READ(common, skc_dport)));
	struct endpoint near = which == KEY_OWN ? own : peer, far = which == KEY_OWN ? peer : own;
	__u64 key = mix(1, BPF_CORE_READ((struct sock *)sock, sk_protocol));

	if (!near.port ||
	    (which == KEY_PEER_WILDCARD && !peer.is_loopback && peer.address != own.address))
		return 0;
	if (which == KEY_PEER_WILDCARD)
		near.address = 0;
	if (near.is_loopback || !near.address)
		key = mix(key, (__u64)BPF_CORE_READ(common, skc_net.net));
	key = mix(mix(key, near.address), near.port);
	return which <= KEY_PEER_FLOW && far.port ? mix(mix(key, far.address), far.port) : key;
}

static __always_inline __u64 pipe_key(__u64 inode, bool is_writing_end)
{
	return inode + 1 + is_writing_end;
}

/*
 * A FUSE mount and its daemon's descriptor of /dev/fuse share a connection. Where FUSE is a module,
 * its types are unknown here, but both begin with that pointer. A wrong key only matches nothing.
 */
static __always_inline __u64 fuse_mount_key(struct super_block *super)
{
	return read_word((__u64)BPF_CORE_READ(super, s_fs_info));
}

static __always_inline __u64 fuse_device_key(struct fuse_dev *device)
{
	if (bpf_core_field_exists(device->chan))
		return (__u64)BPF_CORE_READ(device, chan, conn);
	if (bpf_core_field_exists(device->fc))
		return (__u64)BPF_CORE_READ(device, fc);
	return read_word((__u64)device);
}

/* For the file in the scratch's status. */
__noinline int name_peer(__u32 user, __u32 file_type)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct file *file = chosen_file(scratch);
	__u64 *keys = scratch->record.peer_keys;

	if (file_type == S_IFIFO)
		keys[0] = pipe_key((__u64)BPF_CORE_READ(file, f_inode),
				   scratch->status.direction != DIRECTION_WRITING);
	if (file_type != S_IFSOCK || scratch->status.direction == DIRECTION_ACCEPTING)
		return 0;

	struct sock *sock = file_sock(file);
	__u32 family = BPF_CORE_READ((struct sock_common *)sock, skc_family);

	if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		struct unix_sock *peer = (void *)BPF_CORE_READ((struct unix_sock *)sock, peer);

		keys[0] = (__u64)peer;
		/* A connection that is not accepted yet shares its listener's address. */
		keys[1] = (__u64)BPF_CORE_READ(peer, addr);
	} else if (family == AF_INET || family == AF_INET6) {
		keys[0] = inet_key((__u64)sock, KEY_PEER_FLOW);
		if (scratch->status.side == SIDE_CLIENT) {
			keys[1] = inet_key((__u64)sock, KEY_PEER_ADDRESS);
			keys[2] = inet_key((__u64)sock, KEY_PEER_WILDCARD);
		}
	}
	return 0;
}

static __always_inline void report_owner(struct bpf_iter__task_file *ctx, __u64 key,
					 bool owes_reply)
{
	struct task_struct *task = ctx->task;

	if (!task || !key)
		return;

	struct owner_record record = { .key = key,
				       .global_pid = task->tgid,
				       .owes_reply = owes_reply };

	bpf_seq_write(ctx->meta->seq, &record, sizeof(record));
}

static __always_inline void report_socket_owner(struct bpf_iter__task_file *ctx, struct sock *sock)
{
	struct sock_common *common = (void *)sock;
	__u32 family = BPF_CORE_READ(common, skc_family);

	if (family == AF_INET || family == AF_INET6) {
		bool serves = BPF_CORE_READ(sock, sk_protocol) == IPPROTO_TCP &&
			      BPF_CORE_READ(sock, sk_max_ack_backlog);

		report_owner(ctx, inet_key((__u64)sock, KEY_OWN),
			     serves && tcp_owes_reply((__u64)sock));
	} else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
		__u64 address = (__u64)BPF_CORE_READ((struct unix_sock *)sock, addr);

		report_owner(ctx,
			     BPF_CORE_READ(common, skc_state) == TCP_LISTEN ? address : (__u64)sock,
			     false);
	}
}

SEC("iter/task_file")
int late_owners(struct bpf_iter__task_file *ctx)
{
	struct file *file = ctx->file;

	if (!file)
		return 0;

	__u32 type = file->f_inode->i_mode & S_IFMT;

	if (type == S_IFIFO) {
		if (file->f_mode & FMODE_READ)
			report_owner(ctx, pipe_key(address_of(file->f_inode), false), false);
		if (file->f_mode & FMODE_WRITE)
			report_owner(ctx, pipe_key(address_of(file->f_inode), true), false);
	} else if (type == S_IFSOCK) {
		report_socket_owner(ctx, file_sock(file));
	} else if (type == S_IFCHR && file->f_inode->i_rdev == FUSE_DEVICE) {
		report_owner(ctx, fuse_device_key(BPF_CORE_READ(file, private_data)), false);
	} else if (file->f_inode->i_flctx) {
		report_owner(ctx, address_of(file), false);
	}
	return 0;
}

/* The offset of a field of a file lock, which Linux 6.9 moved and renamed. */
#define LOCK_FIELD(name)                                                    \
	(bpf_core_type_exists(struct file_lock_core)                        \
		 ? bpf_core_field_offset(struct file_lock_core, flc_##name) \
		 : bpf_core_field_offset(struct file_lock, fl_##name))

/*
 * Returns 2 if the process is the first to wait for this lock, 1 if another is, and else 0. Later
 * waiters queue behind an earlier one, where they are not looked for.
 */
__noinline int lock_blocks(__u64 lock, __u32 global_pid)
{
	__u64 head = lock + LOCK_FIELD(blocked_requests), first = read_word(head);

	if (first == head)
		return 0;
	return 1 + ((__u32)read_word(first - LOCK_FIELD(blocked_member) + LOCK_FIELD(pid)) ==
		    global_pid);
}

/*
 * A lock outlives the process that took it if its file was inherited, so both are given. Returns
 * whether the lock is certainly the one that the thread waits for.
 */
__noinline int search_file_locks(__u64 head)
{
	struct scratch *scratch = scratch_of(PATH_USER_SCAN);
	__u64 node = read_word(head);

	if (!scratch)
		return false;
	for (int i = 0; node && node != head && i < MOST_FILE_LOCKS; i++, node = read_word(node)) {
		__u64 lock = node - LOCK_FIELD(list);
		int blocks = lock_blocks(lock, scratch->record.waiter.global_pid);

		if (!blocks)
			continue;
		scratch->record.holder_pid = read_word(lock + LOCK_FIELD(pid));
		scratch->record.peer_keys[0] = read_word(lock + LOCK_FIELD(file));
		if (blocks == 2)
			return true;
	}
	return false;
}

static __always_inline void name_file_lock_holder(__u64 file)
{
	struct file_lock_context *locks = BPF_CORE_READ((struct file *)file, f_inode, i_flctx);

	if (locks && !search_file_locks((__u64)&locks->flc_posix))
		search_file_locks((__u64)&locks->flc_flock);
}

/* `lock_flags` are those of contention_begin. A semaphore that readers hold has no one holder. */
__noinline int name_kernel_lock(__u32 user, __u64 lock, __u32 lock_flags)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch || lock_flags & LCB_F_PERCPU)
		return 0;

	struct wait_record *record = &scratch->record;
	__u64 memory = (__u64)BPF_CORE_READ(waiter_of(scratch), mm);
	__u64 inode = (__u64)BPF_CORE_READ(chosen_file(scratch), f_inode), owner = 0;

	if (lock_flags & (LCB_F_READ | LCB_F_WRITE)) {
		record->flags |= lock == memory + bpf_core_field_offset(struct mm_struct, mmap_lock)
					 ? WAIT_ON_MMAP_LOCK
				 : lock == inode + bpf_core_field_offset(struct inode, i_rwsem)
					 ? WAIT_ON_INODE_LOCK
					 : WAIT_ON_RWSEM;
		if (bpf_core_field_exists(struct rw_semaphore, owner))
			owner = BPF_CORE_READ((struct rw_semaphore *)lock, owner.counter);
		if (owner & RWSEM_READER_OWNED)
			owner = 0;
	} else {
		record->flags |= WAIT_ON_MUTEX;
		if (lock_flags == LCB_F_MUTEX && bpf_core_field_exists(struct mutex, owner))
			owner = BPF_CORE_READ((struct mutex *)lock, owner.counter);
	}
	record->holder_tid = BPF_CORE_READ((struct task_struct *)(owner & ~LOCK_OWNER_FLAGS), pid);
	return 0;
}

/* Whether blk-throttle holds back requests of this cgroup on this device. */
__noinline int group_is_throttled(__u64 group, __u64 throttle)
{
	for (int i = 0; i < BLKCG_POLICIES; i++) {
		struct throtl_grp *policy = (void *)read_word(
			group + bpf_core_field_offset(struct blkcg_gq, pd) + i * sizeof(__u64));

		if (policy && (__u64)BPF_CORE_READ(policy, td) == throttle)
			return BPF_CORE_READ(policy, flags) & THROTL_TG_PENDING;
	}
	return false;
}

__noinline int device_throttles(__u64 address)
{
	struct blkcg_gq *group = (struct blkcg_gq *)address;
	struct throtl_data *throttle = BPF_CORE_READ(group, q, td);

	if (!BPF_CORE_READ(throttle, nr_queued[0]) && !BPF_CORE_READ(throttle, nr_queued[1]))
		return false;
	for (int level = 0; group && level < MOST_CGROUP_LEVELS; level++) {
		if (group_is_throttled((__u64)group, (__u64)throttle))
			return true;
		group = BPF_CORE_READ(group, parent);
	}
	return false;
}

/* A throttled request waits in a queue, and its thread sleeps just as it would for the disk. */
__noinline int is_io_throttled(__u64 task)
{
	if (!bpf_core_type_exists(struct throtl_data))
		return false;

	__u64 set = (__u64)BPF_CORE_READ((struct task_struct *)task, cgroups);
	struct blkcg *cgroup = (void *)read_word(
		set + bpf_core_field_offset(struct css_set, subsys) +
		bpf_core_enum_value(enum cgroup_subsys_id, io_cgrp_id) * sizeof(__u64));
	__u64 node = (__u64)BPF_CORE_READ(cgroup, blkg_list.first);

	for (int i = 0; node && i < MOST_DEVICES; i++, node = read_word(node))
		if (device_throttles(node - bpf_core_field_offset(struct blkcg_gq, blkcg_node)))
			return true;
	return false;
}
