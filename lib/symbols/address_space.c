#include "symbols/address_space.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

static const struct code_mapping *listed_at(const struct mappings_record *list, uint64_t address)
{
	size_t low = 0, high = list ? list->count : 0;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (list->mappings[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < list->mappings[low - 1].end ? &list->mappings[low - 1] : NULL;
}

bool address_space_is_stale(const struct address_space *space)
{
	const struct code_mapping *leaf = &space->record->leaf;
	const struct code_mapping *listed = listed_at(space->mappings, leaf->start);

	if (leaf->kind == MAPPING_FILE)
		return !listed || listed->kind != MAPPING_FILE || listed->module != leaf->module ||
		       listed->start - listed->offset != leaf->start - leaf->offset;
	return leaf->kind != MAPPING_NONE && listed && listed->kind == MAPPING_FILE;
}

static const struct code_mapping *mapping_at(const struct address_space *space, uint64_t address)
{
	const struct code_mapping *leaf = &space->record->leaf;
	const struct code_mapping *listed = listed_at(space->mappings, address);

	if (leaf->kind != MAPPING_NONE && address >= leaf->start && address < leaf->end &&
	    (!listed || address_space_is_stale(space)))
		return leaf;
	return listed;
}

static void place_in(struct module *module, uint64_t offset, struct code_place *place)
{
	place->module = module;
	place->offset = offset;
	if (module && elf_code_address_of(&module->code, offset, &place->address))
		place->code = &module->code;
}

/* A program that moves its text to huge pages leaves it at the address where it was loaded. */
static bool place_in_moved_text(const struct address_space *space,
				const struct code_mapping *mapping, uint64_t address,
				struct code_place *place)
{
	struct module *module = modules_use_file(space->modules, mapping, &space->record->process);
	uint64_t before = mapping->offset - (uint64_t)getpagesize(), linked, offset;

	/* The last page of the file's mapping may hold the end of a segment, or the start of one.
	 */
	if (!module || !mapping->offset)
		return false;
	if (!elf_code_address_of(&module->code, before, &linked) &&
	    !elf_code_address_of(&module->code, before = mapping->offset - 1, &linked))
		return false;
	linked += mapping->offset - before + address - mapping->start;
	if (!elf_code_offset_of(&module->code, linked, &offset))
		return false;
	place_in(module, offset, place);
	return true;
}

static enum jit_runtime runtime_of(const struct address_space *space)
{
	for (size_t i = 0; space->mappings && i < space->mappings->count; i++) {
		const struct module *module =
			index_get(&space->modules->by_id, space->mappings->mappings[i].module);

		if (module && strcmp(module->name, "libjvm.so") == 0)
			return JIT_JAVA;
		if (module && (strcmp(module->name, "node") == 0 ||
			       text_starts_with(module->name, "libnode.so")))
			return JIT_NODE;
	}
	return JIT_OTHER;
}

bool address_space_find(const struct address_space *space, uint64_t address,
			struct code_place *place)
{
	const struct code_mapping *mapping = mapping_at(space, address);
	const struct process_description *process = &space->record->process;

	*place = (struct code_place){ .address = address };
	if (!mapping)
		return false;
	if (mapping->kind == MAPPING_FILE) {
		place_in(modules_use_file(space->modules, mapping, process),
			 address - mapping->start + mapping->offset, place);
	} else if (mapping->kind == MAPPING_VDSO) {
		place_in(modules_use_vdso(space->modules, process->is_32_bit),
			 address - mapping->start, place);
	} else if (mapping->kind != MAPPING_AFTER_FILE ||
		   !place_in_moved_text(space, mapping, address, place)) {
		place->module = modules_use_generated(space->modules, process, space->wall_time);
		if (!place->module->jit.questions.count)
			place->module->jit.runtime = runtime_of(space);
	}
	return true;
}
