/* What triage's own hooks exchange with cmd/triage. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/path.h"
#include "bpf/abi/syscall.h"

/* What a row counts. */
enum counted_event {
	FAILED_CALL,
	FAILED_PATH,    /* a sample of the failed calls, with the path that each was given */
	REFUSED_CALL,   /* it failed because a resource had run out */
	DIRECT_RECLAIM, /* the thread freed memory, because the machine is short of it */
	CGROUP_RECLAIM, /* the same, because a cgroup is at its limit */
};

/* A file that is there cannot be used. Such errors are rare, so each one is counted. */
static inline bool is_file_fault(__u32 error)
{
	return error == EROFS || error == EACCES || error == EIO || error == EUCLEAN ||
	       error == ESTALE;
}

/* One CPU's running counts, from which user space decides whether to pause the hook. */
struct cpu_activity {
	__u64 calls;
	__u64 failures;
	__u64 refusals;

	/* The rest is private to the hooks. */
	__u64 calls_at_failure;
	__u64 failed_at;
	__u64 sampled_at;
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
