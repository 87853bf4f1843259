/*
 * Describes the file, pipe or socket that another task's system call works on. `user` is an enum
 * path_user, since a hook and a task iterator may both be at it on one CPU.
 */
#pragma once

#include "bpf/kernel/socket.h"
#include "bpf/track/held_file.h"
#include "bpf/abi/file.h"

PERCPU_ARRAY(call_files, struct file_record, PATH_USERS);

/* Where the functions below leave their description. */
static __always_inline struct file_record *call_file(__u32 user)
{
	return array_at(&call_files, user);
}

static __always_inline bool copy_name(struct file_record *record, const char *name)
{
	long size = bpf_probe_read_kernel_str(record->text, PATH_BYTES, name);

	record->start = PATH_WHOLE;
	record->length = size > 1 ? size - 1 : 0;
	return size > 1;
}

/* A client's socket has no name, so it goes by that of its peer. */
static __always_inline void describe_unix_socket(struct file_record *record, struct unix_sock *sock)
{
	struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);
	struct unix_address *address = BPF_CORE_READ(sock, addr);

	if (!address)
		address = BPF_CORE_READ(peer, addr);
	if (!address)
		return;
	record->length = bounded(BPF_CORE_READ(address, len) - sizeof(short), 128);
	bpf_probe_read_kernel(record->text, bounded(record->length, 128),
			      address->name[0].sun_path);
}

static __always_inline struct sock *file_sock(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	return BPF_CORE_READ(socket, sk);
}

static __always_inline void describe_socket(struct file_record *record, struct sock *sock)
{
	/* A sock begins with its common part. */
	struct sock_common *common = (void *)sock;

	record->length = 0;
	record->family = BPF_CORE_READ(common, skc_family);
	record->protocol = BPF_CORE_READ(sock, sk_protocol);
	record->local_port = BPF_CORE_READ(common, skc_num);
	record->remote_port = BPF_CORE_READ(common, skc_dport);
	record->local[0] = BPF_CORE_READ(common, skc_rcv_saddr);
	record->remote[0] = BPF_CORE_READ(common, skc_daddr);
	if (record->family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(record->local, sizeof(record->local), &common->skc_v6_rcv_saddr);
		bpf_core_read(record->remote, sizeof(record->remote), &common->skc_v6_daddr);
	}
	if (record->family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
		describe_unix_socket(record, (void *)sock);
}

/* Both return how many bytes of the record are in use, or 0 if there was nothing to describe. */
__noinline int describe_open_file(__u32 user, __u64 address)
{
	struct file *file = (struct file *)address;
	struct file_record *record = call_file(user);
	struct path_scratch *walk = path_scratch_of(user);

	if (!file || !record || !walk)
		return 0;

	struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	record->inode = file_inode_number(file);
	record->kind = file_kind_of(file);
	if (record->kind == FILE_SOCKET) {
		describe_socket(record, file_sock(file));
	} else if (BPF_CORE_READ(dentry, d_parent) == dentry &&
		   BPF_CORE_READ(mount, mnt_root) != dentry) {
		/* These, and others such as a memfd, have a name but lie in no folder. */
		copy_name(record, BPF_CORE_READ(dentry, d_name.name));
	} else {
		path_walk(user, (__u64)mount_of(mount), (__u64)dentry);
		record->start = walk->part.start;
		record->length = walk->to - walk->from;
		bpf_probe_read_kernel(record->text, bounded(record->length, PATH_BYTES),
				      &walk->text[bounded(walk->from, PATH_BYTES)]);
	}
	return file_record_size(record);
}

/* The path that the task is looking up, as it gave it. */
__noinline int describe_lookup(__u32 user, __u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct nameidata *lookup = BPF_CORE_READ(task, nameidata);
	struct file_record *record = call_file(user);

	if (!record || !lookup || !copy_name(record, BPF_CORE_READ(lookup, name, name)))
		return 0;
	record->kind = FILE_PATH;
	return file_record_size(record);
}
