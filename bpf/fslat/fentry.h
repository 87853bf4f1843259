/*
 * One pair of programs for many kernel functions. The kernel binds a program to its function when
 * it loads, so cmd/fslat/fentry.c loads a copy for each, with a constant of its own. The verifier
 * knows that constant, and drops the branches that are meant for other functions.
 */
#pragma once

#include "bpf/fslat/fentry_abi.h"
#include "bpf/kernel/types.h"

static __always_inline __u64 fentry_constant(void)
{
	__u64 constant;

	__asm__ volatile("%0 = %1 ll" : "=r"(constant) : "i"(FENTRY_PLACEHOLDER));
	return constant;
}

/* The verifier wants the offset in the instruction, where the compiler would compute it. */
#define LOAD_WORD_IF(index)      \
	if (position == (index)) \
	__asm__ volatile("%0 = *(u64 *)(%1 + %2)" : "=r"(word) : "r"(ctx), "i"(8 * (index)))

/* An argument, counted from 0. At the exit, the result follows the last. */
static __always_inline __u64 fentry_word(__u64 *ctx, __u32 position)
{
	__u64 word = 0;

	LOAD_WORD_IF(0);
	LOAD_WORD_IF(1);
	LOAD_WORD_IF(2);
	LOAD_WORD_IF(3);
	LOAD_WORD_IF(4);
	LOAD_WORD_IF(5);
	LOAD_WORD_IF(FENTRY_MOST_ARGUMENTS);
	return address_of((void *)word);
}
