/*
 * UDP. A socket's entry holds its queue and its drops. One socket may talk to many peers at once,
 * so requests are kept in an exchange for each peer. A server's exchange ends with its reply, and a
 * client's with the socket.
 */
#pragma once

#include "bpf/sockets/packet.h"
#include "bpf/sockets/requests.h"

/* A datagram that differs from the one before is still taken for a retry after this long. */
#define RETRY_AFTER_NS (500 * NS_PER_MS)
/* A server that has left so many datagrams without any reply gets no more exchanges. */
#define SILENT_SERVER_MESSAGES 64

enum udp_event {
	UDP_FOUND,
	UDP_SENT,
	UDP_RECEIVED,
};

/* The first recvmsg() that succeeds changes this stamp. */
static __always_inline bool udp_was_never_read(__u64 sk)
{
	return BPF_CORE_READ((struct sock *)sk, sk_stamp) == SK_DEFAULT_STAMP;
}

static __always_inline bool udp_is_connected(__u64 sk)
{
	return BPF_CORE_READ((struct sock_common *)sk, skc_state) == TCP_ESTABLISHED;
}

/* 0 for an empty queue. */
static __always_inline __u64 queue_end(struct sk_buff_head *queue, bool is_tail)
{
	__u64 skb = is_tail ? (__u64)BPF_CORE_READ(queue, prev) : (__u64)BPF_CORE_READ(queue, next);

	return skb == (__u64)queue ? 0 : skb;
}

/* A reader moves all of the socket's queue to a second one, and takes from that. */
static __always_inline __u64 udp_newest_datagram(__u64 sk)
{
	__u64 skb = queue_end(&((struct sock *)sk)->sk_receive_queue, true);

	return skb ? skb : queue_end(&((struct udp_sock *)sk)->reader_queue, true);
}

static __always_inline void udp_set_role(struct tracked *entry, bool is_server)
{
	entry->is_server = entry->key.is_listener = is_server;
	tracked_forget_rows(entry);
}

/*
 * Returns whether the socket has an entry. One that is bound to a port of its choice and not
 * connected starts as a server. Any other is a server if it receives before it sends.
 */
__noinline int udp_track(__u64 sk, __u32 epoch, __u32 event)
{
	struct tracked *entry = tracked_at(sk);
	__u64 inode = socket_inode(sk);

	if (entry && entry->inode == inode)
		return true;
	/* The reader has taken the datagram and closed the socket, ahead of the hook. */
	if (entry && event == UDP_RECEIVED && entry->kind == KIND_UDP && socket_is_closed(sk))
		return true;
	if (entry)
		tracked_retire(sk, epoch);
	/* Tunnels have sockets without a descriptor. */
	if (!inode || !BPF_CORE_READ((struct sock *)sk, sk_socket, file) ||
	    !BPF_CORE_READ((struct sock_common *)sk, skc_num))
		return false;
	entry = tracked_new(sk, sk, KIND_UDP, PROTO_UDP);
	if (!entry)
		return false;
	flow_read(&entry->key.flow, (struct sock_common *)sk, false);
	entry->inode = inode;

	bool is_bound =
		BPF_CORE_READ_BITFIELD_PROBED((struct sock *)sk, sk_userlocks) & SOCK_BINDPORT_LOCK;

	udp_set_role(entry, !udp_is_connected(sk) && (is_bound || event == UDP_RECEIVED));
	port_register(entry);
	return true;
}

static __always_inline __u64 exchange_key(const struct tracked *socket, const struct flow *flow)
{
	return mix(mix(mix(mix(socket->inode, socket->sk), flow->rport), flow->raddr[0]),
		   flow->raddr[1]) |
	       1;
}

static __always_inline struct tracked *exchange_new(struct tracked *socket, __u64 key,
						    const struct flow *flow)
{
	struct tracked *exchange = tracked_new(key, socket->sk, KIND_UDP_EXCHANGE, PROTO_UDP);

	if (!exchange)
		return NULL;
	exchange->key.flow = *flow;
	exchange->key.flow.netns = socket->key.flow.netns;
	exchange->key.flow.lport = socket->key.flow.lport;
	exchange->inode = socket->inode;
	exchange->is_server = socket->is_server;
	exchange->process = socket->process;
	exchange->has_had_reply = socket->has_had_reply;
	/* Until something shows that a reply is expected, it is taken for one-way traffic. */
	exchange->messages = is_dns(exchange) ? 0 : ONE_WAY_MESSAGES;
	return exchange;
}

