/* The kernel's sockets and packets, as far as rztool reads them. */
#pragma once

#include "bpf/kernel/fs.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_ICMP 1
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_FRAGMENT 44
#define IPPROTO_ICMPV6 58
#define IPPROTO_MPTCP 262

#define RCV_SHUTDOWN 1
#define SHUTDOWN_MASK 3
#define SOCK_DEAD 0    /* a bit of skc_flags: it has been closed */
#define SOCK_NOSPACE 2 /* a bit of socket.flags: a writer found no room */
#define SOCK_BINDPORT_LOCK 8
#define SOCKWQ_ASYNC_WAITDATA (1 << 1)
#define SK_DEFAULT_STAMP (-1000000000LL)
#define TCP_CHRONO_RWND_LIMITED 2

#define TCP_ESTABLISHED 1
#define TCP_SYN_SENT 2
#define TCP_SYN_RECV 3
#define TCP_FIN_WAIT1 4
#define TCP_TIME_WAIT 6
#define TCP_CLOSE 7
#define TCP_CLOSE_WAIT 8
#define TCP_LAST_ACK 9
#define TCP_LISTEN 10
#define TCP_NEW_SYN_RECV 12

#define TCP_FLAG_SYN 0x02
#define TCP_FLAG_ACK 0x10

struct local_ports {
	__u32 range; /* the highest port in the upper half */
} KERNEL_TYPE;

struct local_ports___before_6_8 {
	int range[2];
} KERNEL_TYPE;

struct netns_ipv4 {
	struct local_ports ip_local_ports;
	__u8 sysctl_tcp_tw_reuse; /* an int in older kernels */
} KERNEL_TYPE;

struct net {
	struct ns_common ns;
	struct netns_ipv4 ipv4;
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
	unsigned long skc_flags;
	struct {
		struct net *net;
	} KERNEL_TYPE skc_net;
	struct in6_addr skc_v6_daddr;
	struct in6_addr skc_v6_rcv_saddr;
} KERNEL_TYPE;

struct net_device {
	struct {
		struct net *net;
	} KERNEL_TYPE nd_net;
} KERNEL_TYPE;

struct sk_buff {
	struct sk_buff *next;
	struct net_device *dev;
	struct sock *sk;
	__s64 tstamp;
	char cb[48];
	unsigned int len;
	int skb_iif;
	__u16 protocol;
	__u16 network_header;
	unsigned char *head;
	unsigned char *data;
	unsigned int truesize;
} KERNEL_TYPE;

struct sk_buff_head {
	struct sk_buff *next;
	struct sk_buff *prev;
	__u32 qlen;
} KERNEL_TYPE;

struct numa_drop_counters {
	atomic_t drops0;
	atomic_t drops1;
} KERNEL_TYPE;

struct sock {
	struct sock_common __sk_common;
	struct {
		int owned;
	} KERNEL_TYPE sk_lock;
	atomic_t sk_drops;
	struct numa_drop_counters *sk_drop_counters; /* since 6.18 */
	struct sk_buff_head sk_receive_queue;
	struct {
		atomic_t rmem_alloc;
	} KERNEL_TYPE sk_backlog;
	struct {
		atomic_t refs;
	} KERNEL_TYPE sk_wmem_alloc;
	int sk_sndbuf;
	int sk_wmem_queued;
	long sk_rcvtimeo;
	long sk_sndtimeo;
	__u8 sk_userlocks; /* a bit field in older kernels */
	__u8 sk_shutdown;
	__u16 sk_type;
	__u16 sk_protocol;
	int sk_err;
	__u32 sk_ack_backlog;
	__u32 sk_max_ack_backlog;
	__s64 sk_stamp;
	struct socket *sk_socket;
	void *sk_user_data;
} KERNEL_TYPE;

struct request_sock {
	struct sock_common __req_common;
	__u8 num_retrans;
	__u8 num_timeout : 7;
	struct sock *sk;
} KERNEL_TYPE;

