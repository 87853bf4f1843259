/* One step from a frame to its caller, on a copy of the stack. */
#pragma once

#include "symbols/elf_code.h"

enum step_result {
	STEP_TO_CALLER,
	STEP_TO_INTERRUPTED, /* through a signal frame, so the new address follows no call */
	STEP_AT_START,       /* of the thread */
	STEP_FAILED,
};

/*
 * Replaces the registers with the caller's. `address` is the frame's, as `code` was linked, and
 * `code` is NULL for generated code. Even if the step fails, `rule` tells the hooks how to take it.
 */
enum step_result unwind_step(const struct elf_code *code, uint64_t address,
			     const struct stack_copy *stack, struct registers *registers,
			     struct unwind_rule *rule);

/* The same for a function that has not touched the stack, such as a stub. */
enum step_result unwind_frameless(const struct stack_copy *stack, struct registers *registers,
				  struct unwind_rule *rule);

/* A frame pointer holds the address of two words: the caller's, and the return address. */
static inline struct unwind_rule chain_rule(enum rule_kind kind)
{
	return (struct unwind_rule){ kind, .cfa_offset = 16, .pc_offset = -8, .fp_offset = -16 };
}

static inline bool is_chain_rule(struct unwind_rule rule)
{
	return rule.kind >= RULE_CHAIN;
}

/* Whether the address is in the code to which a signal handler returns. */
bool is_signal_return(const struct elf_code *code, uint64_t address);
