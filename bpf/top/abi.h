/* What bpf/top/top.bpf.c says about one thread. It follows a `struct event_head`. */
#pragma once

#include "bpf/abi/abi.h"

/* The head's values: counts since the thread began. */
enum top_value {
	TOP_CPU_NS,
	TOP_RUNQ_NS,
	TOP_READ_BYTES,
	TOP_WRITE_BYTES,
};

enum top_moment {
	TOP_AT_SCAN,
	TOP_AT_EXIT,
	TOP_AT_LAST_SWITCH, /* only the values, the address and the thread's id are set */
};

/* A row of several threads takes the highest. */
enum top_state {
	TOP_EXITED,
	TOP_ZOMBIE,
	TOP_SLEEPING,
	TOP_STOPPED,
	TOP_RUNNABLE,
	TOP_RUNNING,
	TOP_DISK,
	TOP_STATES,
};

/* What a kernel can be built without. */
enum {
	TOP_HAS_RUNQ = 1 << 0,
	TOP_HAS_IO = 1 << 1,
	TOP_HAS_RSS = 1 << 2,
	TOP_HAS_QUEUE_CLOCK = 1 << 3,
	TOP_HAS_OUTPUT = 1 << 4,
};

enum top_controller {
	TOP_CPU,
	TOP_IO,
	TOP_MEMORY,
	TOP_PIDS,
	TOP_CONTROLLERS,
};

/* What a scan says of a process, with its main thread or, once that has exited, with each other. */
struct top_process {
	__u64 age_ns;
	__u32 parent_pid;
	/* The rest is set only when the limits are read. */
	__u32 uid;
	__u32 files;
	__u32 files_limit; /* ~0 for none, here and in the next */
	__u32 tasks_limit;
	__u32 mount_ns;
	__u32 net_ns;
	__u16 first_port; /* this and the next two are settings of that network namespace */
	__u16 last_port;
	__u8 tcp_tw_reuse;
};

/* What a thread's exit says. All but the first are set only if its process ends with it. */
struct top_exit {
	__u64 output_bytes;
	__u64 lifetime_ns;
	__u64 peak_rss_pages;
	__u64 cgroup;
	__u64 oom_cgroup; /* 0 if the machine ran out */
	__u64 oom_limit_pages;
	char parent_comm[COMM_SIZE];
	__u32 parent_pid;
	__u16 wait_status;
	__u8 is_oom;
	__u8 parent_is_wanted;
};

struct top_thread {
	__u64 address;
	__u16 has;
	__u8 has_memory;       /* at a scan: it is no kernel thread, and is not exiting */
	__u8 tells_of_process; /* whether `living` or `exit` is filled in */
	__u8 moment;
	__u8 state;
	__u8 is_wanted;
	__u8 is_kernel;
	/* A record of the last switch ends here. */
	__u64 process; /* the id */
	char process_comm[COMM_SIZE];
	__u32 cgroups[TOP_CONTROLLERS]; /* the low half of each id */
	union {
		struct {
			__u64 rss_pages;
			__u64 anon_pages;
			struct top_process living;
		};
		struct top_exit exit;
	};
};

enum open_kind {
	OPEN_WRITTEN,
	OPEN_DELETED,
	OPEN_BOUND, /* a TCP socket without a peer */
	OPEN_CONNECTED,
};

/* The source, the destination and its port. IPv4 addresses are mapped into IPv6. */
struct port_use {
	__u32 source[4];
	__u32 destination[4];
	__u32 destination_port;
};

/* A descriptor that takes space on a filesystem, or a port of the local range. */
struct open_file {
	__u64 process;
	__u32 kind;
	__u32 fd;
	union {
		struct {
			__u64 inode; /* its address */
			__u64 size;
			__u32 device; /* as the kernel encodes it */
		};
		struct {
			__u32 net_ns;
			__u32 port;
			struct port_use use;
		};
	};
};

/* A walk cannot be resumed, so all that it finds must fit. */
#define MOST_WALKED 4096

struct walk {
	__u64 count; /* more than MOST_WALKED if it gave up */
	struct walked_thread {
		struct event_head head;
		struct top_thread thread;
	} threads[MOST_WALKED];
};

/* Kernel functions. They are compiled as helpers with these numbers, and cmd/top links them. */
#define WALK_FIRST_CALL 0x10000

enum walk_call {
	WALK_RCU_LOCK,
	WALK_RCU_UNLOCK,
	WALK_BEGIN,
	WALK_NEXT,
	WALK_END,
	WALK_CALLS,
};
