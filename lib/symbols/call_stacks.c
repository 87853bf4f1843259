#include "symbols/call_stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

/* A cache keeps up to 128 free entries with each CPU. */
#define CACHE_ENTRIES_PER_CPU 256

/* These bound the memory of one report. */
#define MOST_KEPT_BYTES (96 << 20)
#define MOST_WAITING_BYTES (32 << 20)
#define MOST_GENERATION_BYTES (8 << 20)
#define BYTES_PER_PYTHON_ID 64

struct waiting_stack {
	struct stack_copy copy;
	size_t size;
	struct stack_record *record;
};

void call_stacks_configure(struct bpf_object *object, uint32_t ring_bytes)
{
	static const struct {
		const char *name;
		uint32_t entries;
	} caches[] = { { "unwind_rules", 32768 },
		       { "stack_announced", 16384 },
		       { "stack_processes", 4096 },
		       { "python_runtimes", 1024 } };
	uint32_t slack = CACHE_ENTRIES_PER_CPU * (uint32_t)libbpf_num_possible_cpus();

	bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "stack_records"),
				 ring_bytes ? ring_bytes : (uint32_t)getpagesize());
	for (size_t i = 0; i < COUNT_OF(caches); i++)
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, caches[i].name),
					 ring_bytes ? caches[i].entries + slack : 1);
	if (!ring_bytes) {
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "stack_scratch"), 1);
		bpf_map__set_max_entries(bpf_object__find_map_by_name(object, "mappings_scratch"),
					 1);
	}

	size_t size;
	struct stack_settings *settings = (void *)bpf_map__initial_value(
		bpf_object__find_map_by_name(object, ".data.stacks"), &size);

	settings->page_size = (uint64_t)getpagesize();
	/* Keys of the first generations would otherwise be formed like those of the first epochs.
	 */
	settings->generation = UINT32_MAX / 2;
}

