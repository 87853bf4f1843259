/* The living processes: their memory over time, and what they use of each limit. */
#pragma once

#include <stdbool.h>

#include "base/index.h"
#include "base/memory.h"
#include "bpf/top/abi.h"

#define GROWTH_STEPS 4

struct memory_use {
	int64_t rss_pages;
	int64_t anon_pages;
};

struct process {
	uint64_t id;
	uint32_t pid;
	uint32_t tid; /* a living thread, whose folder in procfs shows the process */
	char comm[COMM_SIZE];
	bool is_wanted;
	uint32_t threads;
	uint32_t cgroups[TOP_CONTROLLERS];
	struct top_process facts;
	struct memory_use now;
	struct memory_use before; /* at the start of the report */
	uint64_t io_bytes[2];     /* read and written since the limits were last read */

	uint32_t report; /* whose scan last found it */
	uint32_t step;   /* the same for a step of growth */
	uint32_t step_count;
	int64_t anon_at_steps[GROWTH_STEPS + 1]; /* the latest first */
};

struct processes {
	struct index by_id;
	VECTOR(struct process *) living; /* as of processes_settle() */
	VECTOR(struct process *) spare;  /* of those that have ended, for the next to start */
	uint32_t report;
	uint32_t step;
	uint64_t step_times[GROWTH_STEPS + 1]; /* the latest first */
};

/* NULL for a kernel thread, or a process that has gone. */
struct process *process_find(const struct processes *processes, uint64_t id);

/* Takes a thread of a report's scan. Returns its process, or NULL if the thread has no memory. */
struct process *processes_enter(struct processes *processes, const struct event_head *event);

/* Forgets a process that has ended, and returns the memory that it was last seen with. */
struct memory_use processes_end(struct processes *processes, uint64_t id);

/* After a report's scan: lists the living, and forgets the rest. */
void processes_settle(struct processes *processes);
void processes_next_report(struct processes *processes);

/* Each ends a step of growth: with the scan that was settled, or with one between two reports. */
void processes_step(struct processes *processes, uint64_t now);
void processes_step_with(struct processes *processes, const struct bytes *scan, uint64_t now);

/* The least growth in any step, in pages per second. Returns false without enough steps. */
bool process_steady_growth(const struct processes *processes, const struct process *process,
			   double *rate);

void processes_free(struct processes *processes);
