#include "cmd/threads/user_stacks.h"

#include <stdlib.h>

int user_stacks_open(struct user_stacks *stacks, struct bpf_object *object, struct error *error)
{
	/* Each sample needs its names at once, and the next must not be late. */
	stacks->captures.modules.is_hurried = true;
	return call_stacks_open(&stacks->captures, object, error);
}

const struct user_stack *user_stacks_find(struct user_stacks *stacks, uint64_t capture)
{
	struct user_stack *stack = index_get(&stacks->by_capture, capture);

	if (stack || capture == NO_STACK)
		return stack;
	call_stacks_name(&stacks->captures, capture, &stacks->named);
	if (stacks->named.end == STACK_KERNEL_ONLY)
		return NULL;
	gaps_add(&stacks->gaps, &stacks->named, 1);

	char *text = named_stack_text(&stacks->named);
	uint64_t id = hash_text(0, text);

	stack = index_get(&stacks->by_text, id);
	if (stack) {
		free(text);
	} else {
		stack = xcalloc(1, sizeof(*stack));
		*stack = (struct user_stack){ id, text };
		index_put(&stacks->by_text, id, stack);
	}
	index_put(&stacks->by_capture, capture, stack);
	return stack;
}

static void free_stack(void *stack)
{
	free(((struct user_stack *)stack)->text);
	free(stack);
}

static void free_texts(struct user_stacks *stacks)
{
	index_free(&stacks->by_capture, NULL);
	index_free(&stacks->by_text, free_stack);
}

void user_stacks_forget(struct user_stacks *stacks, uint32_t epoch)
{
	free_texts(stacks);
	call_stacks_retire(&stacks->captures, epoch);
}

void user_stacks_close(struct user_stacks *stacks)
{
	free_texts(stacks);
	gaps_free(&stacks->gaps);
	call_stacks_close(&stacks->captures);
}
