/* The names of a kept stack's frames. */
#pragma once

#include "symbols/call_stacks.h"

struct frame {
	const char *function;
	const char *module_name;
	struct module *module; /* NULL in the kernel, in Python, and for a frame that marks a gap */
	bool lacks_symbol;
	bool is_ambiguous; /* generated code that was being replaced */
};

/* Its names last until the next call_stacks_collect(). */
struct named_stack {
	struct frame frames[STACK_FRAMES + MOST_FRAMES + 2]; /* root first; never none */
	size_t depth;
	size_t kernel_frames; /* at its end */
	enum stack_end end;   /* a user stack that is not whole begins with [truncated] */
};

/* An id that is not kept, such as NO_STACK, gives [unknown]. */
void call_stacks_name(struct call_stacks *stacks, uint64_t id, struct named_stack *named);

/* "root;caller;leaf". The caller frees it. */
char *named_stack_text(const struct named_stack *named);

static inline bool named_stack_is_whole(const struct named_stack *named)
{
	return named->end == STACK_WHOLE || named->end == STACK_KERNEL_ONLY;
}
