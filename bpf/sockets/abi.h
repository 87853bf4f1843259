/* What the hooks of `sockets` and its user space exchange. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/flow.h"

enum {
	BY_ENDPOINT = BY_OWN << 0,
	BY_CLIENT = BY_OWN << 1, /* the client's address and port */
	BY_NETNS = BY_OWN << 2,
	BY_WORKER = BY_OWN << 3, /* a server's rows go to the processes that use its connections */
};

enum proto {
	PROTO_TCP,
	PROTO_UDP,
	PROTO_UNIX,
	PROTO_ICMP, /* these two only in `drops` */
	PROTO_OTHER,
};

/*
 * The hooks key a server's connections by their own local address, and user space joins them to
 * their listener. A Unix endpoint's address is the hash of its name and then the address of the
 * kernel's copy of that name, which a listener shares with its connections.
 */
struct row_key {
	struct flow flow;
	__u8 proto;
	__u8 is_server;
	__u8 is_listener; /* or a datagram socket that is bound to the service's address */
	__u8 is_outside;  /* of the target */
	__u32 pad;
};

enum {
	SERIES_REPLY,
	SERIES_CONNECT,
	SERIES_RTT,
	SERIES_ERRORS, /* a tally by errno */
};

#define ERRNO_ABANDONED 0

/*
 * To spare each reply two more additions, the first two hold only their difference from the count
 * and the sum of SERIES_REPLY. That may be negative, and wraps.
 */
enum counter {
	COUNTER_REQUESTS,
	COUNTER_WAITING_NS,
	COUNTER_SAMPLED_REPLY_NS, /* what the sum of SERIES_REPLY lacks for unwatched replies */
	COUNTER_CONNECTIONS,
	COUNTER_ABANDONED,
	COUNTER_OVERFLOWS,
	COUNTER_SEND_BLOCKED_NS,
	COUNTER_RECEIVE_FULL_NS,
	COUNTER_DATAGRAMS,
	COUNTER_DROPS,
	COUNTER_CONNECTS,
	COUNTER_CONNECT_WAITING_NS,
	COUNTER_SAMPLED_CONNECT_NS,
};

/* What one socket has waiting at the end of a report. The sweep writes none that is all zeros. */
struct socket_levels {
	__u64 row;
	struct task_info owner;
	__u64 unanswered_ns;
	__u64 unread_ns;
	__u64 unread_bytes;
	__u64 accept_ns;
	__u64 connecting_ns;
	__u32 accept_queue;
	__u32 accept_limit;
	__u32 unanswered;
	__u8 is_listening;
	__u8 is_never_answered;
	__u8 is_one_way;
	__u8 is_connecting;
};

#define SWEEP_BATCH 64

/* One run of the sweep: the keys that it is given, and what it finds waiting in those sockets. */
struct sweep_batch {
	__u32 key_count;
	__u32 level_count;
	__u64 keys[SWEEP_BATCH];
	struct socket_levels levels[SWEEP_BATCH];
};

/* In `flow`, the local end is the packet's source. */
struct drop_key {
	struct flow flow;
	__u32 reason;
	__u32 proto;
};

struct drop_count {
	__u32 epoch;
	__u32 pad;
	struct drop_key key;
	__u64 count;
};

#define UNIX_NAME_SIZE 108

/* Zeros follow the name. An abstract one also begins with a zero. */
struct unix_name {
	char text[UNIX_NAME_SIZE + 4];
};

/* The sets of hooks that --light pauses, each by its own cost. */
enum hook_set {
	HOOKS_OF_PACKETS,
	HOOKS_OF_CONNECTIONS, /* and of drops; they pause only together with those of packets */
	HOOKS_OF_CALLS,
	HOOK_SETS,
};

/* User space writes this, and the hooks only read it. Times are by the hooks' clock. */
struct control {
	/* How many events each one that is seen stands for: 1 unless sampled, and 0 in a pause. */
	__u32 weights[HOOK_SETS];
	__u64 window_start;
	__u64 resumed_at;    /* when the hooks of packets last came back from a pause */
	__u64 paused_at;     /* when their present pause began, or 0 */
	__u64 long_reply_ns; /* a reply this slow spans a sweep, and so is never missed */

	__u64 sweep_time;
	__u64 previous_sweep_time;
	__u32 search; /* counts up */
	__u32 sweep_epoch;
	__u32 sweep_ends_report;
};
