/* The threads of a target, found through procfs: the counterpart of bpf/core/filter.h, without
 * root. */
#pragma once

#include "probe/target.h"

struct scanned_thread {
	pid_t pid;
	pid_t tid;
	const struct thread_stat *process; /* of the leader */
	const struct thread_stat *stat;
	bool whole_process; /* all its threads are in the target */
};

/* Checks that procfs can answer for this target. */
int proc_scan_check(const struct target *target, struct error *error);

/* Visits each thread of the target, a process's threads together, and never rztool's own. */
void proc_scan(const struct target *target,
	       void (*visit)(void *context, const struct scanned_thread *thread), void *context);

/* Whether procfs hides other users' processes from the caller. */
bool proc_scan_is_partial(void);
