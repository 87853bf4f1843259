/* The quick paths, for a TCP packet with data. The socket is locked, so no other hook has its
 * entry. */
#pragma once

#include "bpf/sockets/tcp.h"

#define EARLIEST_WALL_TIME_NS (1ULL << 60) /* in 2006; no monotonic time is so late */

/* NULL if there is nothing more to do. */
static __always_inline struct tracked *tcp_entry_for_data(const struct sock *socket)
{
	struct tracked *entry = tracked_at(address_of(socket));

	if (LIKELY(entry) &&
	    LIKELY(!hooks_have_paused() || tcp_is_current(entry, &socket->__sk_common, true)))
		return entry->connecting_since ? NULL : entry;
	tcp_track_old(address_of(socket), true);
	return NULL;
}

/* `arriving_end` is where the stream comes to with a packet that the socket has yet to take in. */
static __always_inline void tcp_on_arrival(const struct window *window, const struct sock *socket,
					   __u32 arriving_end)
{
	struct tcp_sock *tcp = bpf_skc_to_tcp_sock((void *)socket);
	struct tracked *entry = tcp ? tcp_entry_for_data(socket) : NULL;
	__u64 sk = address_of(socket);

	if (UNLIKELY(!tcp) || UNLIKELY(!entry))
		return;

	__u32 received = arriving_end ? arriving_end : tcp->rcv_nxt;

	if (!is_after(received, entry->progress.received) ||
	    tcp->data_segs_in == entry->progress.segments_in)
		return;
	if (UNLIKELY(is_after(tcp->bytes_sent - tcp->bytes_retrans, entry->progress.sent))) {
		tcp_catch_up(sk, window->epoch, DIRECTION_IN);
		return;
	}
	entry->progress.received = received;
	entry->progress.segments_in = tcp->data_segs_in;
	tracked_touch(entry, sk);
	if (entry->is_server)
		entry->asked_at = bpf_ktime_get_ns();
	else if (entry->asked_at)
		request_answer(entry, sk, window, bpf_ktime_get_ns());
}

struct tcp_sent {
	__u32 segments;
	__u32 bytes; /* the lower half */
};

/* Each copy costs a call, and since Linux 6.8 these two are neighbours. */
static __always_inline void tcp_sent_read(struct tcp_sent *sent, struct tcp_sock *tcp)
{
	__u64 at = bpf_core_field_offset(tcp->data_segs_out);

	if (bpf_core_field_offset(tcp->bytes_sent) == at + sizeof(sent->segments))
		bpf_probe_read_kernel(sent, sizeof(*sent), (char *)tcp + at);
	else
		*sent = (struct tcp_sent){ BPF_CORE_READ(tcp, data_segs_out),
					   BPF_CORE_READ(tcp, bytes_sent) };
}

/* Newer verifiers do not let a packet's socket be cast, so TCP's own fields are copied. */
static __always_inline void tcp_on_send(const struct window *window, const struct sock *socket,
					const struct sk_buff *skb)
{
	struct tracked *entry = tcp_entry_for_data(socket);
	__u64 sk = address_of(socket);
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tcp_sent sent;

	if (UNLIKELY(!entry))
		return;
	tcp_sent_read(&sent, tcp);
	sent.bytes -= BPF_CORE_READ(tcp, bytes_retrans);
	if (!is_after(sent.bytes, entry->progress.sent))
		return;
	/* While a process holds the socket's lock, only that process sends on it. */
	if (UNLIKELY(!is_owned_by_current(entry)) && socket->sk_lock.owned)
		tracked_claim(sk);

	/* If it is this side's turn, the hooks have seen what came before. */
	bool is_in_turn = entry->is_server == (entry->asked_at != 0) && !hooks_have_paused();

	if (UNLIKELY(!is_in_turn) &&
	    is_after(BPF_CORE_READ(tcp, rcv_nxt), entry->progress.received) &&
	    BPF_CORE_READ(tcp, data_segs_in) != entry->progress.segments_in) {
		tcp_catch_up(sk, window->epoch, DIRECTION_OUT);
		return;
	}
	entry->progress.sent = sent.bytes;
	entry->progress.segments_out = sent.segments;
	tracked_touch(entry, sk);

	/* TCP has stamped the packet with its time of departure, unless something changed that. */
	__u64 now = skb->tstamp;

	if (UNLIKELY(now - 1 >= EARLIEST_WALL_TIME_NS))
		now = bpf_ktime_get_ns();

	if (!entry->is_server)
		entry->asked_at = now;
	else if (entry->asked_at)
		request_answer(entry, sk, window, now);
}
