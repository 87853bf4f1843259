/* How a system call is identified and described, in the kernel and in user space. */
#pragma once

#include <linux/errno.h>
#include <linux/types.h>
#include <stdbool.h>

enum {
	ABI_NATIVE,
	ABI_COMPAT, /* i386, or 32-bit Arm */
	ABI_X32,
	ABI_COUNT,
};

/* Higher numbers are counted too; they only have no entry in tables. */
#define SYSCALL_NUMBERS 1024

struct syscall_id {
	__s32 number;
	__u32 abi;
};

/* Tables of system calls have a slot for each number of each ABI. */
#define SYSCALL_SLOTS (ABI_COUNT * SYSCALL_NUMBERS)

static inline struct syscall_id syscall_in_slot(__u32 slot)
{
	return (struct syscall_id){ (__s32)(slot % SYSCALL_NUMBERS), slot / SYSCALL_NUMBERS };
}

/* What a thread that sleeps in the call is normally waiting for. */
enum syscall_wait {
	SYSWAIT_UNKNOWN,
	SYSWAIT_FILE,       /* a filesystem or a disk; an open may also wait for a FIFO's peer */
	SYSWAIT_DESCRIPTOR, /* data or room in whatever the descriptor is: a pipe, socket or file */
	SYSWAIT_ACCEPT,
	SYSWAIT_CONNECT,
	SYSWAIT_POLL,
	SYSWAIT_SELECT,
	SYSWAIT_EPOLL,
	SYSWAIT_FUTEX,
	SYSWAIT_FILE_LOCK,
	SYSWAIT_IPC, /* a System V semaphore, or a System V or POSIX message queue */
	SYSWAIT_TIMER,
	SYSWAIT_CHILD,
	SYSWAIT_SIGNAL,
	SYSWAIT_IO_URING,
	SYSWAIT_AIO,
};

/* The part of the kernel that does the call's work. */
enum subsystem {
	SUBSYSTEM_OTHER,
	SUBSYSTEM_FILESYSTEM,
	SUBSYSTEM_BLOCK,
	SUBSYSTEM_NETWORK,
	SUBSYSTEM_MEMORY,
	SUBSYSTEM_LOCKS,
	SUBSYSTEM_SLEEP,
	SUBSYSTEMS,
	SUBSYSTEM_BY_FD = SUBSYSTEMS, /* the kind of file in the first argument decides */
};

enum {
	SYSCALL_TAKES_FD = 1 << 0, /* its first argument is a descriptor, which it leaves open */
	SYSCALL_SOCKET = 1 << 1,   /* that descriptor must be a socket */
	SYSCALL_OPENS = 1 << 2,    /* it opens a file and returns the descriptor */
	SYSCALL_SYNCS = 1 << 3,    /* it flushes its descriptor's data to the disk */
	SYSCALL_MAPS = 1 << 4,     /* it takes the arguments of mmap */
	SYSCALL_BATCHES = 1 << 5,  /* it takes an array of messages, requests or futexes */
	/* It waits for work. A read does not count, since one that blocks may be a hang. */
	SYSCALL_IDLE = 1 << 6,
	SYSCALL_OFTEN_FAILS = 1 << 7, /* an error is normal, as for execve in a search of PATH */
	SYSCALL_FORKS = 1 << 8,
	SYSCALL_EXECS = 1 << 9,
	SYSCALL_NO_RETURN = 1 << 10,
	SYSCALL_NO_RESULT = 1 << 11, /* it restores all registers, even the number and the result */
};

/* A row of lib/system/syscall_table.c. Arguments are given by position, from 1; 0 is none. */
struct syscall_info {
	__u16 flags;    /* SYSCALL_* */
	__u8 wait;      /* enum syscall_wait */
	__u8 subsystem; /* enum subsystem */
	__u8 read_fd;   /* the descriptor that it reads from; a copy has both */
	__u8 write_fd;
	__u8 path;          /* the path that it looks up */
	__u8 timeout : 4;   /* a pointer to a timeout, which is NULL for an endless wait */
	__u8 msg_flags : 4; /* of a receive, where MSG_PEEK would be */
};

/* The kernel's own errors for a call that a signal interrupted. */
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516

/* Whether the error is a normal end of an idle wait: no work came, or a signal did. */
static inline bool error_ends_idle_wait(__u32 error)
{
	return error == EAGAIN || error == ETIMEDOUT || error == ECHILD || error == ENOMSG ||
	       error == EINTR || (error >= ERESTARTSYS && error <= ERESTART_RESTARTBLOCK);
}
