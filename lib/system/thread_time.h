/*
 * Splitting a thread's time into running, waiting for a CPU and sleeping, from samples of procfs.
 * The kernel books a wait only when it ends, so its figure alone shows a starved thread as asleep.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread_sample {
	uint64_t time_ns;
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t runs;
	uint64_t sleeps; /* needed only if it is runnable now, and has run since the last sample */
	bool runnable;
	bool runs_without_tick; /* it is on a nohz_full CPU now, so cpu_ns may be a second old */
};

/* Signed, because CPU time is booked at ticks and so can run ahead of the clock for a sample. */
struct thread_time {
	struct thread_sample last;
	int64_t cpu_ns;
	int64_t wait_ns;
	int64_t sleep_ns;
	int64_t unbooked_ns;     /* counted as waiting before the kernel booked it */
	int64_t unbooked_cpu_ns; /* the same for running */
	int64_t doubtful_ns; /* the latest sleep counted, which may turn out to have been waiting */
};

struct time_split {
	uint64_t cpu_ns;
	uint64_t wait_ns;
	uint64_t sleep_ns;
};

void thread_time_advance(struct thread_time *time, const struct thread_sample *now);

/* The split since the last call. Its parts add up to the time that passed. */
struct time_split thread_time_take(struct thread_time *time);
