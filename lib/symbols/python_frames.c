#include "symbols/python_frames.h"

void python_functions_add(struct python_functions *functions,
			  const struct python_function_record *record, uint64_t report)
{
	struct python_function *function = python_function_new(record);
	struct python_function *known = index_get(&functions->by_key, function->key);

	if (known)
		python_function_free(function);
	else
		index_put(&functions->by_key, function->key, known = function);
	known->used_in = report;
	index_put(&functions->by_id[0], record->id, known);
}

const struct python_function *python_functions_use(struct python_functions *functions, uint64_t key,
						   uint64_t report)
{
	struct python_function *function = index_get(&functions->by_key, key);

	if (function)
		function->used_in = report;
	return function;
}

static struct stack_frame frame_of(const struct python_functions *functions, uint64_t id)
{
	const struct python_function *function = index_get(&functions->by_id[0], id);

	function = function ? function : index_get(&functions->by_id[1], id);
	return (struct stack_frame){ PYTHON_MODULE, function ? function->key : 0 };
}

/* The first native frame from `first` on that holds the address, or the walk's depth. */
static size_t frame_holding(const struct stack_walk *walk, size_t first, uint64_t address)
{
	for (size_t i = first; i + 1 < walk->depth; i++)
		if (address >= walk->frames[i].sp && address < walk->frames[i + 1].sp)
			return i;
	return walk->depth;
}

size_t python_interleave(const struct python_functions *functions,
			 const struct stack_record *record, const struct stack_walk *walk,
			 const struct stack_frame *natives, struct stack_frame *all)
{
	const struct python_frame *python = (const void *)(record->words + record->kernel_depth +
							   2 * (size_t)record->user_depth);
	size_t count = 0, native = 0;

	for (size_t first = 0, last = 0; first < record->python_depth; first = ++last) {
		while (last + 1 < record->python_depth && !python[last].entry)
			last++;

		size_t loop = frame_holding(walk, native, python[last].entry);
		bool is_found = loop < walk->depth;

		/* If the native stack was cut before the loop, the functions follow its last frame.
		 */
		while (native < loop && (is_found || walk->end != STACK_WHOLE))
			all[count++] = natives[native++];
		native += is_found && python[first].function;
		for (size_t i = first; i <= last; i++)
			if (python[i].function)
				all[count++] = frame_of(functions, python[i].function);
	}
	while (native < walk->depth && !(record->flags & STACK_PYTHON_CUT))
		all[count++] = natives[native++];
	return count;
}

void python_functions_age(struct python_functions *functions)
{
	index_free(&functions->by_id[1], NULL);
	functions->by_id[1] = functions->by_id[0];
	functions->by_id[0] = (struct index){ 0 };
}

/* Those that `by_id` still points to were all added since the last report, and so are kept. */
void python_functions_retire(struct python_functions *functions, uint64_t oldest_report)
{
	struct index kept = { 0 };

	for (size_t i = 0; i < functions->by_key.size; i++) {
		struct python_function *function = functions->by_key.slots[i].value;

		if (function && function->used_in >= oldest_report)
			index_put(&kept, function->key, function);
		else if (function)
			python_function_free(function);
	}
	index_free(&functions->by_key, NULL);
	functions->by_key = kept;
}

void python_functions_free(struct python_functions *functions)
{
	index_free(&functions->by_id[0], NULL);
	index_free(&functions->by_id[1], NULL);
	index_free(&functions->by_key, python_function_free);
}