void call_stacks_leave_out(struct bpf_object *object)
{
	static const char *const names[] = { "stack_records",    "unwind_rules",
					     "stack_announced",  "stack_processes",
					     "python_runtimes",  "stack_scratch",
					     "mappings_scratch", "module_scratch" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		bpf_map__set_autocreate(bpf_object__find_map_by_name(object, names[i]), false);
}

static struct stack_frame frame_at(struct call_stacks *stacks, const struct code_place *place,
				   uint64_t wall_time)
{
	struct module *module = place->module;

	if (module && module->kind == MODULE_GENERATED)
		return (struct stack_frame){ module->id,
					     jit_names_ask(&module->jit, place->address, wall_time,
							   stacks->modules.report) };
	return (struct stack_frame){ module ? module->id : 0, place->offset };
}

static size_t size_of(const struct kept_stack *stack)
{
	return sizeof(*stack) + stack->kernel_depth * sizeof(uint64_t) +
	       stack->user_depth * sizeof(struct stack_frame);
}

static uint64_t hash_of(const struct kept_stack *stack)
{
	uint64_t hash = hash_word(stack->end, stack->kernel_depth);

	for (size_t i = 0; i < stack->kernel_depth + 2 * (size_t)stack->user_depth; i++)
		hash = hash_word(hash, stack->words[i]);
	return hash | 1;
}

/* The caller frees it. */
static struct kept_stack *stack_of_walk(struct call_stacks *stacks,
					const struct address_space *space)
{
	const struct stack_record *record = space->record;
	const struct stack_walk *walk = stacks->walk;
	struct stack_frame natives[MOST_USER_FRAMES], all[MOST_FRAMES];

	for (size_t i = 0; i < walk->depth; i++)
		natives[i] = frame_at(stacks, &walk->frames[i].place, space->wall_time);

	size_t depth = python_interleave(&stacks->python, record, walk, natives, all);
	struct kept_stack head = {
		.epoch = record->epoch,
		.end = record->flags & STACK_PYTHON_CUT ? STACK_TOO_DEEP : walk->end,
		.kernel_depth = (uint16_t)record->kernel_depth,
		.user_depth = (uint16_t)depth,
	};
	struct kept_stack *stack = xcalloc(1, size_of(&head));

	*stack = head;
	memcpy(stack->words, record->words, head.kernel_depth * sizeof(uint64_t));
	memcpy(stack->words + head.kernel_depth, all, depth * sizeof(*all));
	stack->id = record->flags & STACK_IS_SAMPLE ? hash_of(stack) : record->id;
	return stack;
}

/* Takes the stack, and returns its id or NO_STACK. */
static uint64_t keep(struct call_stacks *stacks, struct kept_stack *stack, bool is_sample)
{
	struct kept_stack *old = index_get(&stacks->by_id, stack->id);

	if (!old && (stacks->kept_bytes > MOST_KEPT_BYTES ||
		     (is_sample && stacks->by_id.count >= stacks->most_samples))) {
		free(stack);
		return NO_STACK;
	}
	if (old && old->epoch > stack->epoch)
		stack->epoch = old->epoch;
	stacks->kept_bytes += size_of(stack) - (old ? size_of(old) : 0);
	index_put(&stacks->by_id, stack->id, stack);
	free(old);
	return stack->id;
}

/* Returns false, having done nothing, if the stack should wait for a file that is being read. */
static bool finish_stack(struct call_stacks *stacks, const struct stack_record *record,
			 const struct stack_copy *copy, bool may_wait)
{
	struct address_space space = { &stacks->modules, record,
				       index_get(&stacks->mappings[0], record->mappings_id),
				       record->time_ns + stacks->wall_offset };
	bool is_sample = record->flags & STACK_IS_SAMPLE;

	if (!space.mappings)
		space.mappings = index_get(&stacks->mappings[1], record->mappings_id);
	stack_walk(stacks->walk, &space, copy);
	if (may_wait && stacks->walk->awaits_file && record->end == WALK_NEEDS_COPY)
		return false;
	hook_caches_learn(&stacks->caches, &space, stacks->walk);

	uint64_t id = keep(stacks, stack_of_walk(stacks, &space), is_sample);

	if (is_sample)
		stacks->count_sample(stacks->context, record->epoch, record->id, id);
	return true;
}

static void *duplicate(const void *bytes, size_t size)
{
	return memcpy(xcalloc(size, 1), bytes, size);
}

/* The chunks that belong to the capture of that time; any others lost their record. */
static struct stack_copy *copy_for(struct call_stacks *stacks, uint32_t source, uint64_t time_ns)
{
	uint64_t key = hash_word(0, source);
	struct stack_copy *copy = index_get(&stacks->chunks, key);

	if (!copy)
		index_put(&stacks->chunks, key, copy = xcalloc(1, sizeof(*copy)));
	if (copy->count && copy->items[0].time_ns != time_ns)
		copy->count = 0;
	return copy;
}

static void take_stack(struct call_stacks *stacks, const struct stack_record *record, size_t size)
{
	struct stack_copy *copy = copy_for(stacks, record->source, record->time_ns);

	stacks->copies += record->end == WALK_NEEDS_COPY;
	if (finish_stack(stacks, record, copy, stacks->waiting_bytes < MOST_WAITING_BYTES))
		return;

	struct waiting_stack *waiting = xcalloc(1, sizeof(*waiting));

	*waiting = (struct waiting_stack){ *copy, size + copy->capacity * sizeof(*copy->items),
					   duplicate(record, size) };
	*copy = (struct stack_copy){ 0 };
	stacks->waiting_bytes += waiting->size;
	VECTOR_ADD(stacks->waiting, waiting);
}

static void take_mappings(struct call_stacks *stacks, const struct mappings_record *record,
			  size_t size)
{
	if (index_get(&stacks->mappings[0], record->id))
		return;
	index_put(&stacks->mappings[0], record->id, duplicate(record, size));
	stacks->generation_bytes += size;
}

static int take_record(void *context, void *record, size_t size)
{
	struct call_stacks *stacks = context;
	const struct stack_chunk *chunk = record;

	if (chunk->kind == RECORD_CHUNK) {
		struct stack_copy *copy = copy_for(stacks, chunk->source, chunk->time_ns);

		VECTOR_ADD(*copy, *chunk);
	} else if (chunk->kind == RECORD_STACK) {
		take_stack(stacks, record, size);
	} else if (chunk->kind == RECORD_MAPPINGS) {
		take_mappings(stacks, record, size);
	} else if (chunk->kind == RECORD_MODULE) {
		modules_add(&stacks->modules, record, size);
	} else {
		python_functions_add(&stacks->python, record, stacks->modules.report);
		stacks->generation_bytes += BYTES_PER_PYTHON_ID;
	}
	/* libbpf would read on for as long as records come. */
	if (size >= stacks->unread_bytes)
		return -EAGAIN;
	stacks->unread_bytes -= size;
	return 0;
}

int call_stacks_open(struct call_stacks *stacks, struct bpf_object *object, struct error *error)
{
	const struct bpf_map *ring = bpf_object__find_map_by_name(object, "stack_records");
	size_t size;

	stacks->settings = (void *)bpf_map__initial_value(
		bpf_object__find_map_by_name(object, ".data.stacks"), &size);
	stacks->caches.rules_fd = bpf_object__find_map_fd_by_name(object, "unwind_rules");
	stacks->caches.pythons_fd = bpf_object__find_map_fd_by_name(object, "python_runtimes");
	stacks->walk = xcalloc(1, sizeof(*stacks->walk));
	stacks->ring_bytes = bpf_map__max_entries(ring);
	stacks->ring = ring_buffer__new(bpf_map__fd(ring), take_record, stacks, NULL);
	if (!stacks->ring)
		return fail(error, STATUS_FAILED, "cannot open a BPF ring buffer: %s",
			    strerror(errno));
	return 0;
}

static void waiting_free(struct waiting_stack *waiting)
{
	free(waiting->copy.items);
	free(waiting->record);
	free(waiting);
}

/* One slow file holds up most of them, so the first that must wait on ends an ordinary round. */
static void finish_waiting(struct call_stacks *stacks, bool may_wait)
{
	size_t kept = 0;

	for (size_t i = 0; i < stacks->waiting.count; i++) {
		struct waiting_stack *waiting = stacks->waiting.items[i];

		if (kept || !finish_stack(stacks, waiting->record, &waiting->copy, may_wait)) {
			stacks->waiting.items[kept++] = waiting;
			continue;
		}
		stacks->waiting_bytes -= waiting->size;
		waiting_free(waiting);
	}
	stacks->waiting.count = kept;
}

/* The hooks send all again, and what they sent before is kept for the records on their way. */
static void begin_generation(struct call_stacks *stacks)
{
	finish_waiting(stacks, false);
	stacks->settings->generation++;
	index_free(&stacks->mappings[1], free);
	stacks->mappings[1] = stacks->mappings[0];
	stacks->mappings[0] = (struct index){ 0 };
	python_functions_age(&stacks->python);
	stacks->generation_bytes = 0;
}

void call_stacks_collect(struct call_stacks *stacks, uint64_t now, bool is_for_report)
{
	stacks->wall_offset = clock_ns(CLOCK_REALTIME) - now;
	stacks->unread_bytes = stacks->ring_bytes;
	stacks->copies = 0;
	modules_begin(&stacks->modules, is_for_report);
	ring_buffer__consume(stacks->ring);
	if (is_for_report && stacks->waiting.count)
		modules_read(&stacks->modules);
	finish_waiting(stacks, !is_for_report);
	modules_read(&stacks->modules);
	if (!is_for_report && stacks->generation_bytes > MOST_GENERATION_BYTES)
		begin_generation(stacks);
}

/* A thread that stays blocked has its stack in every report, and never sends it again. */
void call_stacks_retire(struct call_stacks *stacks, uint32_t epoch)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < stacks->by_id.size; i++) {
		struct kept_stack *stack = stacks->by_id.slots[i].value;

		/* Samples are named in their own epoch's report, and a wait can end in the next. */
		if (stack && (stacks->count_sample ? stack->epoch > epoch
						   : stack->was_used || stack->epoch >= epoch)) {
			stack->was_used = false;
			index_put(&kept, stack->id, stack);
		} else if (stack) {
			stacks->kept_bytes -= size_of(stack);
			free(stack);
		}
	}
	index_free(&stacks->by_id, NULL);
	stacks->by_id = kept;
	stacks->has_checked_kernel = false;
	begin_generation(stacks);
	python_functions_retire(&stacks->python, stacks->modules.report);
	modules_retire(&stacks->modules);
	hook_caches_retire(&stacks->caches);
}

static void copy_free(void *copy)
{
	free(((struct stack_copy *)copy)->items);
	free(copy);
}

void call_stacks_close(struct call_stacks *stacks)
{
	ring_buffer__free(stacks->ring);
	for (size_t i = 0; i < stacks->waiting.count; i++)
		waiting_free(stacks->waiting.items[i]);
	free(stacks->waiting.items);
	free(stacks->walk);
	index_free(&stacks->chunks, copy_free);
	index_free(&stacks->mappings[0], free);
	index_free(&stacks->mappings[1], free);
	index_free(&stacks->by_id, free);
	hook_caches_free(&stacks->caches);
	modules_free(&stacks->modules);
	python_functions_free(&stacks->python);
	kernel_symbols_free(&stacks->kernel);
}
