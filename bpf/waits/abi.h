/* The records that bpf/waits/waits.bpf.c sends to cmd/waits. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/file.h"
#include "bpf/abi/interrupt.h"
#include "bpf/abi/syscall.h"

#define WAIT_FRAMES 24
#define CALL_ARGUMENTS 5
#define PEER_KEYS 3

enum record_type {
	RECORD_ENDED,   /* a wait, at its wake-up */
	RECORD_ASLEEP,  /* from the scan: a wait that goes on */
	RECORD_AWAKE,   /* from the scan: a thread that runs or wants to */
	RECORD_OPENING, /* from the first scan: a thread, and since when it sleeps if it does */
	RECORD_EXITED,  /* has only the thread's id, its sums and the time */
};

enum {
	WAIT_WANTED = 1 << 0,       /* the thread is among the targets */
	WAIT_EARLY = 1 << 1,        /* it began before the hooks, so `since` is an estimate */
	WAIT_BRIEF = 1 << 2,        /* it stands for the brief waits since the last such record */
	WAIT_BY_INTERRUPT = 1 << 3, /* the wake-up came from an interrupt */
	WAIT_UNANSWERED = 1 << 4,   /* an event loop woke, but not for the file that is described */
	WAIT_FOR_REPLY = 1 << 5,    /* the socket is a client's, and has a request outstanding */
	WAIT_SERVING = 1 << 6,      /* the thread has read a request that has no answer yet */
	WAIT_IOWAIT = 1 << 7,
	WAIT_MEMSTALL = 1 << 8,
	WAIT_IO_THROTTLED = 1 << 9, /* its cgroup's I/O limit was holding requests back */
	WAIT_SOCKET_TIMEOUT = 1 << 10,
	WAIT_ON_INODE_LOCK = 1 << 11,
	WAIT_ON_MMAP_LOCK = 1 << 12,
	WAIT_ON_MUTEX = 1 << 13,
	WAIT_ON_RWSEM = 1 << 14,
	WAIT_FOR_NO_FILE = 1 << 15, /* a poll or select without descriptors */
	WAIT_WORKER = 1 << 16,      /* a thread of io_uring or vhost, which makes no calls */
	WAIT_READY = 1 << 17,       /* the socket has data or a connection to take */
	WAIT_OUTSTANDING = 1 << 18, /* the file has a request, a connect or output pending */
	WAIT_SERVES_LOOP = 1 << 19, /* with WAIT_SERVING: the request came through an event loop */
	WAIT_ALONE = 1 << 20, /* with WAIT_BRIEF: it is in no sum, and stands only for itself */
};

enum sleep_state {
	SLEEP_INTERRUPTIBLE,
	SLEEP_UNINTERRUPTIBLE,
	SLEEP_STOPPED,
	SLEEP_TRACED,
	SLEEP_FROZEN,
};

enum direction {
	DIRECTION_NONE,
	DIRECTION_READING,
	DIRECTION_WRITING,
	DIRECTION_ACCEPTING,
	DIRECTION_CONNECTING,
};

/* Which end of a connection a socket is. */
enum side {
	SIDE_UNKNOWN,
	SIDE_CLIENT,
	SIDE_SERVER,
};

struct thread_facts {
	struct who who;
	char process_comm[COMM_SIZE];
	__u64 cpu_ns;
	__u64 runq_ns;
	__u64 throttled_ns; /* of its cgroups, on all CPUs; only from a scan */
	__u32 global_pid;   /* these are numbered as in the first pid namespace */
	__u32 global_tid;
	__u32 global_parent; /* only from a scan, like the next */
	__u32 inner_tid;     /* the number by which the thread knows itself */
	__u32 process_threads;
	__u32 is_kernel_thread;
};

struct mount_text {
	__u32 device;
	__u32 length; /* of the mount point, which is cut if it does not fit */
	struct fstype_name fstype;
	char point[MOUNT_PREFIX_BYTES];
};

/* Followed by the frames, a struct mount_text if has_mount, and file_size bytes of file_record. */
struct wait_record {
	__u16 size; /* with all that follows */
	__u16 file_size;
	__u8 type;
	__u8 frame_count;
	__u8 has_mount;
	__u8 state; /* enum sleep_state */
	__u32 flags;
	__u16 file_type; /* S_IFMT of the file, or of what a lookup has reached */
	__u8 direction;
	__u8 side;
	__u64 since;
	__u64 until;
	__u64 brief_ns; /* these two only grow, so a lost record loses no brief wait */
	__u64 brief_count;
	struct syscall_id call; /* the number is negative outside one */
	__u64 arguments[CALL_ARGUMENTS];
	__u64 site;     /* equal for threads that sleep at the same place in their program */
	__u64 stack;    /* an id of bpf/track/call_stack.h, with --stacks */
	__u64 asked_at; /* when a TCP client last sent */
	/* What the files at the other end are known by, the most exact first; see holders.h. */
	__u64 peer_keys[PEER_KEYS];
	__u32 holder_pid;   /* of a file lock, numbered globally */
	__u32 holder_tid;   /* of a kernel lock, likewise */
	__u32 block_device; /* if the file is one */
	__u32 pad;
	struct thread_facts waiter;
	struct thread_facts waker; /* who.known is 0 if no task was the cause */
};

/* A process that has a file open, and the key by which a waiter's peer_keys would know it. */
struct owner_record {
	__u64 key;
	__u32 global_pid;
	__u32 owes_reply; /* it is a server's TCP socket, whose last data came in */
};

/* User space raises both if waits end so often that describing them would be costly. */
struct sampling {
	__u64 brief_ns;  /* a shorter wait is only added up */
	__u64 sample_ns; /* until a thread has this much of them; the last is then described */
};
