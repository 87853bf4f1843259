/*
 * The hooks of `tcpretrans`: tcp_retransmit_skb and tcp_retransmit_synack count. Most retransmits
 * run in a softirq, where the current task is a bystander, so each socket has an owner on record.
 * One pass over all open files finds the owners of sockets that are older than the run.
 *
 * No hook runs for each packet on the wire. Healthy traffic pays for one table lookup for each
 * buffer that an application sends, and for an entry for each connection.
 */
#include "bpf/tcpretrans/abi.h"

/* An owner is remembered by its address, and read long after. */
#define TASKS_ARE_TYPED false

#include "bpf/core/probe.h"
#include "bpf/tcpretrans/flow_stall.h"
#include "bpf/tcpretrans/socket_owner.h"

const volatile bool reports_failures;

struct uncertain_owners uncertain_owners[2];
__u64 segments_seen; /* in the chosen namespaces, in or out of the window */

EPOCH_MAP(activity, struct netns_activity, 4096);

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
	struct row_key key;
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
		__sync_fetch_and_add(&uncertain_owners[side & 1].unknown, 1);
		if (config.filters)
			return NULL;
	} else if (!owner->wanted) {
		return NULL;
	} else if (owner->evidence == OWNER_LISTENED && sent->kind == KIND_DATA) {
		__sync_fetch_and_add(&uncertain_owners[side & 1].inherited, 1);
	}
	if (is_first)
		activity_add(epoch, sent->key.flow.netns, 0, 1);
	if (!owner)
		return &nobody;
	if (is_first)
		owner->epoch = epoch;
	return &owner->who;
}

static __always_inline void list_event(const struct window *window, const struct retransmit *sent,
				       const struct who *who)
{
	struct event *event = event_reserve(window, NULL, &sent->key, sent->segments);

	if (!event)
		return;
	event->head.who = *who;
	event->head.values[VALUE_KIND] = sent->kind;
	event->head.values[VALUE_STATE] = sent->state;
	event->head.values[VALUE_ERROR] = sent->error;
	event_submit(event);
}

static __always_inline void keep_keys(struct flow *key)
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

	if (choice.netns_count && !netns_is_chosen(sent->key.flow.netns))
		return;
	__sync_fetch_and_add(&segments_seen, sent->segments);
	if (!window_is_open(&window))
		return;
	if (by_listener)
		activity_add(window.epoch, sent->key.flow.netns, 1, 0);
	if (!flow_is_chosen(&sent->key.flow))
		return;

	const struct who *who = wanted_owner(sent, window.epoch);
	struct row row;

	if (!who)
		return;
	if (is_over(sent->segments))
		list_event(&window, sent, who);
	keep_keys(&sent->key.flow);
	row_of_who(&row, &window, who, &sent->key);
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
	flow_read(&sent.key.flow, &sk->__sk_common, true);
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

	flow_read(&sent.key.flow, &request->__req_common, true);
	count(&sent, true);
	return 0;
}
