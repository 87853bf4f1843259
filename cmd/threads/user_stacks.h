/* The text of the user stacks that the iterator captures, for --by ustack. */
#pragma once

#include "symbols/stack_gaps.h"

#define USER_STACK_RING_BYTES (16 << 20)

/* The ring holds this many of the largest stacks, twice over. */
#define USER_STACKS_PER_READ 32

struct user_stack {
	uint64_t id; /* a hash of the text */
	char *text;
};

/* All zero is closed. */
struct user_stacks {
	struct call_stacks captures;
	struct index by_capture; /* of struct user_stack, which `by_text` owns */
	struct index by_text;
	struct named_stack named;
	struct gaps gaps;
};

int user_stacks_open(struct user_stacks *stacks, struct bpf_object *object, struct error *error);

/* After call_stacks_collect() for a report. NULL if the capture is unknown. */
const struct user_stack *user_stacks_find(struct user_stacks *stacks, uint64_t capture);

/* Drops the stacks of that epoch, which the iterator must not use again. */
void user_stacks_forget(struct user_stacks *stacks, uint32_t epoch);
void user_stacks_close(struct user_stacks *stacks);
