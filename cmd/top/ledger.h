/*
 * From the kernel's counts for each thread to what each row used in one report. Its arrays only
 * grow, so it allocates nothing once it has seen the machine at its fullest.
 */
#pragma once

#include <stdbool.h>

#include "base/index.h"
#include "base/memory.h"
#include "bpf/top/abi.h"

/* One row to be. */
struct usage {
	struct who who;
	uint64_t used[EVENT_VALUES]; /* by enum top_value */
	uint64_t exited_cpu_ns;
	uint64_t rss_pages;
	uint64_t key;
	uint64_t memory_of; /* the last process whose memory was looked at */
	uint32_t exits;
	uint32_t threads[TOP_STATES]; /* that the scan found, by state */
	bool is_shortlisted;
};

struct known_thread;

struct ledger {
	unsigned int by;
	bool without_kernel;
	size_t max_rows;
	bool is_open; /* until then, counts are only baselines */

	unsigned int has; /* TOP_HAS_* */
	VECTOR(struct usage) rows;
	struct usage other; /* exited threads that found no room */
	struct usage total;
	bool has_other;

	VECTOR(struct known_thread) threads;
	struct index thread_positions;
	struct index row_positions;
	struct index memory_counted;
	size_t last_scanned; /* a position in `threads` */
	size_t dead_threads;
	uint32_t report;
};

/* For loader_take_events(). */
void ledger_enter(void *context, const struct event_head *event);

/* Empties the rows, and forgets the threads that have gone. */
void ledger_next_report(struct ledger *ledger);
void ledger_free(struct ledger *ledger);

enum top_state usage_state(const struct usage *usage);
uint32_t usage_living_threads(const struct usage *usage);