__noinline int exchange_ask(__u64 key, __u32 epoch, __u64 fingerprint)
{
	struct tracked *exchange = tracked_at(key);
	__u64 now = bpf_ktime_get_ns();

	if (!exchange)
		return 0;
	if (request_is_stale(exchange))
		request_clear(exchange);
	if (exchange->asked_at &&
	    time_between(exchange->asked_at, now) >=
		    (fingerprint == exchange->fingerprint ? SHORTEST_ABANDONED_NS : RETRY_AFTER_NS))
		request_abandon(key, epoch, now);
	/* A resolver asks for two types of address at once, and needs both answers. */
	if (is_dns(exchange) && fingerprint != exchange->fingerprint)
		exchange->pending++;
	if (!exchange->pending)
		exchange->pending = 1;
	exchange->fingerprint = fingerprint;
	exchange->seen_at = exchange->used_at = now;
	exchange->earlier_asked_at = exchange->asked_at;
	request_begin(exchange, now);
	return 0;
}

/* Returns whether a request was waiting. */
__noinline int exchange_answer(__u64 key, __u32 epoch)
{
	struct tracked *exchange = tracked_at(key);

	if (!exchange || !exchange->asked_at)
		return false;
	if (request_is_stale(exchange))
		request_clear(exchange);

	__u64 asked_at = exchange->asked_at;
	__u32 pending = exchange->pending, is_counted = exchange->is_counted;

	request_answer_slowly(key, epoch, bpf_ktime_get_ns(), true);
	if (pending > 1) {
		exchange->asked_at = asked_at;
		exchange->pending = pending - 1;
		exchange->is_counted = is_counted;
	} else if (exchange->is_server) {
		bpf_map_delete_elem(&sockets, &key);
	}
	return true;
}

static __always_inline void flow_reverse(struct flow *flow)
{
	__u16 port = flow->lport;

	flow->lport = flow->rport;
	flow->rport = port;
#pragma unroll
	for (int i = 0; i < 2; i++) {
		__u64 half = flow->laddr[i];

		flow->laddr[i] = flow->raddr[i];
		flow->raddr[i] = half;
	}
}

/* Returns the key of the datagram's exchange, or 0. A request makes one if need be. */
__noinline __u64 exchange_find(__u64 sk, __u64 skb, __u32 event)
{
	struct tracked *socket = tracked_at(sk);
	struct packet packet;

	if (!socket)
		return 0;

	bool is_request = socket->is_server == (event == UDP_RECEIVED);
	bool is_read = skb && packet_read(&packet, skb) && packet.protocol == IPPROTO_UDP;

	if (is_read && !packet.transport)
		return 0;
	/* The reader has taken the datagram, and its memory already holds another. */
	if (is_read && event == UDP_RECEIVED && packet.flow.rport != socket->key.flow.lport &&
	    !udp_newest_datagram(sk))
		is_read = false;
	socket->fingerprint = 0;
	if (is_read && is_request)
		bpf_probe_read_kernel(&socket->fingerprint,
				      network_u16(packet.transport + 4) >= UDP_HEADER_SIZE + 8 ? 8
											       : 1,
				      packet.transport + UDP_HEADER_SIZE);
	/* The socket's own addresses are those before any NAT. */
	if (udp_is_connected(sk))
		flow_read(&packet.flow, (struct sock_common *)sk, false);
	else if (!is_read)
		return is_request ? 0 : socket->peer;
	else if (event == UDP_RECEIVED)
		flow_reverse(&packet.flow);

	__u64 key = exchange_key(socket, &packet.flow);

	if (!tracked_at(key)) {
		/* With NAT, a client's reply comes from another address than the request went to.
		 */
		if (!is_request)
			return socket->is_server ? 0 : socket->peer;
		if (!exchange_new(socket, key, &packet.flow))
			return 0;
	}
	if (!socket->is_server && socket->peer != key) {
		socket->key.flow.raddr[0] = packet.flow.raddr[0];
		socket->key.flow.raddr[1] = packet.flow.raddr[1];
		socket->key.flow.rport = packet.flow.rport;
		tracked_forget_rows(socket);
	}
	socket->peer = key;
	return key;
}

