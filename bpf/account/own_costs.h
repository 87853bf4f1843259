/*
 * What the marks leave for own_costs.bpf.c, which hands it to the program. User space pairs marks
 * too late for that, so totals.h adds up actions in the kernel as well.
 */
#pragma once

#include "bpf/account/abi.h"
#include "bpf/core/maps.h"

/* A thread's work for one action, and the action that it has just ended. */
struct stint {
	__u64 total; /* the action's key */
	__u64 began; /* the action's, since its id may be used again */
	__u64 since;
	__u64 is_working;
	struct usage usage; /* the thread's, as it was then */

	__u64 has_ended;
	__u64 pid_tgid;
	__u64 latency;
	struct usage ended;
};

/* By the address of the task. An entry goes when its thread exits or runs another program. */
MAP(stints, LRU_HASH, __u64, struct stint, 1, 0);
