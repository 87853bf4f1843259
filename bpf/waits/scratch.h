/* The state of each thread, and the room in which one wait is described. */
#pragma once

#include "bpf/track/call_file.h"
#include "bpf/waits/abi.h"

struct task_state {
	__u64 since; /* 0 while it is awake */
	__u64 woken_at;
	__u64 brief_ns;
	__u64 brief_count;
	__u64 next_sample_ns; /* the value of brief_ns at which one is described again */
	__u64 lock;           /* the kernel lock that it contends for, if any */
	__u32 lock_flags;
	__u32 is_io_throttled;
	__u64 client;       /* the server's socket on which a request last woke it */
	__u32 client_ports; /* these tell that socket from a later one at the same address */
	__u32 client_flags; /* the WAIT_* that a wait gets while that client has no answer */
	/* The items of its epoll set that a search last found, and the one to go on from. */
	__u64 awaited_item;
	__u64 serving_item;
	__u64 next_item;
	__u64 searched_at;
	__u64 stack;     /* of its sleep, with --stacks */
	bool may_resume; /* its last wait was long, and may have ended by a timeout */
};

#include "bpf/core/task_state.h"

/* What a file's state says about a thread that waits for it. */
struct file_status {
	__u64 file;
	__u64 item; /* of epoll */
	__u64 asked_at;
	__u16 remote_port;
	__u8 direction;
	__u8 side;
	__u8 is_ready;
	__u8 is_awaited;   /* a reply, a connection or room for output is outstanding */
	__u8 is_serving;   /* a request has arrived and has no answer */
	__u8 peer_is_busy; /* the server at the other end of a Unix socket is not reading it */
	__u8 rank;         /* how well it stands for an event loop that has nothing outstanding */
};

/* The files of an event loop that matter. A `file` of 0 means that there is none. */
struct loop_search {
	struct file_status ready;
	struct file_status awaited;
	struct file_status typical;
	__u64 serving_item;
	__u64 has_server_side;
};

#define TAIL_BYTES 8192

struct scratch {
	__u64 task;
	struct file_status status; /* of the file that was last examined, or that was chosen */
	struct loop_search loop;
	struct mount_text mount;
	struct wait_record record;
	/* Twice the size, so that the verifier sees that any piece fits at any offset. */
	__u64 tail[2 * TAIL_BYTES / sizeof(__u64)];
};

PERCPU_ARRAY(scratches, struct scratch, PATH_USERS);

static __always_inline struct scratch *scratch_of(__u32 user)
{
	return array_at(&scratches, user);
}

/* Functions, because BPF_CORE_READ() would take the fields of the scratch for the kernel's. */
static __always_inline struct task_struct *waiter_of(const struct scratch *scratch)
{
	return (struct task_struct *)scratch->task;
}

static __always_inline struct file *chosen_file(const struct scratch *scratch)
{
	return (struct file *)scratch->status.file;
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u32 file_type_of(__u64 file)
{
	return BPF_CORE_READ((struct file *)file, f_inode, i_mode) & S_IFMT;
}

/* As task_file(), for a task that is known only by its address. */
__noinline __u64 descriptor_file(__u64 task, __u32 fd)
{
	struct fdtable *table = BPF_CORE_READ((struct task_struct *)task, files, fdt);

	if (fd >= BPF_CORE_READ(table, max_fds))
		return 0;
	return read_word((__u64)BPF_CORE_READ(table, fd) + (__u64)fd * sizeof(__u64));
}