__noinline int udp_on_send(__u64 sk, __u32 epoch, __u64 skb, __u64 device)
{
	struct tracked *socket = udp_track(sk, epoch, UDP_SENT) ? tracked_at(sk) : NULL;

	if (!socket)
		return 0;
	/* A packet passes each device of a stack, such as a VLAN and the link under it. */
	if (socket->last_packet == skb && socket->last_device != device)
		return 0;
	__sync_fetch_and_add(&socket->sends, 1);
	socket->last_packet = skb;
	socket->last_device = device;
	if (!is_owned_by_current(socket) && !(socket->is_server && socket->process.owner.who.known))
		tracked_claim(sk);
	/* It was taken for a server by its port, but it speaks first. */
	if (socket->is_server && !socket->arrivals && udp_was_never_read(sk))
		udp_set_role(socket, false);

	__u64 key = exchange_find(sk, skb, UDP_SENT);
	struct tracked *exchange = tracked_at(key);

	socket->has_had_reply |= socket->is_server;
	if (!exchange)
		return 0;
	if (!is_owned_by_current(exchange))
		tracked_claim(key);
	return socket->is_server ? exchange_answer(key, epoch)
				 : exchange_ask(key, epoch, socket->fingerprint);
}

/*
 * A reader has taken the datagram before its hook was through, and may have sent the next one. A
 * request that now seems to wait at a server may have had its reply. A client's second request may
 * have been taken for the one that was answered.
 */
__noinline int exchange_doubt(__u64 key, __u32 is_server)
{
	const struct tracked *exchange = tracked_at(key);

	if (is_server ? !key || !bpf_map_delete_elem(&sockets, &key)
		      : exchange && exchange->earlier_asked_at && !is_dns(exchange))
		lose(LOST_UNMATCHED);
	return 0;
}

/* `coming` is a datagram on its way to the socket, or 0 for the newest in its queue. */
__noinline int udp_on_receive(__u64 sk, __u32 epoch, __u64 coming)
{
	struct tracked *socket = tracked_at(sk);
	__u32 sends = socket ? ONCE(socket->sends) : 0;
	__u64 skb = coming ? coming : udp_newest_datagram(sk);

	socket = udp_track(sk, epoch, UDP_RECEIVED) ? tracked_at(sk) : NULL;
	if (!socket)
		return 0;
	/* A search found it idle on a port that the kernel chose, and it has not spoken first. */
	if (!socket->is_server && !socket->peer && !udp_is_connected(sk))
		udp_set_role(socket, true);
	__sync_fetch_and_add(&socket->arrivals, 1);
	if (epoch_is_open(epoch))
		__sync_fetch_and_add(&socket->datagrams, weight_of(HOOKS_OF_PACKETS));
	if (socket->is_server && !socket->has_had_reply && !is_dns(socket)) {
		if (socket->messages >= SILENT_SERVER_MESSAGES)
			return 0;
		socket->messages++;
	}

	__u64 key = exchange_find(sk, skb, UDP_RECEIVED);

	if (key && socket->is_server) {
		exchange_ask(key, epoch, socket->fingerprint);
	} else if (key) {
		socket->has_had_reply = 1;
		if (!exchange_answer(key, epoch))
			return 0;
	}
	if (!coming &&
	    (!skb || ((!key || ONCE(socket->sends) != sends) && !udp_newest_datagram(sk))))
		exchange_doubt(key, socket->is_server);
	return 0;
}

/* ICMP has reported an error, which ends the socket's latest request. */
static __always_inline void udp_on_error(__u64 sk, __u32 epoch, __u32 error)
{
	const struct tracked *socket = tracked_at(sk);

	if (!socket || socket->is_server || socket->inode != socket_inode(sk))
		return;

	struct tracked *exchange = tracked_at(socket->peer);

	if (exchange) {
		tracked_count_error(socket->peer, epoch, error, 1);
		request_clear(exchange);
	}
}
