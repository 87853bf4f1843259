/*
 * Follows the threads of a target through repeated samples of their schedstat files.
 *
 * Each is followed by itself, so threads that come and go cannot make a sum go backwards. The CPU
 * time of those that ended between samples is recovered from the process's own clock. A thread that
 * calls exec takes the main thread's id; it is known by its counts, and its past is not charged
 * again.
 */
#pragma once

#include "bpf/abi/abi.h"
#include "base/index.h"
#include "probe/target.h"
#include "system/thread_time.h"

struct sampled_process {
	pid_t pid;
	uint64_t started_ns;
	char comm[COMM_SIZE];
	uint64_t clock_ns; /* its CPU clock at the last sample, which counts exited threads too */
	int64_t unseen_cpu_ns; /* on that clock, and in none of the sampled threads */
	uint64_t children_cpu_ns;
	uint64_t pass; /* the last that met it */
	bool whole;

	/* Of the latest pass. An exec from another thread ends all others, and takes the main one's
	 * id. */
	struct sampled_thread *leader; /* if its sample waits until the others are known */
	struct thread_sample leader_sample;
	const struct sampled_thread *caller; /* the departed thread that the sample fits best */
	bool has_older_threads;              /* than the latest pass, beside the main one */
};

struct sampled_thread {
	struct sampled_process *process;
	pid_t tid;
	char comm[COMM_SIZE];
	struct thread_time time;
	uint64_t late_cpu_ns; /* sampled after the last report's end, and owed to the next */
	uint64_t pass;
	bool exited;
};

/* All zero but for the target, to begin with. */
struct thread_sampler {
	const struct target *target;
	struct index processes;
	struct index threads;
	uint64_t pass;
	uint64_t last_pass_ns;
	uint64_t ended_children_cpu_ns; /* of processes that the sampled ones waited for */
	bool has_met_tickless;          /* a thread that could run on a nohz_full CPU */
	uint64_t pass_cost_ns;          /* in CPU time */
};

int thread_sampler_check(const struct target *target, struct error *error);
void thread_sampler_pass(struct thread_sampler *sampler);

/* Forgets the threads and processes that the last two passes did not meet. */
void thread_sampler_prune(struct thread_sampler *sampler);
void thread_sampler_free(struct thread_sampler *sampler);
