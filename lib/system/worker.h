/*
 * Work on files that may never answer: on a dead FUSE or NFS mount, a frozen filesystem, a stalled
 * terminal. A worker does it, and the caller decides how long to wait.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/*
 * Put this first in a struct that holds all that the work needs. Until the job is done, that
 * struct is the worker's: the caller must neither touch nor free it. Work must not print.
 */
struct io_job {
	void (*run)(struct io_job *job);
	uint32_t is_running;
	pid_t worker;
	uint64_t seen_at;
	uint64_t seen_cpu_ns;
	uint64_t stalled_ns; /* since the worker last ran */
	uint64_t blocked_ns; /* in all, as far as somebody has waited for it */
};

/* A worker that only lacks a CPU is not blocked, and is waited for. */
struct patience {
	uint64_t stall_ns;   /* for one file operation */
	uint64_t blocked_ns; /* for all of them; each wait takes its share off */
};

/* Without this, or where no process can be started, io_job_start() does the work itself. */
void workers_enable(void);

void io_job_start(struct io_job *job, void (*run)(struct io_job *job));

/* Also true of a job of zeros, which was never started. */
bool io_job_is_done(const struct io_job *job);

/* Waits for a few milliseconds at most, and brings the job's times up to date. True once done. */
bool io_job_poll(struct io_job *job);

/* Returns false if patience ran out first. */
bool io_job_await(struct io_job *job, struct patience *patience);

/* For a path that the user gave, before it is used: fails if its filesystem does not answer. */
int path_check_answers(const char *path, struct error *error);

/* Whether the process is rztool or one of its workers. */
bool is_own_process(pid_t pid);

/* Ends the workers. If one is still blocked, this exits with the status and leaves it behind. */
void workers_finish(int status);

/* Exits at once, from any thread. */
_Noreturn void workers_abandon(int status);
