/* The functions of an ELF file, which may be stripped, broken or hostile. */
#pragma once

#include <limits.h>

#include "symbols/elf_code.h"
#include "symbols/symbol_table.h"

/* What a file says about the debug file that holds the symbols it was stripped of. */
struct debug_link {
	struct build_id build_id;
	char name[NAME_MAX + 1]; /* from .gnu_debuglink; may be empty */
	uint32_t crc;
};

/* All zero is empty. */
struct elf_symbols {
	struct symbol_table table;
	struct debug_link link;
	bool is_stripped; /* it has only what it exports, if that */
	bool is_broken;
};

/* Reads the symbol tables, MiniDebugInfo and Go's table. */
void elf_symbols_read(struct elf_symbols *symbols, Elf *elf);

/* Reads a debug file if it is the one that `symbols->link` means. Returns whether it was. */
bool elf_symbols_read_debug(struct elf_symbols *symbols, int fd);

/* Adds what was read from a debug file into a table of its own. */
void elf_symbols_add(struct elf_symbols *symbols, const struct elf_symbols *debug);

/* The readable name of the function at an address as the file was linked, or NULL. */
const char *elf_function_at(struct elf_symbols *symbols, const struct elf_code *code,
			    uint64_t address);
void elf_symbols_free(struct elf_symbols *symbols);
