/*
 * The sweep visits the tracked sockets whose keys user space gives it. It retires those that were
 * closed, reads queues and the kernel's counters and, at the end of a report, writes out what still
 * waits. It holds no lock on a socket, and the socket may have been freed, so it first checks that
 * the entry still fits. Only one runs at a time.
 */
#pragma once

#include "bpf/sockets/idle.h"
#include "bpf/sockets/tcp.h"
#include "bpf/sockets/unix.h"

/* A younger request is left for the hook to count, which may be running on another CPU. */
#define YOUNGEST_COUNTED_NS (10 * NS_PER_MS)
/* A UDP exchange ends after this long without a datagram. */
#define EXCHANGE_LIFE_NS (30000 * NS_PER_MS)
#define PACKETS_PER_STEP 16
#define MOST_STEPS 64

const volatile bool sees_arrivals; /* or else a Unix message is seen when it is read */

struct sweep_batch batch;
struct socket_levels levels;

/* Where a walk along a Unix socket's queue has come to, and where it ends. */
static __u64 walked_packet, walk_end;

/* For a state that has no counter: the time since the last sweep is taken to have been like now. */
static __always_inline void count_sample(__u64 key, enum counter counter)
{
	tracked_count(key, control.sweep_epoch, counter,
		      time_between(later_of(control.previous_sweep_time, control.window_start),
				   control.sweep_time));
}

static __always_inline __u64 age_of(__u64 since)
{
	return time_between(since, control.sweep_time);
}

static __always_inline bool sweep_tcp_listener(struct tracked *entry, __u64 sk)
{
	struct request_sock *oldest = BPF_CORE_READ((struct inet_connection_sock *)sk,
						    icsk_accept_queue.rskq_accept_head);

	levels.is_listening = 1;
	levels.accept_queue = BPF_CORE_READ((struct sock *)sk, sk_ack_backlog);
	levels.accept_limit = BPF_CORE_READ((struct sock *)sk, sk_max_ack_backlog);
	if (oldest) {
		/* It has sent nothing, so this stamp is still that of its birth. */
		struct tcp_sock *child = (struct tcp_sock *)BPF_CORE_READ(oldest, sk);
		__u32 born = BPF_CORE_READ(child, lsndtime);

		if (born && oldest == BPF_CORE_READ((struct inet_connection_sock *)sk,
						    icsk_accept_queue.rskq_accept_head))
			levels.accept_ns = age_of(time_of_jiffies(born));
	}
	return true;
}

__noinline int sweep_tcp_queue(__u64 sk)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct tracked *entry = tracked_at(sk);
	__u32 copied = BPF_CORE_READ(tcp, copied_seq), next = BPF_CORE_READ(tcp, rcv_nxt);
	__s32 unread = next - copied;

	/* A FIN takes a sequence number too. */
	if (BPF_CORE_READ((struct sock_common *)sk, skc_state) == TCP_CLOSE_WAIT)
		unread--;
	if (!entry || unread <= 0) {
		if (entry)
			entry->unread_since = 0;
		return 0;
	}
	/* The mark is the end of what was there at `unread_since`. */
	if (!entry->unread_since || !is_after(entry->unread_mark, copied)) {
		entry->unread_mark = next;
		entry->unread_since = time_of_jiffies(tcp_received_stamp(tcp));
	}
	levels.unread_bytes = unread;
	levels.unread_ns = age_of(entry->unread_since);

	__s32 window = BPF_CORE_READ(tcp, rcv_wup) + BPF_CORE_READ(tcp, rcv_wnd) - next;

	if (window < BPF_CORE_READ(tcp, inet_conn.icsk_ack.rcv_mss)) {
		count_sample(sk, COUNTER_RECEIVE_FULL_NS);
		if (entry->is_server && !entry->has_had_reply)
			entry->messages = ONE_WAY_MESSAGES;
	}
	return 0;
}

