/* What a tracer must know about particular system calls, by name, so that it holds in every ABI. */
#pragma once

#include <stdbool.h>

enum syscall_kind {
	SYSCALL_ORDINARY,
	SYSCALL_IDLE, /* waits for work rather than doing any */
	SYSCALL_NO_RETURN,
	SYSCALL_SIGRETURN,
	SYSCALL_FORK,
	SYSCALL_EXEC,
};

enum syscall_kind syscall_kind(const char *name);

/* As error_ends_idle_wait(), by a name such as "EAGAIN". */
bool errno_name_ends_idle_wait(const char *name);

/* Whether the call can wait for a lock on a file, which another process holds. */
bool syscall_locks_file(const char *name);

/* Which argument, from 1, is the path that the call looks up; 0 if none. */
unsigned int syscall_path_argument(const char *name);

/* The list is of words, with a space before and after every one. */
bool syscall_is_in(const char *list, const char *name);
