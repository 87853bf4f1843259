/* For --stacks: the waiters' call stacks, which the hooks know by ids. */
#pragma once

#include "loader/sleepers.h"
#include "symbols/stack_gaps.h"

struct waits_bpf;

/* All zero is closed. The functions below do nothing unless `are_wanted` is set. */
struct waiter_stacks {
	bool are_wanted;
	struct call_stacks stacks;
	struct sleepers sleepers;
	struct named_stack named;
	struct gaps gaps;
};

/* Before and after loader_load(). The first is needed in any case. */
void waiter_stacks_configure(const struct waiter_stacks *stacks, struct waits_bpf *skel);
int waiter_stacks_open(struct waiter_stacks *stacks, struct waits_bpf *skel, struct loader *loader,
		       struct error *error);

void waiter_stacks_collect(struct waiter_stacks *stacks, bool is_for_report);

/* "root;caller;leaf", for a row with this much time. The caller frees it. */
char *waiter_stacks_name(struct waiter_stacks *stacks, uint64_t id, uint64_t ns);

/* After the rows: says what the stacks lack, and forgets those that are not needed again. */
void waiter_stacks_finish_report(struct waiter_stacks *stacks, struct report *report);
void waiter_stacks_close(struct waiter_stacks *stacks);
