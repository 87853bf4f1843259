/* The file, pipe or socket that another task's system call works on. */
#pragma once

#include "bpf/kernel/socket.h"
#include "bpf/track/held_file.h"
#include "bpf/abi/file.h"

struct file_record call_file;

static __always_inline bool copy_name(const char *name)
{
	long size = bpf_probe_read_kernel_str(call_file.text, PATH_BYTES, name);

	call_file.start = PATH_WHOLE;
	call_file.length = size > 1 ? size - 1 : 0;
	return size > 1;
}

static __always_inline void describe_socket(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	/* A sock begins with its common part. */
	struct sock_common *common = (void *)sock;

	call_file.family = BPF_CORE_READ(common, skc_family);
	call_file.protocol = BPF_CORE_READ(sock, sk_protocol);
	call_file.local_port = BPF_CORE_READ(common, skc_num);
	call_file.remote_port = BPF_CORE_READ(common, skc_dport);
	call_file.local[0] = BPF_CORE_READ(common, skc_rcv_saddr);
	call_file.remote[0] = BPF_CORE_READ(common, skc_daddr);
	if (call_file.family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
		bpf_core_read(call_file.local, sizeof(call_file.local), &common->skc_v6_rcv_saddr);
		bpf_core_read(call_file.remote, sizeof(call_file.remote), &common->skc_v6_daddr);
	}
}

/* Both fill call_file, and return whether there was anything to describe. */
__noinline int describe_open_file(__u64 address)
{
	struct file *file = (struct file *)address;
	struct path_scratch *walk = path_scratch_of(PATH_USER_SCAN);

	if (!file || !walk)
		return false;

	struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	call_file.inode = file_inode_number(file);
	call_file.kind = file_kind_of(file);
	if (call_file.kind == FILE_SOCKET)
		describe_socket(file);
	/* These, and others such as a memfd, have a name but lie in no folder. */
	if (BPF_CORE_READ(dentry, d_parent) == dentry && BPF_CORE_READ(mount, mnt_root) != dentry) {
		copy_name(BPF_CORE_READ(dentry, d_name.name));
		return true;
	}
	path_walk(PATH_USER_SCAN, (__u64)mount_of(mount), (__u64)dentry);
	call_file.start = walk->part.start;
	call_file.length = walk->to - walk->from;
	bpf_probe_read_kernel(call_file.text, bounded(call_file.length, PATH_BYTES),
			      &walk->text[bounded(walk->from, PATH_BYTES)]);
	return true;
}

/* The path that the task is looking up, as it gave it. */
__noinline int describe_lookup(__u64 task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct nameidata *lookup = BPF_CORE_READ(task, nameidata);

	call_file.kind = FILE_PATH;
	return lookup && copy_name(BPF_CORE_READ(lookup, name, name));
}
