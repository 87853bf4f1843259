/*
 * Requests and replies, for every kind of socket. A socket either has a request that waits, since
 * `asked_at`, or has none. Bytes from the client set that time, and the first byte back ends it.
 */
#pragma once

#include "bpf/sockets/tracked.h"

/* A last message that the close follows sooner than this is a goodbye, and no request. */
#define SHORTEST_ABANDONED_NS (10 * NS_PER_MS)
/* A client that has sent so many messages with no reply does not expect one. */
#define ONE_WAY_MESSAGES 6

static __always_inline bool is_dns(const struct tracked *entry)
{
	return entry->key.proto == PROTO_UDP &&
	       (entry->is_server ? entry->key.flow.lport : entry->key.flow.rport) == DNS_PORT;
}

static __always_inline bool is_one_way(const struct tracked *entry)
{
	return !entry->has_had_reply && entry->messages >= ONE_WAY_MESSAGES;
}

static __always_inline void request_begin(struct tracked *entry, __u64 at)
{
	entry->asked_at = at;
	entry->is_calm = 0;
	entry->was_used = 1;
}

static __always_inline void request_clear(struct tracked *entry)
{
	entry->asked_at = 0;
	entry->is_counted = 0;
	entry->pending = 0;
}

/* The part of a wait that no report has yet. */
static __always_inline __u64 uncharged_wait(const struct tracked *entry, __u64 since, __u64 until)
{
	return time_between(later_of(later_of(since, entry->charged_until), control.window_start),
			    until);
}

__noinline int request_list(__u64 key, __u32 epoch, __u64 reply_ns)
{
	struct tracked *entry = tracked_at(key);
	struct window window = { .epoch = epoch };

	if (!entry || !config.list_events || !key_is_chosen(&entry->key) ||
	    (config.filters && !entry->process.owner.wanted))
		return 0;

	struct event *event = event_reserve(&window, NULL, &entry->key, reply_ns);

	if (!event)
		return 0;
	event->key.is_server = entry->is_server;
	event->head.who = entry->process.owner.who;
	event_submit(event);
	return 0;
}

/*
 * The whole of request_answer(). A reply that is not `is_timed` is known only to have been quick,
 * and is left out of the distribution.
 */
__noinline int request_answer_slowly(__u64 key, __u32 epoch, __u64 at, __u32 is_timed)
{
	struct tracked *entry = tracked_at(key);

	if (!entry || !entry->asked_at)
		return 0;

	__u64 reply_ns = time_between(entry->asked_at, at);
	/* A quick reply from a pause is not in the sample, even if it is found only now. */
	__u64 weight = reply_ns >= control.long_reply_ns     ? 1
		       : is_light && at < control.resumed_at ? 0
							     : weight_of(HOOKS_OF_PACKETS);
	__u64 waited = weight * uncharged_wait(entry, entry->asked_at, at);
	__u64 requests = entry->is_counted && weight ? weight - 1 : weight;

	if (is_timed && weight) {
		tracked_measure(key, epoch, SERIES_REPLY, reply_ns, weight);
		tracked_count(key, epoch, COUNTER_SAMPLED_REPLY_NS, (weight - 1) * reply_ns);
		waited -= weight * reply_ns;
		requests -= weight;
	}
	tracked_count(key, epoch, COUNTER_WAITING_NS, waited);
	tracked_count(key, epoch, COUNTER_REQUESTS, requests);
	if (is_timed && is_over(reply_ns) && epoch_is_open(epoch))
		request_list(key, epoch, reply_ns);
	request_clear(entry);
	entry->has_had_reply = 1;
	return 0;
}

/* For the hooks of packets, at the first byte of a reply. */
static __always_inline void request_answer(struct tracked *entry, __u64 key,
					   const struct window *window, __u64 now)
{
	__u64 asked_at = entry->asked_at, reply_ns = now - asked_at;

	if (UNLIKELY(config.list_events) || UNLIKELY(weight_of(HOOKS_OF_PACKETS) != 1) ||
	    UNLIKELY(entry->is_counted) || UNLIKELY(asked_at < control.window_start) ||
	    UNLIKELY(asked_at > now) || UNLIKELY(window->epoch == EPOCH_BEFORE)) {
		request_answer_slowly(key, window->epoch, now, true);
		return;
	}
	entry->asked_at = 0;
	entry->has_had_reply = 1;
	row_add_at(tracked_row(entry, key, window->epoch), window->epoch, window->cpu,
		   PLACE(SERIES_REPLY, grid_index(reply_ns)), 1, reply_ns);
}

/* No reply will come to the request that waits, if one does. */
__noinline int request_abandon(__u64 key, __u32 epoch, __u64 at)
{
	struct tracked *entry = tracked_at(key);

	if (!entry || !entry->asked_at)
		return 0;

	__u64 count = entry->pending ? entry->pending : 1;

	if (!is_one_way(entry) &&
	    (is_dns(entry) || time_between(entry->asked_at, at) >= SHORTEST_ABANDONED_NS)) {
		tracked_count(key, epoch, COUNTER_ABANDONED, count);
		tracked_count(key, epoch, COUNTER_REQUESTS, entry->is_counted ? 0 : count);
		tracked_count(key, epoch, COUNTER_WAITING_NS,
			      uncharged_wait(entry, entry->asked_at, at));
	}
	request_clear(entry);
	return 0;
}

/*
 * UDP and Unix sockets keep no counters by which to tell that a reply came during a pause. So their
 * request is believed only if it was seen to wait since then.
 */
static __always_inline bool request_is_stale(const struct tracked *entry)
{
	return later_of(entry->asked_at, entry->seen_at) < control.resumed_at;
}

/* The socket has been closed, at some time after it was last seen. */
__noinline int tracked_retire(__u64 key, __u32 epoch)
{
	struct tracked *entry = tracked_at(key);

	if (!entry)
		return 0;
	/* A reply could have come unseen only if a pause began after the last look. */
	if (!control.paused_at && !request_is_stale(entry))
		request_abandon(key, epoch, entry->seen_at);
	else if (is_dns(entry) && entry->seen_at > entry->asked_at)
		request_abandon(key, epoch, entry->seen_at);
	tracked_flush(key, epoch, true);
	if (entry->kind == KIND_TCP_LISTENER || entry->kind == KIND_UDP)
		port_forget(entry);
	bpf_map_delete_elem(&sockets, &key);
	return 0;
}

/* Keeps `unread_since` for a queue whose oldest packet is `head`. It may only be too late. */
static __always_inline void unread_watch(struct tracked *entry, __u64 head, __u32 length, __u64 now)
{
	/* A later packet can have the same address, but then more have come than the queue grew. */
	if (head != entry->unread_mark || length < entry->unread_length ||
	    entry->arrivals - entry->unread_arrivals > length - entry->unread_length)
		entry->unread_since = now;
	entry->unread_mark = head;
	entry->unread_length = length;
	entry->unread_arrivals = entry->arrivals;
}

/* The row that failed last in each place, while connects are sampled. */
static __u64 failed_rows[256];

/* One failure in a sample may be the only one, so the first of a row stands only for itself. */
__noinline int is_first_failure(__u64 key, __u32 epoch)
{
	__u64 row = tracked_open_row(key, epoch), place = row >> 56;
	bool is_first = failed_rows[place] != row;

	failed_rows[place] = row;
	return is_first;
}
