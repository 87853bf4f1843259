/* What unwinding needs from an ELF file. It is read before the symbols, which take far longer. */
#pragma once

#include "symbols/eh_frame.h"
#include "symbols/go_symbols.h"
#include "symbols/python.h"

struct segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
	bool is_code;
};

/* All zero is empty. Addresses are those at which the file was linked. */
struct elf_code {
	VECTOR(struct segment) segments;
	struct eh_frame frames;
	struct address_range entry;         /* the instructions with which a process starts */
	struct address_range stubs[3];      /* the PLT, for which lld and mold write no tables */
	struct address_range signal_return; /* in the vDSO of arm64, which has no table for it */
	struct python_symbols python;
	struct build_id build_id;
	bool is_go;
	struct go_code go;
};

void elf_code_read(struct elf_code *code, Elf *elf);

/* Each returns false if no segment holds the place. The second looks only at code. */
bool elf_code_address_of(const struct elf_code *code, uint64_t offset, uint64_t *address);
bool elf_code_offset_of(const struct elf_code *code, uint64_t address, uint64_t *offset);

void elf_code_free(struct elf_code *code);
