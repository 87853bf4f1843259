/*
 * Follows each thread through its records, in the order of time. It joins a wait that timed out
 * with its sequel, cuts waits at the edges of the window, and adds them to the graph. Each thread
 * keeps its latest waits, so that a wait which it ends can be charged to what it did meanwhile.
 */
#pragma once

#include "cmd/waits/convoy.h"
#include "cmd/waits/graph.h"

#define HISTORY_LENGTH 12

/* One wait, or the brief waits that one sample stands for. */
struct span {
	const struct wait *wait; /* NULL if there is none */
	uint64_t since;          /* may lie before the window */
	uint64_t until;
	uint64_t ns;       /* blocked, within the window */
	uint64_t total_ns; /* blocked, in all */
	uint64_t count;    /* of waits that ended */
	uint32_t flags;    /* WAIT_* */
	uint64_t site;
	uint64_t stack;
	uint64_t asked_at;
	uint64_t cpu_ns; /* of the thread, at the end */
	__u64 peer_keys[PEER_KEYS];
};

struct past_wait {
	struct node *node;
	uint64_t since;
	uint64_t until;
	uint64_t ns;
	uint64_t waker_thread;
	uint64_t waker_process;
};

struct thread {
	struct thread_facts facts; /* the latest */
	bool is_wanted;
	bool is_alive; /* it was seen in this window */

	/* Its counters when the window began, or 0 if it is younger. */
	uint64_t first_cpu_ns;
	uint64_t first_runq_ns;
	uint64_t first_throttled_ns;
	uint64_t blocked_ns; /* in this window, in waits that are NEED_BLOCKED */

	uint64_t asleep_since; /* by the opening scan, until its first wake-up */
	uint64_t brief_ns;     /* these two are the parts of its sums that have been counted */
	uint64_t brief_count;
	uint64_t brief_until;
	const struct wait *brief_wait; /* the latest sample */
	uint64_t brief_stack;
	struct task_info brief_waker;
	bool has_sample;

	uint64_t answered_request; /* the asked_at of the latest wait that data ended */
	struct span pending;       /* it timed out, and may resume */
	struct handoff handoff;

	struct past_wait *history; /* a ring of HISTORY_LENGTH, or NULL */
	size_t history_count;

	/* The rest is set when the window ends. */
	const struct wait_record *open_record; /* NULL if it was awake */
	struct span open;
	struct node *open_node;
	VECTOR(struct thread *) holders; /* each of which could end the open wait */
	struct thread *holder;           /* the likeliest, or NULL */
	bool holder_is_exact;            /* else only its process is certain */
	bool is_summed;
	bool is_resolved;
	bool is_stuck;
	bool is_in_cycle;
};

/* A wait for `events`, or for `in_flight` because it began before the window. */
struct single_wait {
	struct who who;
	struct span span;
	struct node *node;
	struct task_info waker;
	char *object;
};

struct single_waits {
	struct single_wait *items;
	size_t count;
	size_t capacity;
};

/* All zero is empty. */
struct tracker {
	unsigned int by;
	bool has_target; /* the user chose processes */
	bool scan_is_partial;
	bool lists_events;
	uint64_t over_ns;
	uint64_t opened_at;
	uint64_t start; /* of this window; 0 before the first */

	struct index threads; /* by id */
	struct catalog catalog;
	struct graph graph;
	struct single_waits events;
	struct single_waits early;
	uint64_t waits_dropped; /* from `events`, or altogether */
	uint64_t early_omitted;
};

/* Takes any record but those of the closing scan. */
void tracker_take(struct tracker *tracker, const struct wait_record *record);

/*
 * When the window has ended at `end`: takes a record of the scan, or of a wait that ended later.
 * The record must last until tracker_restart().
 */
void tracker_take_closing(struct tracker *tracker, const struct wait_record *record, uint64_t end);

/* After those: adds the waits that go on to the nodes. */
void tracker_close(struct tracker *tracker, uint64_t end);

/* Counts the span in the rows. `waker` may be NULL. */
void tracker_tally(struct tracker *tracker, const struct thread *thread, const struct span *span,
		   struct node *node, const struct task_info *waker);

/* Forgets the window that has ended, and begins the next. */
void tracker_restart(struct tracker *tracker, uint64_t start);
void tracker_free(struct tracker *tracker);

/* Iterates over the threads, with `*position` at 0 to begin. NULL at the end. */
struct thread *tracker_next_thread(const struct tracker *tracker, size_t *position);
