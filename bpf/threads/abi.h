/* What bpf/threads/threads.bpf.c exchanges with cmd/threads/iterator.c. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/call_stack.h"
#include "bpf/abi/file.h"
#include "bpf/abi/stack.h"
#include "bpf/abi/syscall.h"

enum thread_state {
	STATE_RUNNING,
	STATE_RUNNABLE,
	STATE_DISK,
	STATE_SLEEPING,
	STATE_STOPPED,
	STATE_ZOMBIE,
	THREAD_STATES,
};

/* The keys of --by, which also say what a sample must find out. */
enum {
	BY_USER = BY_OWN,
	BY_EXE = BY_OWN << 1,
	BY_CMDLINE = BY_OWN << 2,
	BY_STATE = BY_OWN << 3,
	BY_SYSCALL = BY_OWN << 4,
	BY_WCHAN = BY_OWN << 5,
	BY_FILE = BY_OWN << 6,
	BY_KSTACK = BY_OWN << 7,
	BY_USTACK = BY_OWN << 8,
};

/* Cgroups are saved under an epoch that never comes, so that they can be read at any time. */
#define CGROUP_EPOCH (EPOCH_AFTER - 1)

#define WAIT_SLOTS 32768

/* A thread that has not run has not changed its stack or call. User space fills these in. */
struct known_wait {
	__u64 wait;
	__u64 stack;
	struct syscall_id call;
	__u64 is_in_filesystem;
};

struct thread_query {
	__u32 states; /* as bits */
	__u32 details;
	__u32 with_filesystem_sleeps;
	__u32 user_stack_epoch; /* when it changes, each user stack is read again */
	__u8 takes_descriptor[SYSCALL_SLOTS];
	struct known_wait waits[WAIT_SLOTS];
};

/* `frame_count` addresses follow it, and then `file_size` bytes of a file_record. */
struct thread_record {
	struct task_info process; /* with the thread's tid */
	char comm[COMM_SIZE];
	__u64 wait;       /* changes whenever the thread leaves a CPU */
	__u64 stack;      /* from its known_wait, in place of frames */
	__u64 user_stack; /* an id of call_stack_of_other(), or NO_STACK */
	__u64 age_ns;
	__u64 cgroup;
	struct syscall_id call; /* the number is negative outside one */
	__u32 uid;
	__u16 slot;
	__u16 frame_count;
	__u32 file_size;
	__u16 state;
	__u16 was_displaced; /* it would be running, but for this sample */
};
