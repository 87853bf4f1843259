/*
 * Tells a convoy from an idle pool, for futexes that do not look like a mutex. In a convoy the lock
 * passes from waiter to waiter: a thread that was woken wakes the next waiter at the same place in
 * the program, and this goes on for as long as the others wait. In a pool a producer does the
 * waking, and a run of consumers that wake each other is over in a moment.
 */
#pragma once

#include "cmd/waits/graph.h"

struct handoff {
	uint64_t group; /* of the wait in which the thread got it; 0 if it has none */
	uint64_t since; /* when the unbroken run of handoffs began */
	uint64_t from;  /* the thread that passed it */
	uint64_t address;
	/* An unfair lock is often taken back at once, so the thread keeps a copy. */
	bool was_passed;
	uint64_t site; /* the group again, which stays when the thread gives the lock up */
};

struct span;
struct thread;
struct tracker;

/* For each wait that has ended. `waker` may be NULL. */
void convoy_follow(struct node *node, const struct span *span, struct thread *thread,
		   struct thread *waker);

bool convoy_is_shown(struct tracker *tracker, const struct node *node);
