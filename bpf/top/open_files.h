/* Lists the descriptors that take space or local ports. It runs when the limits are read. */
#pragma once

#include <bpf/bpf_endian.h>

#include "bpf/top/resources.h"

static __always_inline bool maps_own_inode(struct file *file)
{
	struct inode *inode = BPF_CORE_READ(file, f_inode);

	return inode && BPF_CORE_READ(file, f_mapping, host) == inode;
}

/*
 * overlayfs is often a module, whose types are not at hand. Its private data is the file beneath
 * or, since 6.13, begins with a pointer to that.
 */
static __always_inline struct inode *inode_beneath(struct file *file)
{
	struct file *real = BPF_CORE_READ(file, private_data);

	if (!maps_own_inode(real))
		bpf_probe_read_kernel(&real, sizeof(void *), real);
	return maps_own_inode(real) ? BPF_CORE_READ(real, f_inode) : NULL;
}

static __always_inline bool describe_file(struct open_file *open, struct file *file)
{
	struct inode *inode = file->f_inode;
	bool is_deleted = !inode->i_nlink;

	if (!is_deleted && !(file->f_mode & FMODE_WRITE))
		return false;
	if (inode->i_sb->s_magic == OVERLAYFS_SUPER_MAGIC) {
		inode = inode_beneath(file);
		/* A file of a lower layer keeps its space when it is deleted above. */
		is_deleted = !BPF_CORE_READ(inode, i_nlink);
	}
	open->kind = is_deleted ? OPEN_DELETED : OPEN_WRITTEN;
	open->inode = address_of(inode);
	open->size = BPF_CORE_READ(inode, i_size);
	open->device = BPF_CORE_READ(inode, i_sb, s_dev);
	return open->size || is_deleted;
}

static __always_inline bool describe_socket(struct open_file *open, struct file *file)
{
	struct sock *sk = sock_of_file(file);
	__u32 family = BPF_CORE_READ(sk, __sk_common.skc_family);

	if (!sk || !is_tcp(family, BPF_CORE_READ(sk, sk_type), BPF_CORE_READ(sk, sk_protocol)))
		return false;

	struct net *net = BPF_CORE_READ(sk, __sk_common.skc_net.net);
	__u32 range = local_port_range(net);
	struct port_use *use = &open->use;

	open->port = BPF_CORE_READ(sk, __sk_common.skc_num);
	if (open->port < (range & 0xffff) || open->port > range >> 16)
		return false;
	open->net_ns = BPF_CORE_READ(net, ns.inum);
	use->destination_port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport));
	open->kind = use->destination_port ? OPEN_CONNECTED : OPEN_BOUND;
	if (family == AF_INET) {
		use->source[2] = use->destination[2] = bpf_htonl(0xffff);
		use->source[3] = BPF_CORE_READ(sk, __sk_common.skc_rcv_saddr);
		use->destination[3] = BPF_CORE_READ(sk, __sk_common.skc_daddr);
	} else if (bpf_core_field_exists(sk->__sk_common.skc_v6_daddr)) {
		BPF_CORE_READ_INTO(&use->source, sk, __sk_common.skc_v6_rcv_saddr);
		BPF_CORE_READ_INTO(&use->destination, sk, __sk_common.skc_v6_daddr);
	}
	return true;
}

SEC("iter/task_file")
int list_open_files(struct bpf_iter__task_file *ctx)
{
	struct task_struct *task = ctx->task;
	struct file *file = ctx->file;
	struct open_file open;

	if (!task || !file)
		return 0;
	__builtin_memset(&open, 0, sizeof(open));

	__u32 type = file->f_inode->i_mode & S_IFMT;

	if (type == S_IFREG ? !describe_file(&open, file)
			    : type != S_IFSOCK || !describe_socket(&open, file))
		return 0;
	open.process = process_id(task);
	open.fd = ctx->fd;
	bpf_seq_write(ctx->meta->seq, &open, sizeof(open));
	return 0;
}
