/* A kernel stack, as bpf/track/stack.h saves it and lib/symbols reads it. */
#pragma once

#include <linux/types.h>

#define STACK_FRAMES 64
#define NO_STACK 0

struct kernel_stack {
	__u32 epoch;
	__u32 depth;                /* STACK_FRAMES if it may go on */
	__u64 frames[STACK_FRAMES]; /* innermost first */
};
