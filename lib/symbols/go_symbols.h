/* What the table that Go's runtime keeps for itself, even when stripped, says about its functions.
 */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

#define GO_ROOTS 5

/* Where Go's frame pointers mislead. All zero is empty. */
struct go_code {
	/* Stacks start in these, and their frame pointer may be a stale one. */
	struct address_range roots[GO_ROOTS];
	VECTOR(struct address_range) frameless; /* functions whose caller the chain would skip */
};

/* Returns false if the file has no such table, or a malformed one. */
bool go_symbols_read(struct symbol_table *table, Elf *elf);

void go_code_read(struct go_code *code, Elf *elf);
bool go_is_root(const struct go_code *code, uint64_t address);
bool go_is_frameless(const struct go_code *code, uint64_t address);
void go_code_free(struct go_code *code);