struct tcp_request_sock {
	__u64 snt_synack;
} KERNEL_TYPE;

struct request_sock_queue {
	struct request_sock *rskq_accept_head;
} KERNEL_TYPE;

struct inet_connection_sock {
	struct request_sock_queue icsk_accept_queue;
	__u32 icsk_rto;
	struct {
		__u32 lrcvtime;
		__u16 rcv_mss;
	} KERNEL_TYPE icsk_ack;
} KERNEL_TYPE;

struct tcp_rack {
	__u32 rtt_us;
} KERNEL_TYPE;

struct tcp_sock {
	struct inet_connection_sock inet_conn;
	struct list_head tsorted_sent_queue;
	__u64 bytes_sent;
	__u64 bytes_retrans;
	__u64 bytes_received;
	__u32 segs_out;
	__u32 data_segs_in;
	__u32 data_segs_out;
	__u32 rcv_nxt;
	__u32 rcv_wup;
	__u32 rcv_wnd;
	__u32 copied_seq;
	__u32 snd_una;
	__u32 snd_nxt;
	__u32 snd_wl1;
	__u32 write_seq;
	__u32 rcv_tstamp;
	__u32 lsndtime;
	__u32 retrans_stamp;
	__u32 srtt_us;
	__u32 lost_out;
	__u16 advmss;
	struct tcp_rack rack;
	__u32 chrono_start;
	__u32 chrono_stat[3];
	__u8 chrono_type; /* a bit field in older kernels */
	__u32 packets_out;
	__u64 first_tx_mstamp;
	__u64 tcp_wstamp_ns;
} KERNEL_TYPE;

struct mptcp_sock {
	struct sock *first;
} KERNEL_TYPE;

struct tcp_skb_cb {
	__u32 seq;
	__u32 end_seq;
	__u16 tcp_gso_segs;
	__u8 tcp_flags; /* two bytes in newer kernels, with the classic flags in the first */
} KERNEL_TYPE;

struct udp_sock {
	struct sk_buff_head reader_queue;
} KERNEL_TYPE;

struct sockaddr_un {
	char sun_path[108];
} KERNEL_TYPE;

struct unix_address {
	struct {
		atomic_t refs;
	} KERNEL_TYPE refcnt;
	int len;
	struct sockaddr_un name[1];
} KERNEL_TYPE;

struct unix_sock {
	struct unix_address *addr;
	struct sock *peer;
} KERNEL_TYPE;

struct unix_skb_parms {
	__u32 consumed;
} KERNEL_TYPE;

struct wait_queue_entry {
	void *private;
	struct list_head entry;
} KERNEL_TYPE;

struct wait_queue_head {
	struct list_head head;
} KERNEL_TYPE;

struct socket_wq {
	struct wait_queue_head wait;
	unsigned long flags;
} KERNEL_TYPE;

struct socket {
	struct file *file;
	struct sock *sk;
	unsigned long flags;
	struct socket_wq wq;
} KERNEL_TYPE;

struct socket_alloc {
	struct inode vfs_inode;
} KERNEL_TYPE;

struct bpf_iter__task_file {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
	__u32 fd;
	struct file *file;
} KERNEL_TYPE;

static __always_inline bool is_tcp(__u32 family, __u32 type, __u32 protocol)
{
	return protocol == IPPROTO_TCP && type == SOCK_STREAM &&
	       (family == AF_INET || family == AF_INET6);
}

static __always_inline bool is_udp(__u32 family, __u32 type, __u32 protocol)
{
	return protocol == IPPROTO_UDP && type == SOCK_DGRAM &&
	       (family == AF_INET || family == AF_INET6);
}

/* NULL for a file of another kind. */
static __always_inline struct sock *sock_of_file(struct file *file)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);

	if (!socket || BPF_CORE_READ(socket, file) != file)
		return NULL;

	struct sock *sk = BPF_CORE_READ(socket, sk);

	return BPF_CORE_READ(sk, sk_socket) == socket ? sk : NULL;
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
