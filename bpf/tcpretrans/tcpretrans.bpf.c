#include "bpf/abi/abi.h"
#include "bpf/abi/flow.h"

enum {
	BY_LADDR = BY_OWN << 0,
	BY_LPORT = BY_OWN << 1,
	BY_RADDR = BY_OWN << 2,
	BY_RPORT = BY_OWN << 3,
	BY_NETNS = BY_OWN << 4,
};
#define BY_FLOW (BY_LADDR | BY_LPORT | BY_RADDR | BY_RPORT | BY_NETNS | BY_PROCESS)

/* Addresses are IPv6, in network order; IPv4 is mapped into them. */
struct row_key {
	__u64 laddr[2];
	__u64 raddr[2];
	__u32 netns;
	__u16 lport;
	__u16 rport;
};

/* Also the series of a row. Their slots count by the socket's state, and their sums segments. */
enum kind {
	KIND_SYN,
	KIND_SYNACK,
	KIND_DATA,
	KINDS,
	SERIES_FAILED = KINDS,
};

enum {
	COUNTER_STALLED_NS,
};

enum {
	VALUE_SEGMENTS,
	VALUE_KIND,
	VALUE_STATE,
	VALUE_ERROR,
};

/* A namespace that retransmitted. */
struct netns_activity {
	__u32 epoch;
	__u32 netns;
	__u64 synacks; /* whatever the filters say: the kernel counts each as sent twice */
	__u64 counted;
};

/* Retransmits whose owner is in doubt, by epoch. */
struct doubts {
	__u64 unknown;
	__u64 inherited;
};

/* An owner is remembered by its address, and read long after. */
#define TASKS_ARE_TYPED false

#include "bpf/core/probe.h"
#include "bpf/tcpretrans/flow_stall.h"
#include "bpf/track/socket_owner.h"

const volatile bool reports_failures;
const volatile struct choice choice;

struct doubts doubts[2];
__u64 segments_seen; /* in the chosen namespaces, in or out of the window */

EPOCH_MAP(activity, struct netns_activity, 4096);

#define MAPPED_IPV4(address) ((__u64)(address) << 32 | 0xffff0000)
#define HALF_OF(address, first) \
	((__u64)(address).in6_u.u6_addr32[(first) + 1] << 32 | (address).in6_u.u6_addr32[first])

