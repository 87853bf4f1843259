/* The kernel's TCP sockets, as far as rztool reads them. */
#pragma once

#include "bpf/kernel/fs.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_NOSPACE 2 /* a bit of socket.flags: a writer found no room */
#define SOCK_STREAM 1
#define IPPROTO_UDP 17
#define IPPROTO_TCP 6

#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_FIN_WAIT1 4
#define TCP_CLOSE 7
#define TCP_LAST_ACK 9
#define TCP_LISTEN 10

#define TCP_FLAG_SYN 0x02
#define TCP_FLAG_ACK 0x10

struct net {
	struct ns_common ns;
} KERNEL_TYPE;

struct in6_addr {
	union {
		__u32 u6_addr32[4];
	} KERNEL_TYPE in6_u;
} KERNEL_TYPE;

struct sock_common {
	__u32 skc_daddr;
	__u32 skc_rcv_saddr;
	__u16 skc_dport;
	__u16 skc_num;
	unsigned short skc_family;
	unsigned char skc_state;
	struct {
		struct net *net;
	} KERNEL_TYPE skc_net;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
} KERNEL_TYPE;

struct sk_buff_head {
	__u32 qlen;
} KERNEL_TYPE;

struct sock {
	struct sock_common __sk_common;
	__u16 sk_type;
	__u16 sk_protocol;
	struct socket *sk_socket;
	void *sk_user_data;
	__u32 sk_ack_backlog;
	__u32 sk_max_ack_backlog;
	int sk_wmem_queued;
	long sk_rcvtimeo;
	long sk_sndtimeo;
	struct sk_buff_head sk_receive_queue;
} KERNEL_TYPE;

struct request_sock {
	struct sock_common __req_common;
} KERNEL_TYPE;

struct inet_connection_sock {
	struct {
		__u32 lrcvtime;
	} KERNEL_TYPE icsk_ack;
} KERNEL_TYPE;

struct tcp_sock {
	struct list_head tsorted_sent_queue;
	__u32 rcv_nxt;
	__u32 rcv_wup;
	__u32 copied_seq;
	__u32 lsndtime;
	__u32 packets_out;
	__u32 data_segs_in;
	__u32 data_segs_out;
	__u64 first_tx_mstamp;
	__u64 tcp_wstamp_ns;
} KERNEL_TYPE;

struct sockaddr_un {
	char sun_path[108];
} KERNEL_TYPE;

struct unix_address {
	int len;
	struct sockaddr_un name[1];
} KERNEL_TYPE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} KERNEL_TYPE;

struct socket {
	struct file *file;
	struct sock *sk;
	unsigned long flags;
} KERNEL_TYPE;

struct sk_buff {
	char cb[48];
} KERNEL_TYPE;

struct tcp_skb_cb {
	__u16 tcp_gso_segs;
	__u8 tcp_flags; /* two bytes in newer kernels, with the classic flags in the first */
} KERNEL_TYPE;

struct bpf_iter__task_file {
	struct task_struct *task;
	struct file *file;
} KERNEL_TYPE;

static __always_inline bool is_tcp(__u32 family, __u32 type, __u32 protocol)
{
	return protocol == IPPROTO_TCP && type == SOCK_STREAM &&
	       (family == AF_INET || family == AF_INET6);
}

/* The barrier stops libbpf from checking the field's width. */
static __always_inline const void *skb_control(const struct sk_buff *skb, __u64 offset)
{
	barrier_var(offset);
	return (const char *)skb + bpf_core_field_offset(struct sk_buff, cb) + offset;
}

static __always_inline __u32 skb_segments(const struct sk_buff *skb)
{
	return *(const __u16 *)skb_control(skb,
					   bpf_core_field_offset(struct tcp_skb_cb, tcp_gso_segs));
}

static __always_inline __u32 skb_tcp_flags(const struct sk_buff *skb)
{
	return *(const __u8 *)skb_control(skb, bpf_core_field_offset(struct tcp_skb_cb, tcp_flags));
}
