/*
 * What a socket or pipe says about the thread that waits for it: which end it is, and whether an
 * answer is outstanding. This needs no hook on sends and receives, because TCP keeps the times of
 * the last data in each direction.
 */
#pragma once

#include "bpf/kernel/wait.h"
#include "bpf/waits/scratch.h"

/* A connection that has carried more segments one way, and none back, is a stream. */
#define LONGEST_REQUEST_SEGMENTS 16

enum {
	RANK_OTHER = 1,
	RANK_PIPE,
	RANK_SOCKET,
	RANK_SIGNALS,
	RANK_SERVER,
	RANK_LISTENER,
};

/* Whether the last data on the connection went out. */
static __always_inline bool tcp_sent_last(struct tcp_sock *tcp)
{
	__s32 lead = BPF_CORE_READ(tcp, lsndtime) -
		     BPF_CORE_READ((struct inet_connection_sock *)tcp, icsk_ack.lrcvtime);

	if (lead)
		return lead > 0;
	/*
	 * Both fell into one tick. Data that arrived last has either no acknowledgement yet, or one
	 * that went out alone, after the last data that was sent.
	 */
	return BPF_CORE_READ(tcp, rcv_wup) == BPF_CORE_READ(tcp, rcv_nxt) &&
	       (BPF_CORE_READ(tcp, packets_out) || BPF_CORE_READ(tcp, tcp_wstamp_ns) / 1000 <=
							   BPF_CORE_READ(tcp, first_tx_mstamp) + 1);
}

/* For a server's TCP socket. */
__noinline int tcp_owes_reply(__u64 sock)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sock;
	__u32 received = BPF_CORE_READ(tcp, data_segs_in);

	if (BPF_CORE_READ((struct sock_common *)sock, skc_state) != TCP_ESTABLISHED || !received)
		return false;
	if (!BPF_CORE_READ(tcp, data_segs_out))
		return received <= LONGEST_REQUEST_SEGMENTS;
	return !tcp_sent_last(tcp);
}

static __always_inline __u64 ports_of(__u64 sock)
{
	struct sock_common *common = (struct sock_common *)sock;

	return (__u64)BPF_CORE_READ(common, skc_dport) << 16 | BPF_CORE_READ(common, skc_num);
}

static __always_inline void examine_tcp_client(struct file_status *status, struct tcp_sock *tcp)
{
	__u32 sent = BPF_CORE_READ(tcp, data_segs_out), received = BPF_CORE_READ(tcp, data_segs_in);

	if (!sent)
		return;
	status->asked_at = BPF_CORE_READ(tcp, first_tx_mstamp) * 1000;
	status->is_awaited = !status->is_ready &&
			     (received ? tcp_sent_last(tcp) : sent <= LONGEST_REQUEST_SEGMENTS);
}

static __always_inline void examine_tcp(struct file_status *status, struct sock *sock, __u32 state)
{
	struct tcp_sock *tcp = (void *)sock;

	/* An accepted socket is a copy of its listener, and keeps that one's backlog. */
	status->side = BPF_CORE_READ(sock, sk_max_ack_backlog) ? SIDE_SERVER : SIDE_CLIENT;
	if (state == TCP_SYN_SENT) {
		status->direction = DIRECTION_CONNECTING;
		status->is_awaited = true;
	} else if (state != TCP_ESTABLISHED) {
		status->is_ready = true;
	} else if (status->side == SIDE_SERVER) {
		status->is_serving = !status->is_ready && tcp_owes_reply((__u64)sock);
	} else {
		examine_tcp_client(status, tcp);
	}
}

static __always_inline enum side unix_side(struct unix_sock *sock)
{
	if (!bpf_core_type_exists(struct unix_sock))
		return SIDE_UNKNOWN;

	struct unix_sock *peer = (void *)BPF_CORE_READ(sock, peer);

	return BPF_CORE_READ(sock, addr)   ? SIDE_SERVER
	       : BPF_CORE_READ(peer, addr) ? SIDE_CLIENT
					   : SIDE_UNKNOWN;
}

/*
 * A Unix socket keeps no times. But a request is outstanding if it lies unread, or if the server
 * has accepted the connection and nobody there sleeps on it or has it in an event loop.
 */
