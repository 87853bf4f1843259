/* What bpf/triage/triage.bpf.c exchanges with cmd/triage. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/path.h"
#include "bpf/abi/syscall.h"

/* What a row counts, or what a thread in flight is waiting for. */
enum stall {
	STALL_FILE,        /* a call on a file or path that slept for long */
	STALL_ERROR,       /* a call that failed */
	STALL_ERROR_PATH,  /* a sample of those, with its path */
	STALL_RECLAIM,     /* freeing memory because the machine is short of it */
	STALL_OWN_RECLAIM, /* the same, because a cgroup is */
	STALL_PAGING,      /* asleep for memory outside reclaim: for swap, or for an evicted page */
	STALL_KERNEL,      /* any other uninterruptible sleep, or one outside a call */
	STALL_PEER,        /* a pipe, socket or lock, which may be mere idleness */
	STALL_FUTEX,       /* without a timeout */
	STALL_STOPPED,
};

/* What user space knows about each call. */
enum {
	CALL_PATH_ARGUMENT = 0x3, /* its position, from 1; 0 for none */
	CALL_USES_DESCRIPTOR = 1 << 2,
	CALL_OPENS = 1 << 3,
	CALL_WORKS_ON_FILES = 1 << 4, /* and has no argument that still names one at its end */
	CALL_AWAITS_PEER = 1 << 5,
	CALL_IS_FUTEX = 1 << 6,
	CALL_OFTEN_FAILS = 1 << 7, /* as a matter of course */
	CALL_FORKS = 1 << 8,       /* vfork sleeps uninterruptibly for as long as the child likes */
	CALL_IS_IDLE = 1 << 9,
	CALL_LOCKS = 1 << 10,
	CALL_TIMEOUT_IS_FIFTH = 1 << 11, /* of a futex call; otherwise it is the fourth argument */
};

#define SLOT_NS 25000000ULL
#define BLOCK_SLOTS 32

/* One process's CPU time in consecutive slots of the monotonic clock. */
struct cpu_block {
	__u32 epoch;
	__u32 pad;
	__u64 first_slot;
	struct task_info process;
	__u32 used_us[BLOCK_SLOTS];
};