static __always_inline void flow_read(struct row_key *flow, const struct sock_common *common)
{
	*flow = (struct row_key){ .lport = common->skc_num,
				  .rport = __builtin_bswap16(common->skc_dport) };
	if (bpf_core_field_exists(common->skc_net.net))
		flow->netns = common->skc_net.net->ns.inum;
	if (bpf_core_field_exists(common->skc_v6_daddr) && common->skc_family == AF_INET6) {
		flow->laddr[0] = HALF_OF(common->skc_v6_rcv_saddr, 0);
		flow->laddr[1] = HALF_OF(common->skc_v6_rcv_saddr, 2);
		flow->raddr[0] = HALF_OF(common->skc_v6_daddr, 0);
		flow->raddr[1] = HALF_OF(common->skc_v6_daddr, 2);
	} else {
		flow->laddr[1] = MAPPED_IPV4(common->skc_rcv_saddr);
		flow->raddr[1] = MAPPED_IPV4(common->skc_daddr);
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

static __always_inline bool flow_is_chosen(const struct row_key *flow)
{
	if (choice.port_count && !port_is_chosen(flow->lport) && !port_is_chosen(flow->rport))
		return false;
	return !choice.network_count || address_is_chosen(flow->laddr[0], flow->laddr[1]) ||
	       address_is_chosen(flow->raddr[0], flow->raddr[1]);
}

__noinline int activity_add(__u32 epoch, __u32 netns, __u32 synacks, __u32 counted)
{
	__u64 key = epoch_key(epoch, netns);
	struct netns_activity *entry = lookup_or_add(&activity, &key);

	if (!entry) {
		lose(LOST_NO_MEMORY);
		return 0;
	}
	if (synacks)
		__sync_fetch_and_add(&entry->synacks, 1);
	if (counted)
		entry->counted = 1;
	entry->netns = netns;
	entry->epoch = epoch;
	return 0;
}

struct retransmit {
	struct row_key flow;
	__u64 socket;
	__u64 stalled_ns;
	__u32 kind;
	__u32 state;
	__u32 segments;
	int error;
};

static const struct who nobody;

/* The owner, if the filters want it. What need not be done every time is done once an epoch. */
static __always_inline const struct who *wanted_owner(const struct retransmit *sent, __u32 epoch)
{
	struct owner *owner = owner_at(sent->socket);
	bool is_first = !owner || owner->epoch != epoch;
	__u64 side = epoch;

	barrier_var(side);
	if (owner && (is_first || config.list_events ||
		      config.filters & (FILTER_COMM | FILTER_CGROUP_V1 | FILTER_CGROUP_V2)))
		owner_refresh(sent->socket);
	if (!owner || !owner->who.known) {
		__sync_fetch_and_add(&doubts[side & 1].unknown, 1);
		if (config.filters)
			return NULL;
	} else if (!owner->wanted) {
		return NULL;
	} else if (owner->evidence == OWNER_LISTENED && sent->kind == KIND_DATA) {
		__sync_fetch_and_add(&doubts[side & 1].inherited, 1);
	}
	if (is_first)
		activity_add(epoch, sent->flow.netns, 0, 1);
	if (!owner)
		return &nobody;
	if (is_first)
		owner->epoch = epoch;
	return &owner->who;
}

static __always_inline void list_event(const struct window *window, const struct retransmit *sent,
				       const struct who *who)
{
	struct event *event = event_reserve(window, NULL, &sent->flow, sent->segments);

	if (!event)
		return;
	event->head.who = *who;
	event->head.values[VALUE_KIND] = sent->kind;
	event->head.values[VALUE_STATE] = sent->state;
	event->head.values[VALUE_ERROR] = sent->error;
	event_submit(event);
}

static __always_inline void keep_keys(struct row_key *key)
{
	if (!(config.by & BY_LADDR))
		key->laddr[0] = key->laddr[1] = 0;
	if (!(config.by & BY_RADDR))
		key->raddr[0] = key->raddr[1] = 0;
	if (!(config.by & BY_LPORT))
		key->lport = 0;
	if (!(config.by & BY_RPORT))
		key->rport = 0;
	if (!(config.by & BY_NETNS))
		key->netns = 0;
}

static __always_inline void count(struct retransmit *sent, bool by_listener)
{
	WINDOW(window);

	if (choice.netns_count && !netns_is_chosen(sent->flow.netns))
		return;
	__sync_fetch_and_add(&segments_seen, sent->segments);
	if (!window_is_open(&window))
		return;
	if (by_listener)
		activity_add(window.epoch, sent->flow.netns, 1, 0);
	if (!flow_is_chosen(&sent->flow))
		return;

	const struct who *who = wanted_owner(sent, window.epoch);
	struct row row;

	if (!who)
		return;
	if (is_over(sent->segments))
		list_event(&window, sent, who);
	keep_keys(&sent->flow);
	row_of_who(&row, &window, who, &sent->flow);
	row_add(&row, sent->error ? SERIES_FAILED : sent->kind, sent->state % CELL_SLOTS, 1,
		sent->segments, ANY_WRITER, true);
	if (sent->stalled_ns)
		row_count(&row, COUNTER_STALLED_NS, sent->stalled_ns);
}

SEC("tp_btf/tcp_retransmit_skb")
int on_retransmit(__u64 *ctx)
{
	const struct sock *sk = (const struct sock *)ctx[0];
	const struct sk_buff *skb = (const struct sk_buff *)ctx[1];
	__u32 flags = skb_tcp_flags(skb);
	struct retransmit sent = {
		.socket = address_of(sk),
		.kind = !(flags & TCP_FLAG_SYN) ? KIND_DATA
			: flags & TCP_FLAG_ACK  ? KIND_SYNACK
						: KIND_SYN,
		.state = sk->__sk_common.skc_state,
		.segments = skb_segments(skb),
		.stalled_ns = stall_before_resend(sk, skb, flags & TCP_FLAG_SYN),
	};

	if (reports_failures)
		sent.error = (int)ONCE(ctx[2]);
	flow_read(&sent.flow, &sk->__sk_common);
	count(&sent, false);
	return 0;
}

/* The socket is the listener, so the addresses are in the request. */
SEC("tp_btf/tcp_retransmit_synack")
int on_synack(__u64 *ctx)
{
	const struct request_sock *request = (const struct request_sock *)ctx[1];
	struct retransmit sent = {
		.socket = address_of((const void *)ctx[0]),
		.kind = KIND_SYNACK,
		.state = TCP_SYN_RECV,
		.segments = 1,
		.stalled_ns = stall_before_synack(request),
	};

	flow_read(&sent.flow, &request->__req_common);
	count(&sent, true);
	return 0;
}
