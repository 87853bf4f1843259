#include "cmd/profile/stacks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define KERNEL "[kernel]"
#define UNKNOWN "[unknown]"
#define TRUNCATED "[truncated]"

/* More than the ring holds; libbpf would read on for as long as records come. */
#define MOST_RECORDS_AT_ONCE 100000

struct kept_stack {
	uint64_t id;
	uint32_t epoch; /* the latest in which it was sent */
	bool was_used;
	uint8_t kernel_depth;
	uint8_t user_depth;
	bool has_user_part;
	bool is_leaf_only;
	__u64 words[]; /* the kernel's frames, then the user's */
};

static void keep_stack(struct stacks *stacks, const struct stack_record *record)
{
	struct kept_stack *stack = index_get(&stacks->by_id, record->id);
	size_t kernel_bytes = record->kernel_depth * sizeof(*record->kernel);
	size_t user_bytes = record->user_depth * sizeof(*record->user);

	/* An id made of addresses can mean other code than before, after a dlclose(). */
	if (stack && stack->user_depth == record->user_depth) {
		stack->epoch = record->epoch;
		memcpy(stack->words + stack->kernel_depth, record->user, user_bytes);
		return;
	}
	free(stack);
	stack = xcalloc(1, sizeof(*stack) + kernel_bytes + user_bytes);
	*stack = (struct kept_stack){ .id = record->id,
				      .epoch = record->epoch,
				      .kernel_depth = (uint8_t)record->kernel_depth,
				      .user_depth = (uint8_t)record->user_depth,
				      .has_user_part = record->user_addresses,
				      .is_leaf_only = record->is_leaf_only };
	memcpy(stack->words, record->kernel, kernel_bytes);
	memcpy(stack->words + stack->kernel_depth, record->user, user_bytes);
	index_put(&stacks->by_id, record->id, stack);
}

static int keep_record(void *context, void *record, size_t size)
{
	struct stacks *stacks = context;
	const struct module_record *module = record;

	if (module->kind == RECORD_STACK)
		keep_stack(stacks, record);
	else if (!modules_add(&stacks->modules, module, size))
		bpf_map_delete_elem(bpf_map__fd(stacks->announced), &module->key);
	return --stacks->budget ? 0 : -EAGAIN;
}

int stacks_open(struct stacks *stacks, const struct bpf_map *records,
		const struct bpf_map *announced, struct error *error)
{
	stacks->announced = announced;
	stacks->ring = ring_buffer__new(bpf_map__fd(records), keep_record, stacks, NULL);
	if (!stacks->ring)
		return fail(error, STATUS_FAILED, "cannot open a BPF ring buffer: %s",
			    strerror(errno));
	return 0;
}

void stacks_collect(struct stacks *stacks, bool is_for_report)
{
	modules_begin(&stacks->modules, is_for_report);
	stacks->budget = MOST_RECORDS_AT_ONCE;
	ring_buffer__consume(stacks->ring);
	modules_read(&stacks->modules);
}

static void push(struct named_stack *named, const char *function, const char *module_name)
{
	named->frames[named->depth++] =
		(struct frame){ .function = function, .module_name = module_name };
}

/* Without frame pointers the unwinder stops at some function, and says nothing of why. */
static bool reaches_its_start(const struct frame *frames, size_t count)
{
	static const char *const starts[] = {
		"_start", "main",   "__libc_start_main", "__libc_start_call_main", "start_thread",
		"clone",  "clone3", "_dl_start",         "runtime.goexit.abi0",    "runtime.goexit",
	};
	static const char *const runtimes[] = { "libc.so", "libc-2", "libpthread", "ld-" };

	for (size_t i = 0; i < count; i++)
		for (size_t s = 0; s < COUNT_OF(starts); s++)
			if (strcmp(frames[i].function, starts[s]) == 0)
				return true;
	/* In a stripped C library, the function that starts a thread has no name. */
	for (size_t i = 0; count > 1 && frames->lacks_symbol && i < COUNT_OF(runtimes); i++)
		if (text_starts_with(frames->module_name, runtimes[i]))
			return true;
	/* Chance gives no chain this long: it ends in a runtime of its own, or in a coroutine. */
	return count >= 8;
}

/* The C library leaves a stray value in the frame pointer, which can lead one step further. */
static void drop_stray_root(struct named_stack *named)
{
	if (named->depth > 1 && named->frames[0].lacks_symbol &&
	    strcmp(named->frames[1].function, "__libc_start_call_main") == 0)
		memmove(named->frames, named->frames + 1, --named->depth * sizeof(*named->frames));
}

static void name_user_frames(struct stacks *stacks, const struct kept_stack *stack,
			     struct named_stack *named)
{
	const struct user_frame *frames = (const void *)(stack->words + stack->kernel_depth);

	named->is_leaf_only = stack->is_leaf_only;
	if (stack->user_depth == USER_FRAMES || stack->is_leaf_only)
		push(named, TRUNCATED, UNKNOWN);
	else if (!stack->user_depth)
		push(named, UNKNOWN, UNKNOWN);
	for (size_t i = stack->user_depth; i--;) {
		struct module *module = modules_use(&stacks->modules, frames[i].module);
		const char *name = module ? module_function_at(module, frames[i].offset) : NULL;

		if (module)
			named->frames[named->depth++] =
				(struct frame){ name ? name : module->unnamed, module->name, module,
						!name };
		else
			push(named, UNKNOWN, UNKNOWN);
	}
	drop_stray_root(named);
	named->is_cut = stack->user_depth && !stack->is_leaf_only &&
			!reaches_its_start(named->frames, named->depth);
}

static bool is_scheduler(const char *name)
{
	return strcmp(name, "schedule") == 0 || strcmp(name, "__schedule") == 0 ||
	       text_starts_with(name, "schedule_") || text_starts_with(name, "io_schedule");
}

static void name_kernel_frames(struct stacks *stacks, const struct kept_stack *stack,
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

void stacks_name(struct stacks *stacks, uint64_t id, struct named_stack *named)
{
	struct kept_stack *stack = index_get(&stacks->by_id, id);

	named->depth = named->kernel_frames = 0;
	named->is_cut = named->is_leaf_only = false;
	if (stack)
		stack->was_used = true;
	if (stack && stack->has_user_part)
		name_user_frames(stacks, stack, named);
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

static void pass_over(void *context, uint64_t key, const void *value)
{
	(void)context, (void)key, (void)value;
}

/* A thread that stays blocked has its stack in every report, and never sends it again. */
int stacks_retire(struct stacks *stacks, struct loader *loader, struct error *error)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < stacks->by_id.size; i++) {
		struct kept_stack *stack = stacks->by_id.slots[i].value;

		if (stack && (stack->was_used || stack->epoch >= loader_epoch(loader))) {
			stack->was_used = false;
			index_put(&kept, stack->id, stack);
		} else {
			free(stack);
		}
	}
	index_free(&stacks->by_id, NULL);
	stacks->by_id = kept;
	stacks->has_checked_kernel = false;
	modules_retire(&stacks->modules);
	return loader_drain(loader, stacks->announced, pass_over, NULL, error);
}

void stacks_close(struct stacks *stacks)
{
	ring_buffer__free(stacks->ring);
	index_free(&stacks->by_id, free);
	modules_free(&stacks->modules);
	kernel_symbols_free(&stacks->kernel);
}
