/* Charges a wait to what the thread that it waited for was doing at the time. */
#pragma once

#include "cmd/waits/tracker.h"

struct charge {
	struct node *node;
	uint64_t waiter; /* the thread's id, or 0 */
	uint64_t since;
	uint64_t until;
	uint64_t ns;
	bool is_sample; /* of brief waits, which fill only a part of that time */
	bool is_open;
	bool is_guess;
};

void explain(struct tracker *tracker, const struct charge *charge, const struct thread *cause);

/* Adds a wait to those that the thread keeps for explain(). `waker` may be NULL. */
void remember_wait(struct thread *thread, struct node *node, const struct span *span,
		   uint64_t since, const struct thread *waker);