/* Whether no hook can be at work on the connection, or about to be. */
static __always_inline bool tcp_is_quiet(struct tcp_sock *tcp)
{
	__u32 now = bpf_jiffies64();

	return control.paused_at ||
	       (now - BPF_CORE_READ(tcp, lsndtime) > 2 && now - tcp_received_stamp(tcp) > 2);
}

/* These return whether the socket is still open. */
__noinline int sweep_tcp(__u64 sk)
{
	struct tcp_sock *tcp = (struct tcp_sock *)sk;
	struct sock_common *common = (struct sock_common *)sk;
	struct tracked *entry = tracked_at(sk);
	__u32 epoch = control.sweep_epoch;

	if (!entry)
		return true;
	/* The tracepoint comes before the change, so a new entry may be ahead of its socket. */
	if (BPF_CORE_READ(common, skc_state) == TCP_CLOSE || !tcp_is_current(entry, common, false))
		return !entry->is_missing++;
	entry->is_missing = 0;
	/* The connect ended in a pause. */
	if (entry->connecting_since &&
	    entry->connecting_since < later_of(control.paused_at, control.resumed_at) &&
	    BPF_CORE_READ(common, skc_state) != TCP_SYN_SENT)
		entry->connecting_since = 0;
	if (entry->connecting_since) {
		levels.is_connecting = 1;
		levels.connecting_ns = age_of(entry->connecting_since);
		if (!entry->key.flow.lport)
			entry->key.flow.lport = BPF_CORE_READ(common, skc_num);
		if (control.sweep_ends_report) {
			tracked_add(
				sk, epoch, PLACE(SERIES_COUNTERS, COUNTER_CONNECT_WAITING_NS),
				uncharged_wait(entry, entry->connecting_since, control.sweep_time),
				0);
			entry->charged_until = control.sweep_time;
		}
		return true;
	}
	if (entry->kind == KIND_TCP_LISTENER) {
		tcp_flush(sk, epoch, control.sweep_ends_report);
		return sweep_tcp_listener(entry, sk);
	}
	if (tcp_is_quiet(tcp))
		tcp_catch_up(sk, epoch, DIRECTION_UNKNOWN);
	entry->is_calm = !entry->asked_at;
	entry->seen_at = control.sweep_time;
	tcp_flush(sk, epoch, control.sweep_ends_report);
	sweep_tcp_queue(sk);

	bool has_unsent = BPF_CORE_READ(tcp, write_seq) != BPF_CORE_READ(tcp, snd_nxt);

	if (entry->asked_at)
		tcp_judge_one_way(sk);
	if (has_unsent && !entry->is_server && !entry->has_had_reply &&
	    entry->counted_blocked_jiffies)
		entry->messages = ONE_WAY_MESSAGES;
	if (has_unsent || levels.unread_bytes)
		entry->is_calm = 0;
	return true;
}

/* Whether a thread sleeps in a read or a poll() of the socket. Epoll's entries name no thread. */
static __always_inline bool has_sleeping_reader(__u64 sk)
{
	struct socket *socket = BPF_CORE_READ((struct sock *)sk, sk_socket);
	struct list_head *first = BPF_CORE_READ(socket, wq.wait.head.next);
	struct wait_queue_entry *waiter =
		(void *)first - bpf_core_field_offset(struct wait_queue_entry, entry);

	return first && first != &socket->wq.wait.head && BPF_CORE_READ(waiter, private);
}

/*
 * For a UDP or Unix socket, whose past the kernel does not record. `is_evident` says that its state
 * shows a request that waits. The hooks have the last word on what they have watched.
 */
static __always_inline void judge_request(struct tracked *entry, bool is_evident, bool is_unwatched)
{
	if (is_evident && !entry->asked_at && is_unwatched)
		request_begin(entry, control.sweep_time);
	if (is_evident || (!control.paused_at && !request_is_stale(entry)))
		entry->seen_at = control.sweep_time;
	else if (!control.paused_at)
		request_clear(entry);
}

