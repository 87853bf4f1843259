/* The DWARF expressions that describe PLT stubs, signal frames and realigned stacks. */
#pragma once

#include "symbols/cursor.h"
#include "symbols/registers.h"

/*
 * Evaluates the expression with `*value` as the first entry of its stack, and stores the result
 * there. Returns false if it is malformed, branches, or needs a register or word that is unknown.
 */
bool dwarf_evaluate(struct cursor expression, const struct registers *registers,
		    const struct stack_copy *stack, uint64_t *value);
