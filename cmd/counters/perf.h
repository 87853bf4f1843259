/* A group of perf events, counted together and read in one call. */
#pragma once

#include <sys/types.h>

#include "system/procfs.h"

#define MOST_IN_GROUP 8
#define MOST_CORE_KINDS 8
#define NO_PICK MOST_PICKS

/* The PMUs of a processor with several kinds of core. The count is 0 for any other. */
struct core_kinds {
	uint32_t types[MOST_CORE_KINDS];
	size_t count;
};

const struct core_kinds *core_kinds(void);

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
	struct perf_group *next_kind; /* the same events, for another kind of core */
};

/* Both return 0 or an errno. A task's hardware event is opened for every kind of core. */
int perf_group_add(struct perf_group *group, struct perf_place place, uint32_t type,
		   uint64_t config, size_t pick);
int perf_group_read(struct perf_group *group);

/* Adds the reading of the same events on another kind of core. */
void perf_reading_add_kind(struct perf_reading *sum, const struct perf_reading *kind);

/*
 * The counts as of the latest read. What each grew by is scaled up for the time that the group was
 * off the PMU. A group that has waited and never run has nothing present.
 */
void perf_group_record(struct perf_group *group, struct record *record);

/* The time since it last ran for which it has waited for the PMU, and so has no estimate. */
static inline uint64_t perf_group_waiting_ns(const struct perf_group *group)
{
	uint64_t now = group->now.enabled_ns, last = group->last.enabled_ns;

	return now > last ? now - last : 0;
}

void perf_group_close(struct perf_group *group);
