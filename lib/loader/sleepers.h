/* The stacks of threads that were blocked before the hooks could see them, read by an iterator. */
#pragma once

#include "loader/loader.h"
#include "symbols/call_stacks.h"

/* All zero is closed. */
struct sleepers {
	/* The caller sets these before sleepers_open(). */
	volatile __u32 *pass; /* the iterator's enum sleeper_pass */
	struct call_stacks *stacks;
	struct loader *loader;

	struct bpf_link *link;
	uint64_t next_pass_at;
};

/* Reads them all. `program` is read_sleepers. */
int sleepers_open(struct sleepers *sleepers, struct bpf_program *program, struct error *error);

/* Reads those of Python processes again, if an interpreter has been found since the last time. */
void sleepers_follow(struct sleepers *sleepers);
void sleepers_close(struct sleepers *sleepers);
