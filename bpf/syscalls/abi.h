/* What the hooks of `syscalls` exchange with user space. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/syscall.h"

#define BY_SYSCALL BY_OWN

struct row_key {
	__s32 number;
	__u16 abi;
	__u16 traits;
};

enum {
	SERIES_LATENCY,
	SERIES_ERRNOS,
};

enum {
	COUNTER_UNTIMED,
};

enum {
	VALUE_LATENCY_NS,
	VALUE_ERRNO,
};

/* What user space knows about each call. */
enum {
	TRAIT_PATH_ARGUMENT = 0x7, /* its position, from 1; 0 for none */
	TRAIT_IGNORED = 1 << 3,
	TRAIT_FLAGS = SYSCALL_IDLE | SYSCALL_NO_RETURN | SYSCALL_NO_RESULT | SYSCALL_FORKS |
		      SYSCALL_EXECS,
};

#define PATH_SIZE 512

struct path_count {
	__u32 epoch;
	__u16 error;
	__u16 readable;
	struct syscall_id call;
	__u64 count;
	char path[PATH_SIZE + 8];
};
