/*
 * TCP connections and listeners.
 *
 * The hooks compare the socket's own counters with those that they saw last. So a retransmit, an
 * ACK or a packet that passes several devices changes nothing. If the counters show traffic that no
 * hook saw, as before the run or during a pause, tcp_catch_up() takes its times from the socket,
 * where they are exact to a jiffy.
 */
#pragma once

#include "bpf/sockets/requests.h"

#define ONE_WAY_BYTES (1 << 20)

enum direction {
	DIRECTION_UNKNOWN,
	DIRECTION_IN,
	DIRECTION_OUT,
};

static __always_inline void tcp_progress_read(struct tcp_progress *progress, struct tcp_sock *tcp)
{
	progress->sent = BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);
	progress->segments_out = BPF_CORE_READ(tcp, data_segs_out);
	progress->received = BPF_CORE_READ(tcp, rcv_nxt);
	progress->segments_in = BPF_CORE_READ(tcp, data_segs_in);
}

static __always_inline bool is_after(__u32 sequence, __u32 other)
{
	return (__s32)(sequence - other) > 0;
}

/* The latest time that a stamp of TCP can stand for. */
__noinline __u64 time_of_jiffies(__u32 stamp)
{
	__u64 now = bpf_ktime_get_ns();
	__s32 ticks = (__u32)bpf_jiffies64() - stamp;
	__u64 age = ticks > 0 ? (__u64)ticks * jiffy_ns - jiffy_ns / 2 : 0;

	return age < now ? now - age : 1;
}

static __always_inline __u32 tcp_received_stamp(struct tcp_sock *tcp)
{
	return BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime);
}

/*
 * In which direction data went last. A connection that gets stuck has often carried a reply and the
 * next request within one jiffy, and then the ACK for this side's last data decides. If that came
 * alone, nothing has followed it. But the answer to a keepalive probe looks the same.
 */
__noinline int tcp_last_direction(__u64 sk)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	__u32 sent_at = BPF_CORE_READ(tcp, lsndtime), received_at = tcp_received_stamp(tcp);

	if (!BPF_CORE_READ(tcp, data_segs_in))
		return BPF_CORE_READ(tcp, data_segs_out) ? DIRECTION_OUT : DIRECTION_UNKNOWN;
	if (!BPF_CORE_READ(tcp, data_segs_out) || is_after(received_at, sent_at))
		return DIRECTION_IN;
	if (sent_at != received_at || BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, snd_nxt) ||
	    BPF_CORE_READ(tcp, rack.rtt_us) * 1000ULL > 2 * jiffy_ns)
		return DIRECTION_OUT;
	/* A FIN moves the sequence as data does. */
	if (BPF_CORE_READ_BITFIELD_PROBED((struct sock *)sk, sk_shutdown) & RCV_SHUTDOWN)
		return DIRECTION_UNKNOWN;
	if (BPF_CORE_READ(tcp, snd_wl1) != BPF_CORE_READ(tcp, rcv_nxt))
		return DIRECTION_IN;
	return BPF_CORE_READ(tcp, rcv_tstamp) - sent_at <= 2 ? DIRECTION_OUT : DIRECTION_UNKNOWN;
}

/* How long the peer's window has kept the socket from sending, in jiffies. */
static __always_inline __u32 tcp_blocked_jiffies(struct tcp_sock *tcp)
{
	__u32 total = BPF_CORE_READ(tcp, chrono_stat[TCP_CHRONO_RWND_LIMITED - 1]);

	if (BPF_CORE_READ_BITFIELD_PROBED(tcp, chrono_type) == TCP_CHRONO_RWND_LIMITED)
		total += (__u32)bpf_jiffies64() - BPF_CORE_READ(tcp, chrono_start);
	return total;
}

