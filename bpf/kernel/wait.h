/* What threads wait on in the kernel: epoll, poll, pipes, file locks and sleeping locks. */
#pragma once

#include "bpf/kernel/fs.h"
#include "bpf/kernel/socket.h"

#define POLLIN 0x1
#define POLLOUT 0x4

/* The flags of the tracepoint contention_begin. */
#define LCB_F_SPIN 0x1
#define LCB_F_READ 0x2
#define LCB_F_WRITE 0x4
#define LCB_F_RT 0x8
#define LCB_F_PERCPU 0x10
#define LCB_F_MUTEX 0x20

/* A lock keeps these in the pointer to its owner. */
#define LOCK_OWNER_FLAGS 0x7UL
#define RWSEM_READER_OWNED 0x1UL

struct rb_root_cached {
	struct rb_node *rb_leftmost;
} KERNEL_TYPE;

struct eventpoll {
	struct list_head rdllist;
	struct rb_root_cached rbr;
} KERNEL_TYPE;

struct epoll_filefd {
	struct file *file;
	int fd;
} KERNEL_TYPE;

struct epoll_event {
	__u32 events;
} KERNEL_TYPE;

/* It begins with its node in the tree. */
struct epitem {
	struct list_head rdllink;
	struct epoll_filefd ffd;
	struct eventpoll *ep;
	struct epoll_event event;
} KERNEL_TYPE;

struct poll_table_entry {
	struct file *filp;
	unsigned int key;
	struct wait_queue_entry wait;
} KERNEL_TYPE;

struct poll_table_page {
	struct poll_table_page *next;
	struct poll_table_entry *entry;
	struct poll_table_entry entries[1];
} KERNEL_TYPE;

/* poll and select keep one on the kernel's stack. */
struct poll_wqueues {
	struct poll_table_page *table;
	struct task_struct *polling_task;
	int triggered;
	int inline_index;
	struct poll_table_entry inline_entries[1];
} KERNEL_TYPE;

struct pipe_inode_info {
	unsigned int head;
	unsigned int tail;
	unsigned int max_usage;
} KERNEL_TYPE;

#define FUSE_DEVICE (10 << 20 | 229)

struct fuse_chan {
	struct fuse_conn *conn;
} KERNEL_TYPE;

struct fuse_dev {
	struct fuse_conn *fc;
	struct fuse_chan *chan; /* in its place in newer kernels */
} KERNEL_TYPE;

struct eventfd_ctx {
	__u64 count;
} KERNEL_TYPE;

struct file_lock_context {
	struct list_head flc_flock;
	struct list_head flc_posix;
} KERNEL_TYPE;

/* Until Linux 6.8. */
struct file_lock {
	struct list_head fl_list;
	struct list_head fl_blocked_requests;
	struct list_head fl_blocked_member;
	unsigned int fl_pid;
	struct file *fl_file;
} KERNEL_TYPE;

struct file_lock_core {
	struct list_head flc_list;
	struct list_head flc_blocked_requests;
	struct list_head flc_blocked_member;
	int flc_pid;
	struct file *flc_file;
} KERNEL_TYPE;

struct mutex {
	atomic_long_t owner;
} KERNEL_TYPE;
