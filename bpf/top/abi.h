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
};

struct top_thread {
	__u64 address;
	__u64 process; /* the id */
	__u64 rss_pages;
	char process_comm[COMM_SIZE];
	__u8 moment;
	__u8 state;
	__u8 is_wanted;
	__u8 is_kernel;
	__u32 has;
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
