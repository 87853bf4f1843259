/*
 * Requests are timed where packets leave and reach a socket, and not at the system calls. A request
 * that lies unread then counts as waiting, and sendfile, splice and io_uring need no hooks of their
 * own.
 *
 *   net_dev_queue         TCP and UDP data leaves
 *   sk_data_ready         data reaches a socket of any kind (since Linux 6.3)
 *   inet_sock_set_state   TCP connects, accepts, listens and closes
 *   inet_sk_error_report  ICMP refuses a datagram (since 5.14)
 *   kfree_skb             a packet is dropped
 *   sys_exit              connect() returns, for Unix sockets and for errors of routing
 *
 * Before 6.3, three hooks stand in for sk_data_ready. Two walks, in search.h and sweep.h, find
 * what causes no event.
 */
#include "bpf/abi/syscall.h"
#include "bpf/sockets/abi.h"

/* An owner is remembered by its address, and read long after. */
#define TASKS_ARE_TYPED false
#define ROWS_READ_TASKS false

#include "bpf/core/probe.h"
#include "bpf/sockets/connect_call.h"
#include "bpf/sockets/drops.h"
#include "bpf/sockets/search.h"
#include "bpf/sockets/sweep.h"
#include "bpf/sockets/tcp_data.h"
#include "bpf/sockets/unix_message.h"

#define PURE_ACK_TRUESIZE 2

/* About what a hook's run takes, with the way to it, by which --light decides when to pause. */
#define CALL_NS 80
#define PACKET_NS 200
#define UNIX_MESSAGE_NS 200 /* these two beside PACKET_NS */
#define DATAGRAM_NS 1000
#define CONNECTION_EVENT_NS 600

const volatile int drop_arguments; /* how many kfree_skb has */

PERCPU_ARRAY(hook_costs, __u64, HOOK_SETS);

static __always_inline void count_cost(enum hook_set set, __u64 ns)
{
	__u64 *cost = is_light ? array_at(&hook_costs, set) : NULL;

	if (cost)
		*cost += ns;
}

/* A handshake's packets have a small socket that lacks most fields. */
static __always_inline bool is_full_socket(const struct sock *sk)
{
	__u32 state = sk->__sk_common.skc_state;

	return state != TCP_NEW_SYN_RECV && state != TCP_TIME_WAIT;
}

SEC("tp_btf/net_dev_queue")
int on_send(__u64 *ctx)
{
	const struct sk_buff *skb = (const struct sk_buff *)ctx[0];
	const struct sock *sk = skb->sk;

	count_cost(HOOKS_OF_PACKETS, PACKET_NS);
	/* A packet that has been received, as from a veth, was seen when it first left. */
	if (!sk || skb->truesize == PURE_ACK_TRUESIZE || skb->skb_iif || !is_full_socket(sk))
		return 0;

	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;
	if (sk->sk_protocol == IPPROTO_TCP) {
		tcp_on_send(&window, sk, skb);
	} else if (is_udp(sk->__sk_common.skc_family, sk->sk_type, sk->sk_protocol)) {
		count_cost(HOOKS_OF_PACKETS, DATAGRAM_NS);
		udp_on_send(address_of(sk), window.epoch, address_of(skb), address_of(skb->dev));
	}
	return 0;
}

/* This comes before the reader is woken, but only TCP holds off a reader that is awake. */
SEC("tp_btf/sk_data_ready")
int on_data_ready(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];
	__u64 address = address_of(sk);
	WINDOW(window);

	count_cost(HOOKS_OF_PACKETS, PACKET_NS);
	if (window.epoch == EPOCH_AFTER)
		return 0;
	if (sk->sk_protocol == IPPROTO_TCP && sk->__sk_common.skc_family != AF_UNIX) {
		if (sk->__sk_common.skc_state != TCP_LISTEN)
			tcp_on_arrival(&window, sk, 0);
	} else if (sk->__sk_common.skc_family == AF_UNIX) {
		count_cost(HOOKS_OF_PACKETS, UNIX_MESSAGE_NS);
		unix_on_message(&window, address, true);
	} else if (is_udp(sk->__sk_common.skc_family, sk->sk_type, sk->sk_protocol)) {
		count_cost(HOOKS_OF_PACKETS, DATAGRAM_NS);
		udp_on_receive(address, window.epoch, 0);
	}
	return 0;
}

/* Before 6.3. The socket has not yet taken the packet in. */
SEC("tp_btf/tcp_probe")
int on_tcp_packet(__u64 *ctx)
{
	const struct sk_buff *skb = (const struct sk_buff *)ctx[1];
	__u32 start =
		*(const __u32 *)skb_control(skb, bpf_core_field_offset(struct tcp_skb_cb, seq));
	__u32 end =
		*(const __u32 *)skb_control(skb, bpf_core_field_offset(struct tcp_skb_cb, end_seq));
	WINDOW(window);

	count_cost(HOOKS_OF_PACKETS, PACKET_NS);
	if (start != end && window.epoch != EPOCH_AFTER)
		tcp_on_arrival(&window, (const struct sock *)ctx[0], end);
	return 0;
}

__noinline __u64 udp_receiver_of(__u64 skb, __u32 netns)
{
	struct packet packet;

	if (!packet_read(&packet, skb) || packet.protocol != IPPROTO_UDP || !packet.transport)
		return 0;

	__u64 sk = port_find(port_place(PROTO_UDP, netns, packet.flow.rport), packet.flow.raddr[0],
			     packet.flow.raddr[1]);
	const struct tracked *socket = tracked_at(sk);

	return socket && socket->inode == socket_inode(sk) ? sk : 0;
}

