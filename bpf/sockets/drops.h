/* Packets that the kernel drops, by reason and flow. */
#pragma once

#include "bpf/sockets/udp.h"

#define TCP_FLAGS_AT 12

EPOCH_MAP(drops, struct drop_count, 4096);

static __always_inline __u64 socket_at(const struct drop_key *key, bool is_source)
{
	const struct flow *flow = &key->flow;
	const __u64 *address = is_source ? flow->laddr : flow->raddr;

	return port_find(port_place(key->proto, flow->netns, is_source ? flow->lport : flow->rport),
			 address[0], address[1]);
}

static __always_inline bool is_server_at(const struct drop_key *key, bool is_source)
{
	const struct tracked *entry = tracked_at(socket_at(key, is_source));

	return entry && entry->is_server;
}

/* Failing a server that is known here, the lower port is taken for the service's. */
static __always_inline void forget_client_port(struct drop_key *key, bool is_syn)
{
	if (is_syn || is_server_at(key, false) ||
	    (!is_server_at(key, true) && key->flow.rport <= key->flow.lport))
		key->flow.lport = 0;
	else
		key->flow.rport = 0;
}

/* A socket that is closed before the next sweep would otherwise take its count with it. */
static __always_inline void save_udp_drops(const struct drop_key *key)
{
	__u64 sk = socket_at(key, false);
	struct tracked *socket = tracked_at(sk);

	if (socket && socket->inode == socket_inode(sk))
		socket->drops = socket_drops(sk);
}

static __always_inline enum proto proto_of(__u32 protocol)
{
	return protocol == IPPROTO_TCP                                  ? PROTO_TCP
	       : protocol == IPPROTO_UDP                                ? PROTO_UDP
	       : protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6 ? PROTO_ICMP
									: PROTO_OTHER;
}

/* `receiver` is the socket that dropped it, if the kernel says. */
__noinline int drop_count(__u64 address, __u32 epoch, __u32 reason, __u64 receiver)
{
	struct sk_buff *skb = (struct sk_buff *)address;
	struct packet packet;

	if (!packet_read(&packet, address))
		return 0;

	struct drop_key key = { packet.flow, reason, proto_of(packet.protocol) };
	__u64 sk = receiver ? receiver : (__u64)BPF_CORE_READ(skb, sk);

	if (!receiver && bpf_core_field_exists(skb->dev->nd_net.net))
		key.flow.netns = BPF_CORE_READ(skb, dev, nd_net.net, ns.inum);
	if (!key.flow.netns && sk)
		key.flow.netns = netns_of((struct sock_common *)sk, false);
	if (key.proto == PROTO_UDP)
		save_udp_drops(&key);
	if ((choice.netns_count && !netns_is_chosen(key.flow.netns)) || !flow_is_chosen(&key.flow))
		return 0;
	if (!(config.by & BY_CLIENT) && packet.transport)
		forget_client_port(&key, key.proto == PROTO_TCP &&
						 (network_u16(packet.transport + TCP_FLAGS_AT) &
						  (TCP_FLAG_SYN | TCP_FLAG_ACK)) == TCP_FLAG_SYN);

	__u64 id = epoch_key(epoch, 0);

#pragma unroll
	for (int i = 0; i < (int)sizeof(key) / 8; i++)
		id = mix(id, ((__u64 *)&key)[i]);

	struct drop_count *count = lookup_or_add(&drops, &id);

	if (!count) {
		lose(LOST_NO_MEMORY);
		return 0;
	}
	if (!count->epoch) {
		count->key = key;
		count->epoch = epoch;
	}
	__sync_fetch_and_add(&count->count, later_of(weight_of(HOOKS_OF_CONNECTIONS), 1));
	return 0;
}
