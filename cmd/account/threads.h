/* From readings of each thread's usage to what it has cost since the last one. */
#pragma once

#include "cmd/account/groups.h"

/* All zero is empty. */
struct thread_usages {
	struct index by_thread;
	uint64_t reports;
};

/* Without `groups`, the thread's time so far is left out: the window opens here. */
void thread_usages_take(struct thread_usages *usages, const struct thread_record *reading,
			struct groups *groups);

/* After each report: forgets the threads whose last reading never came. */
void thread_usages_retire(struct thread_usages *usages);
void thread_usages_free(struct thread_usages *usages);