/* Judges by the whole life of the connection whether its client only ever sends. */
__noinline int tcp_judge_one_way(__u64 sk)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);

	if (!entry || entry->has_had_reply)
		return 0;

	__u64 in = BPF_CORE_READ(tcp, data_segs_in), out = BPF_CORE_READ(tcp, data_segs_out);
	__u64 segments = entry->is_server ? in : out;
	__u64 bytes = entry->is_server
			      ? BPF_CORE_READ(tcp, bytes_received)
			      : BPF_CORE_READ(tcp, bytes_sent) - BPF_CORE_READ(tcp, bytes_retrans);

	if (entry->is_server ? out : in)
		entry->has_had_reply = 1;
	else if (bytes >= ONE_WAY_BYTES)
		entry->messages = ONE_WAY_MESSAGES;
	/* Small segments are separate writes, unless they repeat the first. */
	else if (bytes < segments * BPF_CORE_READ(tcp, advmss) / 4 &&
		 !BPF_CORE_READ(tcp, bytes_retrans))
		entry->messages = later_of(entry->messages, segments);
	return 0;
}

static __always_inline struct tracked *tcp_new(__u64 sk, enum socket_kind kind)
{
	struct tracked *entry = tracked_new(sk, sk, kind, PROTO_TCP);

	if (entry)
		flow_read(&entry->key.flow, (struct sock_common *)sk, false);
	return entry;
}

static __always_inline __u64 tcp_listener_of(const struct flow *flow)
{
	return port_find(port_place(PROTO_TCP, flow->netns, flow->lport), flow->laddr[0],
			 flow->laddr[1]);
}

__noinline int tcp_track_listener(__u64 sk, __u32 is_new)
{
	struct tracked *entry = tcp_new(sk, KIND_TCP_LISTENER);

	if (!entry)
		return 0;
	entry->is_server = entry->key.is_listener = 1;
	entry->drops = entry->counted_drops = is_new ? 0 : socket_drops(sk);
	port_register(entry);
	return 0;
}

/* A handshake has completed. The listener's owner stands in until another is known. */
__noinline int tcp_track_accepted(__u64 sk, __u32 epoch)
{
	struct tracked *entry = tcp_new(sk, KIND_TCP);

	if (!entry)
		return 0;

	const struct tracked *listener = tracked_at(tcp_listener_of(&entry->key.flow));

	entry->is_server = 1;
	entry->is_new = epoch_is_open(epoch) ? weight_of(HOOKS_OF_CONNECTIONS) : 0;
	/* The handshake's last packet may carry data, which is already in data_segs_in. */
	entry->progress.received = BPF_CORE_READ((struct tcp_sock *)sk, rcv_nxt);
	if (listener)
		entry->process = listener->process;
	return 0;
}

/* Whether the entry is of the socket now at its address. A port is 0 at a socket's start and end.
 */
static __always_inline bool tcp_is_current(const struct tracked *entry,
					   const struct sock_common *common, bool is_typed)
{
	__u16 port = READ_IF_TYPED(is_typed, common, skc_num);

	return entry->key.proto == PROTO_TCP &&
	       __builtin_bswap16(READ_IF_TYPED(is_typed, common, skc_dport)) ==
		       entry->key.flow.rport &&
	       (port == entry->key.flow.lport || !port || !entry->key.flow.lport);
}

/* For a socket that is older than the hooks, or was opened in a pause. */
__noinline int tcp_track_old(__u64 sk, __u32 is_in_use)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	__u32 state = BPF_CORE_READ((struct sock_common *)sk, skc_state);

	if (state == TCP_LISTEN)
		return tcp_track_listener(sk, false);
	if (state == TCP_CLOSE || state == TCP_SYN_RECV ||
	    BPF_CORE_READ_BITFIELD_PROBED((struct sock *)sk, sk_shutdown) == SHUTDOWN_MASK)
		return 0;

	struct tracked *entry = tcp_new(sk, KIND_TCP);

	if (!entry)
		return 0;
	entry->was_used = is_in_use;
	if (state == TCP_SYN_SENT) {
		/* When the first SYN left, in milliseconds of the hooks' clock. */
		__u64 now = bpf_ktime_get_ns(), first = BPF_CORE_READ(tcp, retrans_stamp);
		__u64 age = (__u32)(now / NS_PER_MS - first) * NS_PER_MS;

		entry->connecting_since = first && age < now ? now - age : now;
		return 0;
	}
	/* An accepted socket is a copy of its listener, with the backlog, unless that was 0. */
	entry->is_server = BPF_CORE_READ((struct sock *)sk, sk_max_ack_backlog) ||
			   tcp_listener_of(&entry->key.flow);
	tcp_progress_read(&entry->progress, tcp);
	entry->counted_blocked_jiffies = tcp_blocked_jiffies(tcp);
	entry->has_had_reply = (entry->is_server ? entry->progress.segments_out
						 : entry->progress.segments_in) != 0;

	int last = tcp_last_direction(sk);

	if (entry->is_server && last == DIRECTION_IN)
		entry->asked_at = time_of_jiffies(tcp_received_stamp(tcp));
	/* A client whose server has hung up waits no longer. */
	else if (!entry->is_server && last == DIRECTION_OUT && state != TCP_CLOSE_WAIT)
		entry->asked_at = time_of_jiffies(BPF_CORE_READ(tcp, lsndtime));
	entry->is_calm = !entry->asked_at &&
			 BPF_CORE_READ(tcp, copied_seq) == entry->progress.received &&
			 BPF_CORE_READ(tcp, write_seq) == BPF_CORE_READ(tcp, snd_nxt);
	return 0;
}

