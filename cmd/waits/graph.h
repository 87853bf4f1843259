/*
 * The waits of one window, added up. A node is one process's waits for one thing. Its edges say
 * what the threads that it waited for were doing at that very time: running, or waiting in another
 * node.
 */
#pragma once

#include "report/hist.h"
#include "cmd/waits/wait.h"

enum activity {
	ACTIVITY_WAIT,
	ACTIVITY_CPU,
	ACTIVITY_RUNQ,
	ACTIVITY_THROTTLED,
	ACTIVITY_REMOTE,
};

struct edge {
	enum activity activity;
	struct node *node;        /* for ACTIVITY_WAIT */
	struct task_info process; /* with one of its threads as `tid`; zero for ACTIVITY_REMOTE */
	uint32_t global_pid;
	uint64_t ns;
	uint64_t guessed_ns; /* where only the process was known, and not which of its threads */
};

/* Futex waits that a fellow waiter ended; see convoy.h. */
struct handoffs {
	uint64_t count;
	uint64_t ns;
};

struct node {
	uint64_t id;
	struct task_info process; /* with the thread of the longest wait as `tid` */
	uint32_t global_pid;
	uint32_t process_threads;
	bool is_wanted;

	const struct wait *wait; /* the one that has most of the time, if any has */
	uint64_t wait_lead_ns;
	uint64_t longest_ns;
	uint64_t ns;
	uint64_t count;
	uint64_t threads;
	uint64_t answered_ns; /* of waits that something other than a timeout ended */
	uint64_t serving_ns;  /* while the thread owed a reply to a client */
	struct handoffs handoffs;
	struct handoffs swaps; /* those that went straight back to the thread that they came from */
	uint64_t retries;      /* wake-ups of one thread in a row, by one other of its pool */
	struct task_info retrier;

	/* Waits that no task ended are charged to the owner of the other end, when the window ends.
	 */
	uint64_t unowned_ns;
	__u64 peer_keys[PEER_KEYS];
	struct task_info owner; /* its id is 0 if there is none */

	VECTOR(struct edge *) edges;

	/* The rest is set when the window ends. */
	const struct edge *next; /* the main cause; NULL at a root */
	double next_share;
	bool is_convoy;
	bool is_busy;
	bool is_certain;
	bool is_deadlocked;
};

/* Blocked time under one combination of keys, before it is known which of it was idle. */
struct tally {
	struct who who;
	const struct wait *wait;
	struct node *node;      /* NULL if the graph was full */
	struct task_info waker; /* its id is 0 if there is none */
	bool is_unowned;        /* the node's owner stands for the waker */
	uint64_t stack;         /* with --stacks */
	uint64_t count;
	struct hist blocked;
};

/* All zero is empty. */
struct graph {
	VECTOR(struct node *) nodes;
	struct index nodes_by_id;
	struct index edges;
	struct index members; /* of nodes, for counting their threads */
	struct index tallies;
	struct tally other;
	size_t most_nodes;
	bool overflowed;
};

/* The process of a thread, with that thread as its `tid`. */
struct task_info process_of(const struct thread_facts *thread);

/* Adds the time to the node, which is made if need be. NULL if the graph is full. */
struct node *graph_add_wait(struct graph *graph, const struct thread_facts *thread,
			    const struct wait *wait, uint64_t ns);

/* Adds to the node's edge that is like `edge`. */
void graph_add_edge(struct graph *graph, struct node *from, const struct edge *edge);

/* Returns the tally with the keys of `like`, or `other` if there are too many. */
struct tally *graph_tally(struct graph *graph, unsigned int by, const struct tally *like);

void graph_clear(struct graph *graph);