__noinline int sweep_exchange(__u64 key)
{
	struct tracked *entry = tracked_at(key);

	if (!entry)
		return true;
	/* A hook is still making it. */
	if (!entry->used_at && (entry->is_server || !entry->inode))
		return !entry->is_missing++;
	entry->is_missing = 0;

	const struct tracked *socket = tracked_at(entry->sk);
	__u64 sk = entry->sk;

	if (!socket || socket_inode(sk) != entry->inode)
		return false;
	if (socket->process.owner.who.known && !entry->process.owner.who.known)
		tracked_set_process(entry, &socket->process);
	if (entry->is_server) {
		entry->has_had_reply = socket->has_had_reply;
		judge_request(entry, false, false);
		return entry->asked_at && age_of(entry->asked_at) < EXCHANGE_LIFE_NS;
	}

	bool is_latest = socket->peer == key, has_reader = is_latest && has_sleeping_reader(sk);
	bool has_no_reply = udp_was_never_read(sk) && !udp_newest_datagram(sk);

	if (has_reader)
		entry->messages = 0;
	judge_request(entry, is_latest && has_no_reply && (has_reader || is_dns(entry)),
		      !entry->used_at);
	tracked_flush(key, control.sweep_epoch, control.sweep_ends_report);
	return is_latest || age_of(entry->used_at) < EXCHANGE_LIFE_NS;
}

__noinline int sweep_udp(__u64 sk)
{
	struct tracked *entry = tracked_at(sk);
	struct sk_buff_head *first = &((struct udp_sock *)sk)->reader_queue;
	struct sk_buff_head *second = &((struct sock *)sk)->sk_receive_queue;

	if (!entry || socket_inode(sk) != entry->inode)
		return false;

	__u32 length = BPF_CORE_READ(first, qlen) + BPF_CORE_READ(second, qlen);
	__u64 oldest = queue_end(first, false);

	entry->drops = socket_drops(sk);
	if (!entry->is_server && !entry->peer) {
		if (udp_is_connected(sk))
			sweep_exchange(exchange_find(sk, 0, UDP_SENT));
		else if (length || entry->drops)
			udp_set_role(entry, true);
		else
			return true;
	}
	unread_watch(entry, oldest ? oldest : queue_end(second, false), length, control.sweep_time);
	if (length) {
		levels.unread_bytes =
			BPF_CORE_READ((struct sock *)sk, sk_backlog.rmem_alloc.counter);
		levels.unread_ns = age_of(entry->unread_since);
	}
	levels.is_one_way = entry->is_server && is_one_way(entry);
	tracked_flush(sk, control.sweep_epoch, control.sweep_ends_report);
	return true;
}

__noinline int queue_walk_on(void)
{
	for (int i = 0; i < PACKETS_PER_STEP; i++) {
		struct sk_buff *skb = (struct sk_buff *)walked_packet;

		if (!skb || walked_packet == walk_end)
			return false;
		levels.unread_bytes += BPF_CORE_READ(skb, len);
		walked_packet = (__u64)BPF_CORE_READ(skb, next);
	}
	return true;
}

__noinline int sweep_unix_queue(__u64 sk)
{
	struct sk_buff_head *queue = &((struct sock *)sk)->sk_receive_queue;
	struct tracked *entry = tracked_at(sk);
	__u64 oldest = queue_end(queue, false);

	if (!entry)
		return 0;
	unread_watch(entry, oldest, BPF_CORE_READ(queue, qlen), control.sweep_time);
	if (!oldest)
		return 0;
	if (entry->kind == KIND_UNIX_LISTENER) {
		levels.accept_queue = entry->unread_length;
		levels.accept_ns = age_of(entry->unread_since);
		return 0;
	}
	levels.unread_ns = age_of(entry->unread_since);
	if (!control.sweep_ends_report)
		return 0;
	walked_packet = oldest;
	walk_end = (__u64)queue;
#pragma nounroll
	for (int i = 0; i < MOST_STEPS && queue_walk_on(); i++)
		;

	struct unix_skb_parms *parms = (void *)oldest + bpf_core_field_offset(struct sk_buff, cb);

	levels.unread_bytes = time_between(BPF_CORE_READ(parms, consumed), levels.unread_bytes);
	return 0;
}