/* Both directions have moved since the last look, by so many segments. */
static __always_inline int tcp_replay(struct tracked *entry, __u64 sk, __u32 epoch,
				      __u32 reply_segments, __u32 last)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	__u64 in_at = time_of_jiffies(tcp_received_stamp(tcp));
	__u64 out_at = time_of_jiffies(BPF_CORE_READ(tcp, lsndtime));
	__u64 asked_at = entry->is_server ? in_at : out_at;
	__u64 answered_at = entry->is_server ? out_at : in_at;
	bool ends_in_request = last == (entry->is_server ? DIRECTION_IN : DIRECTION_OUT);

	/* Only the last reply has a stamp. An earlier one came after its request was last seen. */
	if (reply_segments > 1)
		request_answer_slowly(sk, epoch, entry->seen_at,
				      entry->seen_at >= entry->asked_at + 2 * jiffy_ns);
	else if (ends_in_request)
		request_answer_slowly(sk, epoch, answered_at,
				      answered_at >= entry->asked_at + 2 * jiffy_ns);
	request_begin(entry, asked_at);
	entry->has_had_reply = 1;
	if (!ends_in_request)
		request_answer_slowly(sk, epoch, answered_at,
				      reply_segments == 1 &&
					      answered_at >= asked_at + 2 * jiffy_ns);
	return 0;
}

/* Accounts for all that the counters show. `last` is the direction of a packet in hand. */
__noinline int tcp_catch_up(__u64 sk, __u32 epoch, __u32 last)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);
	struct tcp_progress now;

	if (!entry || entry->connecting_since)
		return 0;
	tcp_progress_read(&now, tcp);

	/* A FIN moves only the sequence, and a duplicate only the segments. */
	__u32 in = is_after(now.received, entry->progress.received)
			   ? now.segments_in - entry->progress.segments_in
			   : 0;
	__u32 out = is_after(now.sent, entry->progress.sent)
			    ? now.segments_out - entry->progress.segments_out
			    : 0;

	if (!in && !out)
		return 0;
	if (in) {
		entry->progress.received = now.received;
		entry->progress.segments_in = now.segments_in;
	}
	entry->progress.sent = now.sent;
	entry->progress.segments_out = now.segments_out;
	tracked_touch(entry, sk);
	if (in && out)
		return tcp_replay(entry, sk, epoch, entry->is_server ? out : in,
				  last ? last : (__u32)tcp_last_direction(sk));

	__u64 at = time_of_jiffies(in ? tcp_received_stamp(tcp) : BPF_CORE_READ(tcp, lsndtime));

	if (entry->is_server ? in : out)
		request_begin(entry, at);
	else
		request_answer_slowly(sk, epoch, at, true);
	return 0;
}

/* Moves the socket's own counters into the row; see tracked_flush(). */
__noinline int tcp_flush(__u64 sk, __u32 epoch, __u32 is_last)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);

	if (!entry)
		return 0;
	if (entry->kind == KIND_TCP_LISTENER) {
		entry->drops = socket_drops(sk);
		return tracked_flush(sk, epoch, is_last);
	}

	__u32 blocked = tcp_blocked_jiffies(tcp), rtt_us = BPF_CORE_READ(tcp, srtt_us) / 8;

	if (is_after(blocked, entry->counted_blocked_jiffies)) {
		tracked_count(sk, epoch, COUNTER_SEND_BLOCKED_NS,
			      (blocked - entry->counted_blocked_jiffies) * jiffy_ns);
		entry->counted_blocked_jiffies = blocked;
	}
	if (!is_last)
		return 0;
	if (entry->was_used && rtt_us) {
		tracked_measure(sk, epoch, SERIES_RTT, rtt_us * 1000ULL, 1);
		entry->was_used = 0;
	}
	return tracked_flush(sk, epoch, true);
}

