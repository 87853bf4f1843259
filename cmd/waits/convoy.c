#include "cmd/waits/convoy.h"

#include "cmd/waits/tracker.h"

#define FEWEST_HANDOFFS 3

void convoy_follow(struct node *node, const struct span *span, struct thread *thread,
		   struct thread *waker)
{
	const struct wait *wait = span->wait;

	/* A holder may block, but neither for work nor for the lock itself. */
	if (wait->need == NEED_REQUEST || wait->group == thread->handoff.group)
		thread->handoff.group = 0;
	if (wait->kind != KIND_FUTEX || wait->need != NEED_INPUT || wait->is_parked || !waker)
		return;

	struct handoff *held = &waker->handoff;
	struct handoff handoff = { wait->group, span->until, waker->facts.who.task.id, wait->id,
				   false };

	if (held->group == wait->group) {
		bool is_swap = held->from == thread->facts.who.task.id && held->address != wait->id;
		struct handoffs *counts = is_swap ? &node->swaps : &node->handoffs;

		handoff.since = held->since;
		if (span->until - handoff.since >= span->ns / 2) {
			counts->ns += span->ns;
			counts->count += !held->was_passed;
		}
		held->was_passed = true;
	}
	thread->handoff = handoff;
}

/*
 * Two threads that wake each other on futexes of their own are a caller and its worker, unless
 * others wait at the same place. Those that never get the lock are known only at the end.
 */
bool convoy_is_shown(const struct node *node)
{
	struct handoffs swaps = node->threads > 2 ? node->swaps : (struct handoffs){ 0 };

	return node->handoffs.count + swaps.count >= FEWEST_HANDOFFS &&
	       node->handoffs.ns + swaps.ns >= node->answered_ns / 2;
}
