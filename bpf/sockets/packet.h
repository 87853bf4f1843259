/* The addresses of an IP packet. */
#pragma once

#include "bpf/track/flow.h"

#define ETH_P_IP 0x0800
#define ETH_P_IPV6 0x86dd
#define IPV6_HEADER_SIZE 40
#define IPV6_FRAGMENT_HEADER_SIZE 8
#define UDP_HEADER_SIZE 8

struct packet {
	struct flow flow; /* the local end is the source; the caller sets netns */
	__u32 protocol;
	__u32 pad;
	const unsigned char *transport; /* NULL in a fragment after the first */
};

static __always_inline __u16 network_u16(const void *address)
{
	__u16 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), address);
	return __builtin_bswap16(value);
}

static __always_inline __u64 mapped_ipv4_at(const void *address)
{
	__u32 value = 0;

	bpf_probe_read_kernel(&value, sizeof(value), address);
	return MAPPED_IPV4(value);
}

/* Returns false for a packet that is not IP. Of IPv6's extension headers it skips only one. */
static __always_inline bool packet_read(struct packet *packet, __u64 address)
{
	struct sk_buff *skb = (struct sk_buff *)address;
	const unsigned char *header = BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, network_header);
	__u16 type = __builtin_bswap16(BPF_CORE_READ(skb, protocol));
	__u32 first = network_u16(header) >> 8, offset;

	*packet = (struct packet){ 0 };
	if (type == ETH_P_IP && first >> 4 == 4) {
		packet->flow.laddr[1] = mapped_ipv4_at(header + 12);
		packet->flow.raddr[1] = mapped_ipv4_at(header + 16);
		packet->protocol = network_u16(header + 8) & 0xff;
		offset = network_u16(header + 6) & 0x1fff;
		header += (first & 0xf) * 4;
	} else if (type == ETH_P_IPV6 && first >> 4 == 6) {
		bpf_probe_read_kernel(packet->flow.laddr, 2 * sizeof(packet->flow.laddr),
				      header + 8);
		packet->protocol = network_u16(header + 6) >> 8;
		offset = 0;
		header += IPV6_HEADER_SIZE;
		if (packet->protocol == IPPROTO_FRAGMENT) {
			packet->protocol = network_u16(header) >> 8;
			offset = network_u16(header + 2) >> 3;
			header += IPV6_FRAGMENT_HEADER_SIZE;
		}
	} else {
		return false;
	}
	if (!offset && (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP)) {
		packet->transport = header;
		packet->flow.lport = network_u16(header);
		packet->flow.rport = network_u16(header + 2);
	}
	return true;
}