/* Unread data is charged to its sender's buffer. Datagrams are also limited by their number. */
static __always_inline bool unix_has_no_room(__u64 sender, __u64 receiver, bool is_datagram)
{
	struct sock *to = (struct sock *)receiver;
	__u32 length = BPF_CORE_READ(to, sk_receive_queue.qlen);

	if (!length)
		return false;
	if (is_datagram && length > BPF_CORE_READ(to, sk_max_ack_backlog))
		return true;

	struct sock *from =
		sender ? (struct sock *)sender : BPF_CORE_READ(to, sk_receive_queue.next, sk);
	__s64 used = BPF_CORE_READ(from, sk_wmem_alloc.refs.counter);

	/* A writer that has found no room is woken only when three quarters of its buffer are free.
	 */
	return used && (used >= BPF_CORE_READ(from, sk_sndbuf) ||
			(4 * used > BPF_CORE_READ(from, sk_sndbuf) &&
			 BPF_CORE_READ(from, sk_socket, flags) & 1 << SOCK_NOSPACE));
}

static __always_inline bool unix_is_in_read(__u64 sk)
{
	return BPF_CORE_READ((struct sock *)sk, sk_socket, wq.flags) & SOCKWQ_ASYNC_WAITDATA;
}

static __always_inline bool has_unseen_reply(__u64 client)
{
	return !sees_arrivals && unix_has_unread(client);
}

__noinline int sweep_unix_request(__u64 sk)
{
	struct tracked *entry = tracked_at(sk);

	if (!entry)
		return 0;

	__u64 server = entry->is_server ? sk : entry->peer;
	__u64 client = entry->is_server ? entry->peer : sk;
	bool is_unread = unix_has_unread(server);

	/* The server has closed its end, or its half of it as a log collector does. */
	if (BPF_CORE_READ_BITFIELD_PROBED((struct sock *)client, sk_shutdown) & RCV_SHUTDOWN) {
		if (unix_peer(server) == client && unix_peer(client) == server)
			entry->messages = ONE_WAY_MESSAGES;
		else if (!entry->is_server && !has_unseen_reply(client))
			request_abandon(sk, control.sweep_epoch, entry->seen_at);
		return 0;
	}
	if (unix_has_no_room(client, server, false))
		entry->messages = ONE_WAY_MESSAGES;
	judge_request(entry,
		      !control.paused_at &&
			      (is_unread || (unix_is_in_read(client) && !unix_is_in_read(server))),
		      !entry->used_at || entry->used_at < control.resumed_at);
	return 0;
}

__noinline int sweep_unix(__u64 sk)
{
	struct tracked *entry = tracked_at(sk);

	if (!entry || entry->connecting_since)
		return true;
	/* A server that has closed keeps its entry until its last reply is seen. */
	if (entry->is_server && entry->asked_at && has_unseen_reply(entry->peer) &&
	    unix_peer_after_close(sk)) {
		tracked_flush(sk, control.sweep_epoch, control.sweep_ends_report);
		return true;
	}
	/* A hook may still be due for its last message, or be making an entry at that address. */
	if (!unix_is_current(sk))
		return !control.sweep_ends_report && !entry->is_missing++;
	entry->is_missing = 0;

	bool is_datagram = entry->kind == KIND_UNIX_DATAGRAM;

	sweep_unix_queue(sk);
	if (entry->kind == KIND_UNIX_LISTENER) {
		levels.is_listening = 1;
		levels.accept_limit = BPF_CORE_READ((struct sock *)sk, sk_max_ack_backlog);
	} else {
		if (unix_has_no_room(sk, entry->peer, is_datagram))
			count_sample(sk, COUNTER_SEND_BLOCKED_NS);
		if (unix_has_no_room(entry->peer, sk, is_datagram))
			count_sample(sk, COUNTER_RECEIVE_FULL_NS);
	}
	if (entry->kind == KIND_UNIX)
		sweep_unix_request(sk);
	tracked_flush(sk, control.sweep_epoch, control.sweep_ends_report);
	/* This keeps the name from being evicted. */
	if (control.sweep_ends_report && !bpf_map_lookup_elem(&unix_names, entry->key.flow.raddr))
		unix_address_save((struct unix_address *)entry->key.flow.raddr[1]);
	return true;
}

