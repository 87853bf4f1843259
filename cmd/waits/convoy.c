#include "cmd/waits/convoy.h"

#include <ctype.h>
#include <string.h>

#include "cmd/waits/tracker.h"

#define FEWEST_HANDOFFS 3
#define FEWEST_RETRIES 10
#define FEWEST_STARVED 3

/* The threads of one pool have one name but for the number at its end. */
static bool are_of_one_pool(const struct task_info *a, const struct task_info *b)
{
	size_t stem = strnlen(a->comm, sizeof(a->comm) - 1);

	while (stem && isdigit((unsigned char)a->comm[stem - 1]))
		stem--;
	return stem && isdigit((unsigned char)a->comm[stem]) &&
	       strncmp(a->comm, b->comm, stem) == 0 && isdigit((unsigned char)b->comm[stem]) &&
	       a->pid == b->pid;
}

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
	struct handoff handoff = { wait->group, span->until, waker->facts.who.task.id,
				   wait->id,    false,       wait->group };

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
	if (thread->handoff.from == handoff.from && wait->group == thread->handoff.site &&
	    are_of_one_pool(&thread->facts.who.task, &waker->facts.who.task)) {
		/* One of their own takes the lock back each time, before the woken one can. */
		node->retries += node->retrier.id == thread->facts.who.task.id;
		node->retrier = thread->facts.who.task;
	}
	thread->handoff = handoff;
}

/* The others of the retrier's pool that have slept on a futex through many of its retries. */
static size_t count_starved(struct tracker *tracker, const struct node *node)
{
	struct thread *thread;
	size_t count = 0;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));)
		count += thread->open.wait && thread->open.wait->kind == KIND_FUTEX &&
			 thread->open.ns >= node->answered_ns / node->count * FEWEST_RETRIES &&
			 are_of_one_pool(&node->retrier, &thread->facts.who.task);
	return count;
}

/*
 * Two threads that wake each other on futexes of their own are a caller and its worker, unless
 * others wait at the same place. Those that never get the lock are known only at the end.
 */
bool convoy_is_shown(struct tracker *tracker, const struct node *node)
{
	struct handoffs swaps = node->threads > 2 ? node->swaps : (struct handoffs){ 0 };

	if (node->count && node->retries >= FEWEST_RETRIES && 2 * node->retries >= node->count &&
	    count_starved(tracker, node) >= FEWEST_STARVED)
		return true;
	return node->handoffs.count + swaps.count >= FEWEST_HANDOFFS &&
	       node->handoffs.ns + swaps.ns >= node->answered_ns / 2;
}
