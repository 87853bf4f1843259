/*
 * From the kernel's counts for each thread to what each row used in one report. Its arrays only
 * grow, so a report allocates little once it has seen the machine at its fullest.
 */
#pragma once

#include <stdbool.h>

#include "base/index.h"
#include "base/memory.h"
#include "cmd/top/cgroup_tree.h"
#include "cmd/top/processes.h"

/* One row to be. */
struct usage {
	struct who who;
	uint64_t used[EVENT_VALUES]; /* by enum top_value */
	uint64_t exited_cpu_ns;
	uint64_t throttled_ns;
	uint64_t busiest_cpu_ns;
	uint32_t busiest_tid;
	uint32_t memory_cgroup; /* of its living threads */
	bool has_many_memory_cgroups;
	struct memory_use memory;
	struct memory_use growth;
	uint64_t process; /* that of `who` */
	uint64_t key;
	uint64_t memory_of; /* the last process whose memory was looked at */
	uint32_t exits;
	uint32_t threads[TOP_STATES]; /* that the scan found, by state */
	bool is_shortlisted;
};

/* What the threads of one row and one cgroup of the cpu controller waited for a CPU. */
struct cpu_wait {
	size_t row; /* for ledger_row_of_wait() */
	uint32_t cgroup;
	uint64_t runq_ns;
};

struct known_thread;

struct ledger {
	unsigned int by;
	bool without_kernel;
	size_t max_rows;
	struct cgroup_tree *target_cgroups; /* if set, those of wanted threads are marked in it */
	bool is_open;                       /* until then, counts are only baselines */

	unsigned int has; /* TOP_HAS_* */
	VECTOR(struct usage) rows;
	struct usage other; /* exited threads that found no room */
	struct usage total;
	bool has_other;
	VECTOR(struct cpu_wait) waits; /* of unwanted threads too */
	struct processes processes;

	VECTOR(struct known_thread) threads;
	struct index thread_positions;
	struct index row_positions;
	struct index wait_positions;
	struct index memory_counted;
	size_t last_scanned; /* a position in `threads` */
	size_t dead_threads;
	uint32_t report;
};

void ledger_enter(struct ledger *ledger, const struct event_head *event);

/* NULL for a wait of threads that are not wanted. */
struct usage *ledger_row_of_wait(struct ledger *ledger, const struct cpu_wait *wait);

/* Joins the rows that differ only in their cgroups, where `key_of` gives those the same key. */
void ledger_join_cgroups(struct ledger *ledger, uint64_t (*key_of)(void *context, uint64_t cgroup),
			 void *context);

/* Empties the rows, and forgets the threads that have gone. */
void ledger_next_report(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

enum top_state usage_state(const struct usage *usage);
uint32_t usage_living_threads(const struct usage *usage);