/* Before 6.3. A datagram is seen on its device, and its socket is found by the port. */
SEC("tp_btf/netif_receive_skb")
int on_any_packet(__u64 *ctx)
{
	const struct sk_buff *skb = (const struct sk_buff *)ctx[0];
	__u16 type = __builtin_bswap16(skb->protocol);
	__u8 protocol = 0;

	count_cost(HOOKS_OF_PACKETS, PACKET_NS);
	bpf_probe_read_kernel(&protocol, 1, skb->data + (type == ETH_P_IP ? 9 : 6));
	if (protocol != IPPROTO_UDP && protocol != IPPROTO_FRAGMENT)
		return 0;

	__u64 sk = udp_receiver_of(address_of(skb), bpf_core_field_exists(skb->dev->nd_net.net)
							    ? skb->dev->nd_net.net->ns.inum
							    : 0);
	WINDOW(window);

	count_cost(HOOKS_OF_PACKETS, DATAGRAM_NS);
	if (sk && window.epoch != EPOCH_AFTER)
		udp_on_receive(sk, window.epoch, address_of(skb));
	return 0;
}

/* Before 6.3. A Unix message is seen only when it is read, and still belongs to its sender then. */
SEC("tp_btf/skb_copy_datagram_iovec")
int on_unix_read(__u64 *ctx)
{
	const struct sock *sk = ((const struct sk_buff *)ctx[0])->sk;

	count_cost(HOOKS_OF_PACKETS, PACKET_NS);
	if (!sk || sk->__sk_common.skc_family != AF_UNIX)
		return 0;

	__u64 sender = address_of(sk), receiver = unix_peer(sender);
	WINDOW(window);

	if (!receiver)
		receiver = unix_peer_after_close(sender);
	if (receiver && window.epoch != EPOCH_AFTER)
		unix_on_message(&window, receiver, false);
	return 0;
}

SEC("tp_btf/inet_sock_set_state")
int on_state(__u64 *ctx)
{
	const struct sock *socket = (const struct sock *)ctx[0];
	int from = (int)ctx[1], to = (int)ctx[2];
	__u64 sk = address_of(socket);
	WINDOW(window);

	count_cost(HOOKS_OF_CONNECTIONS, CONNECTION_EVENT_NS);
	if (socket->sk_protocol != IPPROTO_TCP || window.epoch == EPOCH_AFTER || from == to)
		return 0;
	if (to == TCP_SYN_SENT) {
		tcp_connect_begin(sk);
	} else if (from == TCP_SYN_SENT) {
		tcp_connect_end(sk, window.epoch, to != TCP_CLOSE);
	} else if (to == TCP_LISTEN) {
		tcp_track_listener(sk, true);
		tracked_claim(sk);
	} else if (from == TCP_SYN_RECV && to == TCP_ESTABLISHED) {
		tcp_track_accepted(sk, window.epoch);
	} else if (to == TCP_FIN_WAIT1 || to == TCP_CLOSE_WAIT || to == TCP_LAST_ACK ||
		   to == TCP_CLOSE) {
		tcp_shut_down(sk, window.epoch, to);
	}
	return 0;
}

SEC("tp_btf/inet_sk_error_report")
int on_error(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];
	WINDOW(window);

	if (sk->sk_err && is_udp(sk->__sk_common.skc_family, sk->sk_type, sk->sk_protocol) &&
	    window.epoch != EPOCH_AFTER)
		udp_on_error(address_of(sk), window.epoch, sk->sk_err);
	return 0;
}

SEC("tp_btf/kfree_skb")
int on_drop(__u64 *ctx)
{
	const struct sk_buff *skb = (const struct sk_buff *)ctx[0];
	const struct sock *sk = skb->sk;
	__u64 reason = 0, receiver = 0;
	WINDOW(window);

	count_cost(HOOKS_OF_CONNECTIONS, CONNECTION_EVENT_NS);
	if (!window_is_open(&window) || !skb->protocol)
		return 0;
	if (drop_arguments > 2)
		reason = ONCE(ctx[2]);
	/* Nearly every TCP socket is closed with its peer's FIN in its queue, which is no loss. */
	if (sk && skb->skb_iif && sk->__sk_common.skc_state == TCP_CLOSE &&
	    sk->sk_protocol == IPPROTO_TCP)
		return 0;
	if (drop_arguments > 3)
		receiver = address_of((void *)ONCE(ctx[3]));
	drop_count(address_of(skb), window.epoch, reason, receiver);
	return 0;
}

SEC("tp_btf/sys_exit")
int on_call_return(__u64 *ctx)
{
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	int number = regs_number(regs, true);
	long result = (long)ctx[1];

	count_cost(HOOKS_OF_CALLS, CALL_NS);
	if (LIKELY(number != connect_numbers[ABI_NATIVE]) &&
	    LIKELY(number != connect_numbers[ABI_COMPAT]))
		return 0;

	__u32 abi = is_compat_call(current_task()) ? ABI_COMPAT : ABI_NATIVE;

	if (number == connect_numbers[abi] && result != -EINPROGRESS)
		connect_on_return(regs_argument(regs, abi, 0), regs_argument(regs, abi, 1),
				  (__u32)regs_argument(regs, abi, 2), -result);
	return 0;
}

/* This comes last, because the others are verified in threads while libbpf loads it. */
SEC("raw_tp/sweep")
int sweep(void *ctx)
{
	batch.level_count = 0;
#pragma nounroll
	for (__u32 i = 0; i < SWEEP_BATCH && i < batch.key_count; i++)
		sweep_socket(batch.keys[i]);
	return 0;
}
