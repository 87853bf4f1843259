/* The kernel's files, paths and mounts. */
#pragma once

#include <linux/magic.h>

#include "bpf/kernel/mm.h"

#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFDIR 0040000
#define S_IFCHR 0020000
#define S_IFIFO 0010000

#if defined(__TARGET_ARCH_x86)
#define O_DIRECT 040000
#else
#define O_DIRECT 0200000
#endif

#define FMODE_READ 0x1
#define FMODE_WRITE 0x2

#define AT_FDCWD (-100)
#define EIOCBQUEUED 529
#define IOCB_DIRECT (1 << 17)
#define I_CTIME_QUERIED (1U << 31)
#define MNT_NS_INTERNAL (-22L)

struct file_system_type {
	const char *name;
} KERNEL_TYPE;

struct super_block {
	__u32 s_dev;
	unsigned long s_magic;
	struct file_system_type *s_type;
	const char *s_subtype;
	void *s_fs_info;
} KERNEL_TYPE;

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
} KERNEL_TYPE;

struct inode {
	unsigned short i_mode;
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	__s64 i_size;
	struct timespec64 i_mtime;
	struct timespec64 __i_mtime; /* its name since 6.7 */
	__s64 i_mtime_sec;           /* these two since 6.11 */
	__u32 i_mtime_nsec;
	struct timespec64 i_ctime;
	struct timespec64 __i_ctime; /* its name since 6.6 */
	__s64 i_ctime_sec;           /* these two since 6.11 */
	__u32 i_ctime_nsec;
	__u32 i_generation;
	struct file_lock_context *i_flctx;
	struct pipe_inode_info *i_pipe;
	__u32 i_rdev;
	struct rw_semaphore i_rwsem;
} KERNEL_TYPE;

struct address_space {
	struct inode *host;
} KERNEL_TYPE;

struct qstr {
	__u32 len;
	__u64 hash_len;
	const char *name;
} KERNEL_TYPE;

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
	struct inode *d_inode;
	struct super_block *d_sb;
} KERNEL_TYPE;

struct vfsmount {
	struct dentry *mnt_root;
	struct super_block *mnt_sb;
} KERNEL_TYPE;

struct mnt_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
	struct mnt_namespace *mnt_ns;
	int mnt_id;
	__u64 mnt_id_unique; /* since 6.8 */
} KERNEL_TYPE;

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
} KERNEL_TYPE;

struct file {
	struct inode *f_inode;
	struct address_space *f_mapping;
	struct path f_path;
	unsigned int f_flags;
	void *private_data;
	atomic_long_t f_count;
	struct {
		atomic_long_t refcnt;
	} KERNEL_TYPE f_ref; /* in its place since 6.13; it counts from -1 */
	unsigned int f_mode;
} KERNEL_TYPE;

struct backing_file {
	struct path user_path; /* since 6.7 */
} KERNEL_TYPE;

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
	unsigned long *open_fds;
} KERNEL_TYPE;

struct files_struct {
	atomic_t count;
	struct fdtable *fdt;
} KERNEL_TYPE;

struct fs_struct {
	struct path root;
	struct path pwd;
} KERNEL_TYPE;

struct filename {
	const char *name;
} KERNEL_TYPE;

struct nameidata {
	struct path path;
	struct filename *name;
} KERNEL_TYPE;

struct linux_binprm {
	const char *filename;
} KERNEL_TYPE;

struct kiocb {
	struct file *ki_filp;
	int ki_flags;
} KERNEL_TYPE;

struct iov_iter {
	size_t count;
} KERNEL_TYPE;

/* NULL if the descriptor is not open. Read the result with BPF_CORE_READ. */
static __always_inline struct file *task_file(struct task_struct *task, __u32 fd)
{
	struct files_struct *files = READ(task, files);
	struct fdtable *table = READ(files, fdt);
	struct file *file = NULL;

	if (fd < READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(void *),
				      (void *)address_of(READ(table, fd)) + (__u64)fd * 8);
	return file;
}
