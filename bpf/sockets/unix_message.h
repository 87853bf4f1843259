/*
 * Requests and replies on a Unix socket. What one end sends reaches the other at once, so a message
 * moves the entries of both.
 *
 * The hook for a message runs after it is in the queue, and holds no lock. If the sender is held up
 * then, a receiver that is awake can read the message and send the next one, whose hook overtakes
 * this one. The two queues show that afterwards. Before Linux 6.3 the hook runs in the reader,
 * where nothing can overtake it, and those kernels may lack the atomic exchange.
 */
#pragma once

#include "bpf/sockets/unix.h"

struct unix_message {
	__u64 receiver;
	__u64 sender;
	__u64 time;
	bool is_in_sender; /* where the hook runs; a constant */
};

__noinline int unix_is_overtaken(__u64 receiver, __u64 sender)
{
	return !unix_has_unread(receiver) && unix_has_unread(sender);
}

/* Returns the old value. It is also a fence, so of two hooks that race, one sees the other. */
static __always_inline bool swap_spare_reply(struct tracked *entry, bool has_one)
{
	return __sync_lock_test_and_set(&entry->has_spare_reply, has_one);
}

static __always_inline void unix_on_request(struct tracked *entry, __u64 sk,
					    const struct window *window,
					    const struct unix_message *request)
{
	ONCE(entry->earlier_asked_at) = ONCE(entry->asked_at);
	ONCE(entry->asked_at) = request->time;
	entry->messages += !entry->has_had_reply;
	/* The reply is there before the request's call returns, so the client does not wait. */
	if (request->is_in_sender && UNLIKELY(swap_spare_reply(entry, false)) &&
	    unix_is_overtaken(request->receiver, request->sender))
		request_answer_slowly(sk, window->epoch, request->time, true);
}

/* If no request waits, the reply is left for the hook of one that it may have overtaken. */
static __always_inline bool meets_request(struct tracked *entry, const struct unix_message *reply)
{
	if (LIKELY(ONCE(entry->asked_at)))
		return true;
	if (!reply->is_in_sender)
		return false;
	swap_spare_reply(entry, true);
	return ONCE(entry->asked_at) && swap_spare_reply(entry, false);
}

/* Whether the client has read this reply and asked again. A time from before a pause is stale. */
static __always_inline bool meets_next_request(const struct tracked *entry,
					       const struct unix_message *reply)
{
	return reply->is_in_sender &&
	       UNLIKELY(ONCE(entry->earlier_asked_at) > control.resumed_at) &&
	       unix_is_overtaken(reply->receiver, reply->sender);
}

static __always_inline void unix_on_reply(struct tracked *entry, __u64 sk,
					  const struct window *window,
					  const struct unix_message *reply)
{
	entry->has_had_reply = 1;
	if (!meets_request(entry, reply))
		return;
	if (UNLIKELY(request_is_stale(entry))) {
		request_clear(entry);
		return;
	}
	if (meets_next_request(entry, reply))
		entry->asked_at = entry->earlier_asked_at;
	request_answer(entry, sk, window, reply->time);
	if (reply->is_in_sender)
		swap_spare_reply(entry, false);
	/* The next request may also have come just now, and been cleared with this one. */
	if (meets_next_request(entry, reply))
		entry->asked_at = reply->time;
}

static __always_inline void unix_on_bytes(struct tracked *entry, __u64 sk,
					  const struct window *window, bool is_request,
					  const struct unix_message *message)
{
	entry->used_at = message->time;
	if (is_request)
		unix_on_request(entry, sk, window, message);
	else
		unix_on_reply(entry, sk, window, message);
}

/* Datagrams are only counted. Either end may have closed by the time that the hook runs. */
static __always_inline void unix_on_message(const struct window *window, __u64 receiver,
					    bool is_in_sender)
{
	__u32 weight = weight_of(HOOKS_OF_PACKETS);
	bool is_tracked = LIKELY(unix_is_current(receiver)) || unix_peer_after_close(receiver) ||
			  unix_track(receiver, window->epoch, weight);
	struct tracked *to = is_tracked ? tracked_at(receiver) : NULL;

	if (!to || to->kind == KIND_UNIX_LISTENER)
		return;
	to->arrivals++;
	if (to->kind == KIND_UNIX_DATAGRAM) {
		if (window_is_open(window))
			__sync_fetch_and_add(&to->datagrams, weight);
		return;
	}

	__u64 sender = to->peer;
	struct tracked *from = tracked_at(sender);

	if (UNLIKELY(!from) || UNLIKELY(from->inode != to->inode)) {
		from = unix_track(sender, window->epoch, weight) ? tracked_at(sender) : NULL;
		if (!from)
			return;
	}
	if (UNLIKELY(!is_owned_by_current(is_in_sender ? from : to)))
		tracked_claim(is_in_sender ? sender : receiver);

	struct unix_message message = { receiver, sender, bpf_ktime_get_ns(), is_in_sender };

	unix_on_bytes(to, receiver, window, to->is_server, &message);
	unix_on_bytes(from, sender, window, to->is_server, &message);
}
