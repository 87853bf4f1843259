/* The threads of a target, found through procfs: the counterpart of bpf/filter.h, without root. */
#pragma once

#include "run/target.h"

struct census_thread {
	pid_t pid;
	pid_t tid;
	const struct thread_stat *process; /* of the leader */
	const struct thread_stat *stat;
	bool whole_process; /* all its threads are in the target */
};

/* Checks that procfs can answer for this target. */
int census_check(const struct target *target, struct error *error);

/* Visits each thread of the target, a process's threads together, and never rztool's own. */
void census_take(const struct target *target,
		 void (*visit)(void *context, const struct census_thread *thread), void *context);

/* Whether procfs hides other users' processes from the caller. */
bool census_is_partial(void);
