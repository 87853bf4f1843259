/* What the hooks remember of one socket. */
#pragma once

#include "bpf/track/owner.h"

enum socket_kind {
	KIND_TCP,
	KIND_TCP_LISTENER,
	KIND_UDP,
	KIND_UDP_EXCHANGE, /* what one UDP socket says to one peer */
	KIND_UNIX,
	KIND_UNIX_LISTENER,
	KIND_UNIX_DATAGRAM,
	KIND_IDLE_GROUP, /* see idle.h */
};

/* How far a TCP connection has come in each direction. */
struct tcp_progress {
	__u32 sent; /* bytes, without retransmits */
	__u32 segments_out;
	__u32 received; /* the next sequence number */
	__u32 segments_in;
};

struct process {
	struct owner owner;
	__u64 cgroup; /* its address, with --by cgroup */
};

struct tracked {
	__u64 asked_at;      /* the last byte of the request that waits, or 0 */
	__u64 charged_until; /* earlier reports have the wait up to here */
	struct tcp_progress progress;
	__u64 rows[2]; /* by the parity of the epoch, since a sweep may write to the ended one */
	__u32 row_epochs[2];
	__u8 kind;
	__u8 is_server;
	__u8 has_had_reply;
	__u8 is_counted; /* the waiting request is in an earlier report's `requests` */
	__u8 is_calm;    /* the last sweep found nothing waiting, and no hook has run since */
	__u8 was_used;   /* since the last report */
	__u8 is_new;     /* how many connects it stands for that no row has yet */
	__u8 is_missing; /* the last sweep found it closed */
	__u64 group;     /* the key of the idle group that counts it, or 0 */
	struct process process;
	struct row_key key;

	__u64 sk;
	__u64 peer;    /* of a Unix socket; for UDP, the key of its latest exchange */
	__u64 inode;   /* tells a UDP or Unix socket from a later one at the same address */
	__u64 seen_at; /* when the request was last known to wait */
	__u64 used_at; /* when a hook last met a UDP exchange or a Unix connection */
	__u64 connecting_since;
	__u64 unread_mark; /* identifies what was oldest in the queue at `unread_since` */
	__u64 unread_since;
	__u64 fingerprint; /* the first bytes of a UDP request */
	__u64 last_packet; /* that a UDP socket sent, and the first device that took it */
	__u64 last_device;

	/* These tell that the hook of one message has overtaken that of the one before. */
	__u64 earlier_asked_at; /* what the client's latest message replaced in `asked_at` */
	__u64 has_spare_reply;  /* a Unix server's latest message met no request */
	__u32 sends;            /* of a UDP socket */

	__u32 unread_length;
	__u32 unread_arrivals;
	__u32 arrivals;
	__u32 pending;  /* UDP requests that wait, or the members of an idle group */
	__u32 messages; /* from the client, while there has been no reply */
	__u32 datagrams;
	__u32 counted_datagrams;
	__u32 drops;
	__u32 counted_drops;
	__u32 counted_blocked_jiffies;
	__u32 held_in_search; /* the last search in which the owner had a descriptor for it */
	__u32 reported_in;    /* the last epoch whose `connections` has it */
};
