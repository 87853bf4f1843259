#include "symbols/stack_names.h"

#include <string.h>

#include "base/text.h"

#define KERNEL "[kernel]"
#define UNKNOWN "[unknown]"
#define TRUNCATED "[truncated]"

static void push(struct named_stack *named, const char *function, const char *module_name)
{
	named->frames[named->depth++] =
		(struct frame){ .function = function, .module_name = module_name };
}

static struct frame name_frame(struct call_stacks *stacks, struct stack_frame place)
{
	uint64_t report = stacks->modules.report;
	const struct python_function *python =
		place.module == PYTHON_MODULE
			? python_functions_use(&stacks->python, place.place, report)
			: NULL;
	struct module *module = modules_use(&stacks->modules, place.module);

	if (python)
		return (struct frame){ .function = python->name, .module_name = python->file };
	if (!module)
		return (struct frame){ .function = UNKNOWN, .module_name = UNKNOWN };

	struct frame frame = { .module_name = module->name, .module = module };

	if (module->kind != MODULE_GENERATED) {
		frame.function = module_function_at(module, place.place, &frame.lacks_symbol);
		return frame;
	}
	frame.function = jit_names_answer(&module->jit, place.place, report, &frame.is_ambiguous);
	frame.lacks_symbol = !frame.function;
	frame.function = frame.function ? frame.function : module->unnamed;
	return frame;
}

static void name_user_frames(struct call_stacks *stacks, const struct kept_stack *stack,
			     struct named_stack *named)
{
	const struct stack_frame *frames = (const void *)(stack->words + stack->kernel_depth);

	if (!named_stack_is_whole(named))
		push(named, stack->user_depth ? TRUNCATED : UNKNOWN, UNKNOWN);
	for (size_t i = stack->user_depth; i--;)
		named->frames[named->depth++] = name_frame(stacks, frames[i]);
}

static bool is_scheduler(const char *name)
{
	return strcmp(name, "schedule") == 0 || strcmp(name, "__schedule") == 0 ||
	       text_starts_with(name, "schedule_") || text_starts_with(name, "io_schedule");
}

static void name_kernel_frames(struct call_stacks *stacks, const struct kept_stack *stack,
			       struct named_stack *named)
{
	size_t first = named->depth;

	/* Reading them takes longer than all the rest, and many profiles need none. */
	if (!stacks->has_checked_kernel)
		kernel_symbols_update(&stacks->kernel);
	stacks->has_checked_kernel = true;
	if (stack->kernel_depth == STACK_FRAMES && !stacks->kernel.why_none)
		push(named, TRUNCATED, KERNEL);
	for (size_t i = stacks->kernel.why_none ? 1 : stack->kernel_depth; i--;) {
		/* A call can be the last instruction of its function. */
		const char *name = kernel_function_at(&stacks->kernel, stack->words[i] - (i > 0));

		if (name && stacks->ends_in_scheduler && named->depth > first && is_scheduler(name))
			break;
		push(named, name ? name : KERNEL, KERNEL);
	}
	named->kernel_frames = named->depth - first;
}

void call_stacks_name(struct call_stacks *stacks, uint64_t id, struct named_stack *named)
{
	struct kept_stack *stack = index_get(&stacks->by_id, id);

	named->depth = named->kernel_frames = 0;
	named->end = stack ? stack->end : STACK_NO_ROOM;
	if (stack) {
		stack->was_used = true;
		name_user_frames(stacks, stack, named);
	}
	if (stack && stack->kernel_depth)
		name_kernel_frames(stacks, stack, named);
	if (!named->depth)
		push(named, UNKNOWN, UNKNOWN);
}

char *named_stack_text(const struct named_stack *named)
{
	size_t size = 1;

	for (size_t i = 0; i < named->depth; i++)
		size += strlen(named->frames[i].function) + 1;

	char *text = xcalloc(size, 1), *end = text;

	for (size_t i = 0; i < named->depth; i++)
		end = stpcpy(stpcpy(end, i ? ";" : ""), named->frames[i].function);
	return text;
}
