/* Processes and threads, as procfs shows them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"
#include "system/thread_time.h"

struct pids {
	pid_t *items;
	size_t count;
	size_t capacity;
};

bool pids_have(const struct pids *pids, pid_t pid);

/* Both add to the list, and return -1 with errno if the folder cannot be read. */
int list_processes(struct pids *pids);
int list_threads(pid_t pid, struct pids *tids);

/* The part of /proc/PID/task/TID/stat that rztool uses. */
struct thread_stat {
	char comm[64];
	char state;
	bool is_exiting; /* or has exited */
	pid_t parent;
	int cpu;                  /* on which it last ran; -1 if unknown */
	uint64_t children_faults; /* minor ones, of those that it has waited for */
	uint64_t children_cpu_ns; /* of those that it has waited for, in whole ticks */
	uint64_t started_ns;      /* since boot, in whole ticks */
};

int thread_stat_parse(const char *text, struct thread_stat *stat);
int thread_stat_read(pid_t pid, pid_t tid, struct thread_stat *stat);

static inline bool thread_has_exited(const struct thread_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}

/*
 * The main thread or, once that has exited, the oldest other; 0 if none is left. Only the folder of
 * a living thread, /proc/TID, shows the process's memory, mappings and descriptors.
 */
pid_t living_thread(pid_t pid);

/* Of all its threads, the exited too; 0 if it has gone. */
uint64_t process_cpu_ns(pid_t pid);

/* Sets the time, by the clock since boot, and the three counts of /proc/PID/task/TID/schedstat. */
int schedstat_read(pid_t pid, pid_t tid, struct thread_sample *sample);

/* From /proc/loadavg; both are 0 without it. */
struct thread_counts {
	long runnable;
	long all;
};

struct thread_counts machine_threads(void);

/* A number in /proc/TID/status, or -1. */
long long thread_status_number(pid_t tid, const char *name);

/* Fills an empty list with the processes that descend from `root`. */
void list_descendants(pid_t root, struct pids *pids);

/* False when /proc is missing, or numbers processes as another pid namespace does. */
bool procfs_is_ours(void);
