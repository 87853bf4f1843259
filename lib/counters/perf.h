/* A group of perf events, counted together and read in one call. */
#pragma once

#include <sys/types.h>

#include "counters/procfs.h"

#define MOST_IN_GROUP 8

enum perf_reach {
	REACH_ONE,     /* a thread, a CPU, or a cgroup on a CPU */
	REACH_THREADS, /* and the threads that it starts */
	REACH_FAMILY,  /* and the processes too */
	REACH_PROGRAM, /* our own descendants, each from its exec */
};

struct perf_place {
	pid_t task; /* -1 for all on the CPU */
	int cpu;    /* -1 for wherever the task runs */
	int cgroup; /* the descriptor of its folder, or -1 */
	enum perf_reach reach;
	bool user_only;
};

/* As the kernel writes it. */
struct perf_reading {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
	uint64_t values[MOST_IN_GROUP];
};

/* All zero is empty. */
struct perf_group {
	int fds[MOST_IN_GROUP];
	size_t picks[MOST_IN_GROUP]; /* where each event goes in a record */
	size_t count;
	struct perf_reading now, last;
	uint64_t scaled[MOST_IN_GROUP];
	bool was_scaled;
};

/* Returns 0 or an errno. */
int perf_group_add(struct perf_group *group, struct perf_place place, uint32_t type,
		   uint64_t config, size_t pick);
int perf_group_read(struct perf_group *group);

/*
 * The counts as of the latest read. What each grew by is scaled up for the time that the group was
 * off the PMU. A group that has waited and never run has nothing present.
 */
void perf_group_record(struct perf_group *group, struct record *record);
void perf_group_close(struct perf_group *group);
