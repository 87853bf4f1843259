/* What the hooks of fslat exchange with user space. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/path.h"
#include "bpf/abi/syscall.h"

#define BY_MOUNT BY_OWN
#define BY_OP (BY_OWN << 1)
#define BY_FILE (BY_OWN << 2)

enum op {
	OP_READ,
	OP_WRITE,
	OP_OPEN,
	OP_FSYNC,
	OP_GETATTR,
	OPS,
	/* A read or write whose function returned once the I/O was queued. */
	OP_READ_SUBMIT = OPS,
	OP_WRITE_SUBMIT,
	ROW_OPS,
};

enum layer {
	LAYER_SYSCALL,
	LAYER_FS,
};

/* A path that there was no room to save. Ids are odd, and 0 stands for none. */
#define FILE_NOT_SAVED 2

struct row_key {
	__u64 mount;
	__u64 file;
	__u64 op;
};

enum {
	SERIES_LATENCY,
};

enum {
	COUNTER_UNTIMED,
	COUNTER_BYTES,
	COUNTER_ERRORS,
};

enum {
	VALUE_LATENCY_NS,
	VALUE_BYTES,
	VALUE_ERRNO,
};

enum form_kind {
	FORM_IGNORED,
	FORM_DESCRIPTORS,
	FORM_OPEN,
	FORM_AIO,
};

/* Where a system call has its files. Arguments count from 1, and 0 is none. */
struct call_form {
	__u8 kind;
	__u8 op;
	__u8 first;  /* the descriptor for `op`; of an open, the path */
	__u8 second; /* the descriptor that a copy writes to; of an open, the folder */
};

enum {
	ASYNC_IO_URING,
	ASYNC_AIO,
	ASYNC_QUEUED, /* of the fs layer: OP_READ_SUBMIT and OP_WRITE_SUBMIT */
	ASYNC_KINDS,
};

#define MOST_FILESYSTEMS 16
#define MOST_FS_FUNCTIONS 56 /* each takes one of the last of MAX_HOOKS flags */
#define FS_FIRST_USER 2      /* and scratch space, after the users that bpf/track/path.h names */

/* The kind of argument that leads a filesystem's function to its file. */
enum holder {
	HOLDER_KIOCB,
	HOLDER_FILE,
	HOLDER_PATH,
	HOLDERS,
};

/* Where each fact about its function lies in a hook's constant; see fentry_abi.h. */
enum {
	HOOK_OP_SHIFT = 0,
	HOOK_HOLDER_SHIFT = 4,
	HOOK_POSITION_SHIFT = 8, /* of the holder: 0 or 1 */
	HOOK_ARGUMENTS_SHIFT = 12,
	HOOK_NUMBER_SHIFT = 16,
	HOOK_MAGIC_SHIFT = 32, /* of the filesystem, as in statfs(2) */
};
