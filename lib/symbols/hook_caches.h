/* What user space teaches the hooks of bpf/track/call_stack.h: rules, and Python interpreters. */
#pragma once

#include "symbols/stack_walk.h"

#define RECENT_RULES 4096

struct hook_caches {
	int rules_fd;
	int pythons_fd;
	uint64_t recent[RECENT_RULES]; /* keys that were written, to save system calls */
	VECTOR(uint64_t) provisional;  /* keys of rules for files that could not be read */
	bool has_found_python;         /* the caller resets it */
};

void hook_caches_learn(struct hook_caches *caches, const struct address_space *space,
		       const struct stack_walk *walk);

/* After a report: withdraws the provisional rules, since their files may be readable by now. */
void hook_caches_retire(struct hook_caches *caches);
void hook_caches_free(struct hook_caches *caches);
