/* What procfs says about a thread that sleeps in a system call, and about who could wake it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "bpf/abi/abi.h"
#include "base/index.h"
#include "system/process.h"

struct wchan {
	char text[128]; /* empty where procfs does not say */
};

struct wchan wchan_read(pid_t pid, pid_t tid);

/* Without a main thread that has exited, which procfs goes on counting. */
long long living_threads(pid_t pid);

/* The process itself or, once its main thread has exited, a thread that still shows its files. */
pid_t living_thread_of(pid_t pid);

/* False if there is no such process. */
bool process_name_read(pid_t pid, char comm[COMM_SIZE]);

/* Who holds each end of each pipe. All zero is empty. */
struct pipe_ends {
	struct index holders;
	bool was_read;
};

/* Whether the process has the pipe, such as "pipe:[123]", open for writing or else for reading. */
bool holds_pipe_end(pid_t pid, const char *pipe, bool for_writing);

/* Adds all that do. The first call reads every process's descriptors. */
void list_pipe_holders(struct pipe_ends *ends, const char *pipe, bool for_writing,
		       struct pids *holders);
void pipe_ends_free(struct pipe_ends *ends);

bool descends_from(pid_t pid, pid_t ancestor);
