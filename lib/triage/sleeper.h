/* What procfs says about a thread that sleeps in a system call, and about who could wake it. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "system/process.h"

/* All zero where procfs does not say. */
struct sleeper {
	bool has_arguments;
	unsigned long long arguments[4];
	char file[PATH_MAX]; /* that the first argument names, if it is a descriptor */
	char wchan[128];
};

void sleeper_read(struct sleeper *sleeper, pid_t pid, pid_t tid);

/* Whether the process has the pipe, such as "pipe:[123]", open for writing or else for reading. */
bool holds_pipe_end(pid_t pid, const char *pipe, bool for_writing);

/* Adds all that do. This reads every process's descriptors. */
void list_pipe_holders(const char *pipe, bool for_writing, struct pids *holders);

bool descends_from(pid_t pid, pid_t ancestor);
