/* What the kernel function that a thread sleeps in says about its wait. */
#pragma once

#include "cmd/threads/snapshot.h"

/* Whether a sleeper awaits a filesystem's answer, and so is not idle. The wchan may be NULL. */
bool waits_for_filesystem(const char *wchan, struct syscall_id call);

/*
 * For procfs, which tells only what a descriptor names now. False if the thread cannot be waiting
 * on that file. `link` is the descriptor's path in procfs, and `name` what it points to.
 */
bool file_fits_wait(const struct thread_snapshot *thread, const char *link, const char *name);