__noinline int tcp_connect_begin(__u64 sk)
{
	struct tracked *entry = tcp_new(sk, KIND_TCP);

	if (!entry)
		return 0;
	entry->connecting_since = bpf_ktime_get_ns();
	return tracked_claim(sk);
}

/* The kernel sets sk_err before it closes the socket, so a connect's real error is here. */
__noinline int tcp_connect_end(__u64 sk, __u32 epoch, __u32 has_succeeded)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);
	__u64 now = bpf_ktime_get_ns();

	if (!entry || !entry->connecting_since ||
	    !tcp_is_current(entry, (struct sock_common *)sk, false))
		return 0;

	__u64 weight = weight_of(HOOKS_OF_CONNECTIONS);
	__u64 connect_ns = time_between(entry->connecting_since, now);
	__u16 port = BPF_CORE_READ((struct sock_common *)sk, skc_num);
	__u32 error = BPF_CORE_READ((struct sock *)sk, sk_err);

	/* The port is chosen after the connect has begun. */
	if (port && port != entry->key.flow.lport) {
		entry->key.flow.lport = port;
		tracked_forget_rows(entry);
	}
	if (!weight || (weight > 1 && !has_succeeded && is_first_failure(sk, epoch)))
		weight = 1;
	tracked_count(sk, epoch, COUNTER_CONNECTS, weight);
	tracked_count(sk, epoch, COUNTER_CONNECT_WAITING_NS,
		      uncharged_wait(entry, entry->connecting_since, now));
	if (!has_succeeded) {
		/* Only the want of a port ends a connect before its SYN. */
		if (!error)
			error = BPF_CORE_READ(tcp, segs_out) ? ERRNO_ABANDONED : EADDRNOTAVAIL;
		tracked_count_error(sk, epoch, error, weight);
		bpf_map_delete_elem(&sockets, &sk);
		return 0;
	}
	tracked_measure(sk, epoch, SERIES_CONNECT, connect_ns, weight);
	tracked_count(sk, epoch, COUNTER_SAMPLED_CONNECT_NS, (weight - 1) * connect_ns);
	tcp_progress_read(&entry->progress, tcp);
	entry->connecting_since = 0;
	return 0;
}

/* One side has finished sending, or the connection is over. */
__noinline int tcp_shut_down(__u64 sk, __u32 epoch, __u32 state)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);

	if (!entry || !tcp_is_current(entry, (struct sock_common *)sk, false))
		return 0;
	tracked_touch(entry, sk);

	bool is_over =
		state == TCP_CLOSE ||
		(state != TCP_CLOSE_WAIT &&
		 BPF_CORE_READ_BITFIELD_PROBED((struct sock *)sk, sk_shutdown) == SHUTDOWN_MASK);
	bool server_is_done = entry->is_server != (state == TCP_CLOSE_WAIT);

	if (entry->kind == KIND_TCP) {
		__u64 now = bpf_ktime_get_ns();

		tcp_catch_up(sk, epoch, DIRECTION_UNKNOWN);
		/* A corked reply leaves only with the FIN. */
		if (entry->is_server && state != TCP_CLOSE && state != TCP_CLOSE_WAIT &&
		    BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_nxt)) {
			tracked_claim(sk);
			request_answer_slowly(sk, epoch, now, true);
		}
		if (entry->asked_at && (is_over || server_is_done)) {
			tcp_judge_one_way(sk);
			request_abandon(sk, epoch, now);
		}
	}
	if (!is_over)
		return 0;
	tcp_flush(sk, epoch, true);
	if (entry->kind == KIND_TCP_LISTENER)
		port_forget(entry);
	bpf_map_delete_elem(&sockets, &sk);
	return 0;
}
