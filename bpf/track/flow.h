/* A socket's addresses, and whether --port, --addr and --netns choose them. */
#pragma once

#include "bpf/abi/flow.h"
#include "bpf/kernel/socket.h"

/* User space sets both before loading. TCP keeps its times in jiffies. */
const volatile struct choice choice;
const volatile __u64 jiffy_ns;

#define MAPPED_IPV4(address) ((__u64)(address) << 32 | 0xffff0000)
#define HALF_OF(address, first) \
	((__u64)(address).in6_u.u6_addr32[(first) + 1] << 32 | (address).in6_u.u6_addr32[first])

static __always_inline __u32 netns_of(const struct sock_common *common, bool typed)
{
	if (!bpf_core_field_exists(common->skc_net.net))
		return 0;
	return typed ? common->skc_net.net->ns.inum : BPF_CORE_READ(common, skc_net.net, ns.inum);
}

static __always_inline void flow_read(struct flow *flow, const struct sock_common *common,
				      bool typed)
{
	*flow = (struct flow){
		.netns = netns_of(common, typed),
		.lport = READ_IF_TYPED(typed, common, skc_num),
		.rport = __builtin_bswap16(READ_IF_TYPED(typed, common, skc_dport)),
	};
	if (!bpf_core_field_exists(common->skc_v6_daddr) ||
	    READ_IF_TYPED(typed, common, skc_family) != AF_INET6) {
		flow->laddr[1] = MAPPED_IPV4(READ_IF_TYPED(typed, common, skc_rcv_saddr));
		flow->raddr[1] = MAPPED_IPV4(READ_IF_TYPED(typed, common, skc_daddr));
	} else if (typed) {
		flow->laddr[0] = HALF_OF(common->skc_v6_rcv_saddr, 0);
		flow->laddr[1] = HALF_OF(common->skc_v6_rcv_saddr, 2);
		flow->raddr[0] = HALF_OF(common->skc_v6_daddr, 0);
		flow->raddr[1] = HALF_OF(common->skc_v6_daddr, 2);
	} else {
		bpf_core_read(flow->laddr, sizeof(flow->laddr), &common->skc_v6_rcv_saddr);
		bpf_core_read(flow->raddr, sizeof(flow->raddr), &common->skc_v6_daddr);
	}
}

/* The loops are global functions, so that they are verified once. */
__noinline int netns_is_chosen(__u32 netns)
{
	for (__u32 i = 0; i < MAX_CHOICES && i < choice.netns_count; i++)
		if (choice.namespaces[i] == netns)
			return 1;
	return 0;
}

__noinline int address_is_chosen(__u64 first_half, __u64 second_half)
{
	for (__u32 i = 0; i < MAX_CHOICES && i < choice.network_count; i++) {
		const volatile struct chosen_network *network = &choice.networks[i];

		/* ::/0 would otherwise hold all of IPv4. */
		if (!first_half && (__u32)second_half == MAPPED_IPV4(0) &&
		    (__u32)network->address[1] != MAPPED_IPV4(0))
			continue;
		if ((first_half & network->mask[0]) == network->address[0] &&
		    (second_half & network->mask[1]) == network->address[1])
			return 1;
	}
	return 0;
}

static __always_inline bool port_is_chosen(__u16 port)
{
	__u64 byte = port / 8;

	barrier_var(byte); /* older verifiers lose a port's range in the byte swap */
	return choice.ports[byte % sizeof(choice.ports)] >> port % 8 & 1;
}

static __always_inline bool flow_is_chosen(const struct flow *flow)
{
	if (choice.port_count && !port_is_chosen(flow->lport) && !port_is_chosen(flow->rport))
		return false;
	return !choice.network_count || address_is_chosen(flow->laddr[0], flow->laddr[1]) ||
	       address_is_chosen(flow->raddr[0], flow->raddr[1]);
}
