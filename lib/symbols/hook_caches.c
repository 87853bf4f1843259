#include "symbols/hook_caches.h"

#include <bpf/bpf.h>
#include <stdlib.h>

#include "symbols/unwind.h"

#define MOST_PROVISIONAL 65536

static void write_rule(struct hook_caches *caches, uint64_t key, struct unwind_rule rule,
		       bool is_known_to_lack)
{
	uint64_t *recent = &caches->recent[hash_word(0, key) % RECENT_RULES];

	if (*recent == key && !is_known_to_lack)
		return;
	*recent = key;
	bpf_map_update_elem(caches->rules_fd, &key, &rule, BPF_ANY);
}

/* Without some rule, a thread that blocks often would send a copy of its stack each time. */
static bool takes_provisional_rule(struct hook_caches *caches, const struct stack_record *record,
				   uint64_t key)
{
	if (record->flags & STACK_IS_SAMPLE || caches->provisional.count == MOST_PROVISIONAL)
		return false;
	if (caches->recent[hash_word(0, key) % RECENT_RULES] != key)
		VECTOR_ADD(caches->provisional, key);
	return true;
}

static void learn_rules(struct hook_caches *caches, const struct stack_record *record,
			const struct stack_walk *walk)
{
	for (size_t i = record->user_depth - 1; i < walk->depth; i++) {
		const struct walked_frame *frame = &walk->frames[i];
		const struct module *module = frame->place.module;
		uint64_t key = rule_key(record->files_id, frame->address);
		bool is_certain = module && (module->has_code || module->kind == MODULE_GENERATED);

		if (frame->rule.kind && (is_certain || takes_provisional_rule(caches, record, key)))
			write_rule(caches, key, frame->rule, i + 1 == record->user_depth);
	}
	/* If code ever appears there while the files stay as they are, it is generated code. */
	if (walk->ends_outside_code)
		write_rule(caches, rule_key(record->files_id, walk->frames[walk->depth].address),
			   chain_rule(RULE_JIT_CHAIN), walk->depth < record->user_depth);
}

static void learn_python(struct hook_caches *caches, const struct stack_record *record,
			 const struct stack_walk *walk)
{
	for (size_t i = 0; i < walk->depth; i++) {
		const struct code_place *place = &walk->frames[i].place;
		struct python_runtime runtime = { 0 };

		if (!place->code || !python_layout_of(&place->code->python, &runtime.layout))
			continue;

		uint64_t bias = walk->frames[i].address - place->address;

		runtime.state = place->code->python.runtime_address + bias;
		runtime.code_type = place->code->python.code_type_address + bias;
		caches->has_found_python |= !bpf_map_update_elem(
			caches->pythons_fd, &record->program_id, &runtime, BPF_NOEXIST);
		return;
	}
}

void hook_caches_learn(struct hook_caches *caches, const struct address_space *space,
		       const struct stack_walk *walk)
{
	const struct stack_record *record = space->record;

	if (!record->user_depth || record->process.is_32_bit || !space->mappings ||
	    address_space_is_stale(space))
		return;
	if (record->end == WALK_NEEDS_COPY)
		learn_rules(caches, record, walk);
	if (!(record->flags & STACK_IS_PYTHON))
		learn_python(caches, record, walk);
}

void hook_caches_retire(struct hook_caches *caches)
{
	for (size_t i = 0; i < caches->provisional.count; i++)
		bpf_map_delete_elem(caches->rules_fd, &caches->provisional.items[i]);
	caches->provisional.count = 0;
	memset(caches->recent, 0, sizeof(caches->recent));
}

void hook_caches_free(struct hook_caches *caches)
{
	free(caches->provisional.items);
}
