/* From readings of each thread's ledger to what it has cost since the last one. */
#pragma once

#include "cmd/account/groups.h"

/* All zero is empty. */
struct thread_ledgers {
	struct index by_thread;
	uint64_t reports;
};

/* Without `groups`, the thread's time so far is left out: the window opens here. */
void thread_ledgers_take(struct thread_ledgers *ledgers, const struct thread_record *reading,
			 struct groups *groups);

/* After each report: forgets the threads whose last reading never came. */
void thread_ledgers_retire(struct thread_ledgers *ledgers);
void thread_ledgers_free(struct thread_ledgers *ledgers);