static __always_inline void examine_unix_client(struct file_status *status, struct sock *sock)
{
	if (!bpf_core_type_exists(struct unix_sock) || BPF_CORE_READ(sock, sk_type) == SOCK_DGRAM ||
	    BPF_CORE_READ(sock, sk_shutdown) || status->direction != DIRECTION_READING)
		return;

	struct socket *peer = BPF_CORE_READ((struct unix_sock *)sock, peer, sk_socket);
	struct list_head *sleepers = &peer->wq.wait.head;

	status->peer_is_busy = peer && BPF_CORE_READ(sleepers, next) == sleepers;
	status->is_awaited =
		!status->is_ready &&
		(status->peer_is_busy || BPF_CORE_READ(sock, sk_wmem_alloc.refs.counter) > 1);
}

static __always_inline void examine_socket(struct file_status *status, struct file *file,
					   __u32 events)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = (void *)sock;
	__u32 family = BPF_CORE_READ(common, skc_family), state = BPF_CORE_READ(common, skc_state);
	__u32 protocol = BPF_CORE_READ(sock, sk_protocol);

	status->is_ready = events & POLLIN && BPF_CORE_READ(sock, sk_receive_queue.qlen);
	status->remote_port = BPF_CORE_READ(common, skc_dport);
	if (state == TCP_LISTEN) {
		status->side = SIDE_SERVER;
		status->direction = DIRECTION_ACCEPTING;
		status->is_ready |= BPF_CORE_READ(sock, sk_ack_backlog) != 0;
		status->rank = RANK_LISTENER;
		return;
	}
	if (family == AF_UNIX)
		status->side = unix_side((void *)sock);
	else if (family != AF_INET && family != AF_INET6)
		status->side = SIDE_UNKNOWN;
	else if (protocol == IPPROTO_TCP)
		examine_tcp(status, sock, state);
	else if (protocol == IPPROTO_UDP)
		status->side = status->remote_port ? SIDE_CLIENT : SIDE_SERVER;
	if (family == AF_UNIX && status->side == SIDE_CLIENT)
		examine_unix_client(status, sock);
	status->rank = status->side == SIDE_SERVER ? RANK_SERVER : RANK_SOCKET;
	if (status->direction != DIRECTION_CONNECTING && !status->is_ready && events & POLLOUT &&
	    BPF_CORE_READ(socket, flags) & 1 << SOCK_NOSPACE &&
	    (family == AF_UNIX ? !(events & POLLIN) : BPF_CORE_READ(sock, sk_wmem_queued) > 0)) {
		status->direction = DIRECTION_WRITING;
		status->is_awaited = true;
	}
}

static __always_inline void examine_pipe(struct file_status *status, struct file *file)
{
	struct pipe_inode_info *pipe = BPF_CORE_READ(file, private_data);
	__u32 used = BPF_CORE_READ(pipe, head) - BPF_CORE_READ(pipe, tail);

	status->rank = RANK_PIPE;
	if (!(BPF_CORE_READ(file, f_mode) & FMODE_READ))
		status->direction = DIRECTION_WRITING;
	if (status->direction == DIRECTION_WRITING)
		status->is_awaited = used >= BPF_CORE_READ(pipe, max_usage);
	else
		status->is_ready = used;
}

/* The kernel names these files "[eventfd]" and "[signalfd]". */
static __always_inline void examine_anonymous(struct file_status *status, struct file *file)
{
	struct eventfd_ctx *counter = BPF_CORE_READ(file, private_data);
	char name[8] = "";

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ(file, f_path.dentry, d_name.name));
	if (name[0] == '[' && name[1] == 's' && name[2] == 'i')
		status->rank = RANK_SIGNALS;
	else if (name[0] == '[' && name[1] == 'e' && name[6] == 'f')
		status->is_ready = BPF_CORE_READ(counter, count);
}

/* Fills the scratch's status, for a thread that waits for these poll events on the file. */
__noinline int examine_file(__u32 user, __u64 file, __u32 events)
{
	struct scratch *scratch = scratch_of(user);

	if (!scratch)
		return 0;

	struct file_status *status = &scratch->status;
	__u32 type = file_type_of(file);

	*status = (struct file_status){
		.file = file,
		.rank = RANK_OTHER,
		.direction = events & POLLIN    ? DIRECTION_READING
			     : events & POLLOUT ? DIRECTION_WRITING
						: DIRECTION_NONE,
	};
	if (type == S_IFSOCK)
		examine_socket(status, (struct file *)file, events);
	else if (type == S_IFIFO)
		examine_pipe(status, (struct file *)file);
	else if (file_kind_of((struct file *)file) == FILE_ANONYMOUS)
		examine_anonymous(status, (struct file *)file);
	return 0;
}
