/* The table from which Go's runtime prints its own stacks, and which survives stripping. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

/* Adds the functions of a Go program. Returns false if it finds no table. */
bool go_symbols_read(struct symbol_table *table, Elf *elf);
