/* From an address in the process of one captured stack to a place in a module. */
#pragma once

#include "symbols/modules.h"

struct address_space {
	struct modules *modules;
	const struct stack_record *record;
	const struct mappings_record *mappings; /* NULL if they never came */
	uint64_t wall_time;                     /* of the capture */
};

struct code_place {
	struct module *module;       /* NULL if its record never came */
	const struct elf_code *code; /* NULL for generated code, and for a file that was not read */
	uint64_t offset;             /* in the file */
	uint64_t address;            /* as `code` was linked; without it, as it is mapped */
};

/* Returns false if the process has no code there. The first use of a file reads its tables. */
bool address_space_find(const struct address_space *space, uint64_t address,
			struct code_place *place);

/* Whether the innermost frame lies in another file than the older list of mappings says. */
bool address_space_is_stale(const struct address_space *space);
