/* Small steps with libelf on a file that may be broken or hostile. */
#pragma once

#include <gelf.h>

#include "symbols/cursor.h"

/* A sparse file can claim any size at no cost to its owner. */
#define LARGEST_SECTION (UINT64_C(1) << 30)

#define LONGEST_BUILD_ID 64

struct build_id {
	char hex[2 * LONGEST_BUILD_ID + 1]; /* empty if the file has none */
};

struct address_range {
	uint64_t start;
	uint64_t size;
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
	return address - range.start < range.size;
}

/* These return NULL for what is no ELF file, and libelf takes NULL for a file with no parts. */
Elf *elf_open_descriptor(int fd);
Elf *elf_open_bytes(void *bytes, size_t size);

/* The kernel maps the same vDSO into every 64-bit process. The caller frees `*copy` last. */
Elf *elf_open_vdso(void **copy);

/* Returns NULL if there is no section of that name. */
Elf_Scn *elf_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* The bytes last as long as the Elf. The cursor has failed if they cannot be read. */
struct cursor elf_bytes_at(Elf *elf, uint64_t offset, uint64_t size);
struct cursor elf_section_bytes(Elf *elf, const char *name, GElf_Shdr *header);

struct build_id elf_build_id(Elf *elf);
bool elf_is_go(Elf *elf);

typedef void symbol_visitor(void *context, const GElf_Sym *symbol, const char *name);

/* Visits the defined symbols of SHT_SYMTAB or SHT_DYNSYM. Returns 1, 0 for no table, -1 if broken.
 */
int elf_visit_symbols(Elf *elf, uint32_t type, symbol_visitor *visit, void *context);