/* Adds the request that waits, if one does, to the report that ends. */
__noinline int sweep_request(__u64 key)
{
	struct tracked *entry = tracked_at(key);
	__u64 asked_at = entry ? entry->asked_at : 0, until = control.sweep_time;

	if (!entry || !asked_at)
		return 0;
	if (is_one_way(entry)) {
		levels.is_one_way = entry->kind != KIND_UDP_EXCHANGE || !entry->is_server;
		return 0;
	}
	if (entry->kind != KIND_TCP && control.paused_at)
		until = later_of(asked_at, entry->seen_at);
	levels.unanswered = entry->pending ? entry->pending : 1;
	levels.unanswered_ns = time_between(asked_at, until);
	levels.is_never_answered = !entry->has_had_reply && !is_dns(entry);
	if (levels.unanswered_ns < YOUNGEST_COUNTED_NS)
		return 0;
	tracked_count(key, control.sweep_epoch, COUNTER_WAITING_NS,
		      uncharged_wait(entry, asked_at, until));
	tracked_count(key, control.sweep_epoch, COUNTER_REQUESTS,
		      entry->is_counted ? 0 : levels.unanswered);
	entry->charged_until = until;
	entry->is_counted = 1;
	return 0;
}

static __always_inline bool has_levels(void)
{
	return levels.unanswered | levels.unread_bytes | levels.is_listening | levels.is_one_way |
	       levels.is_connecting;
}

__noinline int sweep_socket(__u64 key)
{
	struct tracked *entry = tracked_at(key);
	__u32 epoch = control.sweep_epoch;

	if (!entry) {
		bpf_map_delete_elem(&active, &key);
		/* A new socket at that address may have come in between. */
		if (tracked_at(key))
			bpf_map_update_elem(&active, &key, zeros, BPF_ANY);
		return 0;
	}
	if (entry->kind == KIND_IDLE_GROUP) {
		sweep_idle_group(entry, key);
		return 0;
	}
	if (is_still_idle(entry)) {
		if (!entry->group && !idle_park(key) && control.sweep_ends_report)
			tracked_count(key, epoch, COUNTER_CONNECTIONS, 1);
		return 0;
	}
	if (entry->group)
		tracked_wake(key);
	levels = (struct socket_levels){ 0 };

	bool is_open = entry->kind <= KIND_TCP_LISTENER   ? sweep_tcp(key)
		       : entry->kind == KIND_UDP          ? sweep_udp(key)
		       : entry->kind == KIND_UDP_EXCHANGE ? sweep_exchange(key)
							  : sweep_unix(key);

	if (!is_open) {
		tracked_retire(key, epoch);
		return 0;
	}
	if (entry->is_missing) {
		tracked_flush(key, epoch, control.sweep_ends_report);
	} else if (!control.sweep_ends_report) {
		if (can_park(entry))
			idle_park(key);
	} else {
		sweep_request(key);
		if (has_levels()) {
			/* This gives the socket's row a cell, without which it is not read. */
			tracked_add(key, epoch, PLACE(SERIES_COUNTERS, COUNTER_CONNECTIONS), 0, 0);
			levels.row = tracked_open_row(key, epoch);
			levels.owner = entry->process.owner.who.task;
			batch.levels[batch.level_count++ % SWEEP_BATCH] = levels;
		}
	}
	return 0;
}
