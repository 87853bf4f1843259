/* What some threads or actions cost, added up. */
#pragma once

#include <stdint.h>

#include "bpf/account/abi.h"
#include "base/memory.h"

struct call_time {
	uint64_t ns;
	uint16_t key; /* a CALL_KEY */
};

struct work_time {
	const char *function; /* NULL if unknown; one address has one pointer */
	uint64_t count;
	uint64_t run_ns;
	uint64_t wait_ns;
};

/* All zero is empty. */
struct cost {
	uint64_t count;
	struct usage usage;
	VECTOR(struct call_time) calls;
	VECTOR(struct work_time) work;
};

void cost_add_call(struct cost *cost, uint16_t key, uint64_t ns);
void cost_add_work(struct cost *cost, const struct work_time *work);
void cost_add(struct cost *into, const struct cost *from);

/* Adds the share of `count` of those that `from` holds, without their work. */
void cost_add_share(struct cost *into, const struct cost *from, uint64_t count);

uint64_t cost_of_call(const struct cost *cost, uint16_t key);
void cost_free(struct cost *cost);

/* Adds what a thread's usage has grown by, and moves `before` up to it. */
void usage_add_growth(struct usage *into, struct usage *before, const struct usage *now);

/* The wall time that no part holds. */
uint64_t usage_unaccounted(const struct usage *usage);
