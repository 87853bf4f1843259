/* The functions of an ELF file, which may be stripped, broken or hostile. */
#pragma once

#include "symbols/symbol_table.h"

#define LONGEST_BUILD_ID 64

struct code_segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
};

/* All zero is empty. */
struct elf_symbols {
	struct symbol_table table;
	VECTOR(struct code_segment) segments;
	char build_id[2 * LONGEST_BUILD_ID + 1]; /* in hex; may be empty */
	bool is_stripped;                        /* it has only what it exports, if that */
	bool is_broken;
};

void elf_symbols_read(struct elf_symbols *symbols, int fd);

/* Adds those of a debug file, unless its build id is another. Returns whether it did. */
bool elf_symbols_read_debug(struct elf_symbols *symbols, int fd);

/* Adds what was read from a debug file into a table of its own. */
void elf_symbols_add(struct elf_symbols *symbols, const struct elf_symbols *debug);

/* The kernel maps the same vDSO into every 64-bit process, this one included. */
void elf_symbols_read_vdso(struct elf_symbols *symbols);

/* The function at an offset in the file, or NULL. */
const char *elf_function_at(struct elf_symbols *symbols, uint64_t offset);
void elf_symbols_free(struct elf_symbols *symbols);
