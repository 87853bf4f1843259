#include "symbols/elf_symbols.h"

#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

/* A sparse file can claim any size at no cost to its owner. */
#define LARGEST_SECTION (UINT64_C(1) << 30)
#define LARGEST_NOTE 4096

static void read_segments(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Phdr header;

	for (int i = 0; i < PN_XNUM && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			VECTOR_ADD(symbols->segments,
				   (struct code_segment){ header.p_offset, header.p_filesz,
							  header.p_vaddr });
}

static void read_build_id(Elf *elf, char hex[2 * LONGEST_BUILD_ID + 1])
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_NOTE ||
		    header.sh_size > LARGEST_NOTE)
			continue;

		Elf_Data *data = elf_getdata(section, NULL);
		size_t next = 0, name, id;
		GElf_Nhdr note;

		while (data && (next = gelf_getnote(data, next, &note, &name, &id))) {
			const unsigned char *bytes = data->d_buf;

			if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
			    memcmp(bytes + name, "GNU", sizeof("GNU")) != 0 ||
			    note.n_descsz > LONGEST_BUILD_ID)
				continue;
			for (size_t i = 0; i < note.n_descsz; i++)
				snprintf(hex + 2 * i, 3, "%02x", bytes[id + i]);
			return;
		}
	}
}

/* Of aliases, the one that programmers write: read rather than __libc_read or __GI___read. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	bool is_public = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;

	return (uint32_t)(symbol->st_size > 0) << 18 | (uint32_t)(*name != '_') << 17 |
	       (uint32_t)is_public << 16 | (uint32_t)(UINT16_MAX - strnlen(name, UINT16_MAX));
}

/* Returns false if the section cannot be read. */
static bool read_functions(struct symbol_table *table, Elf *elf, Elf_Scn *section,
			   const GElf_Shdr *header)
{
	GElf_Shdr strings;
	GElf_Sym symbol;

	if (!gelf_getshdr(elf_getscn(elf, header->sh_link), &strings) ||
	    strings.sh_type != SHT_STRTAB || strings.sh_flags & SHF_COMPRESSED ||
	    strings.sh_size > LARGEST_SECTION || header->sh_size > LARGEST_SECTION)
		return false;

	Elf_Data *data = elf_getdata(section, NULL);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		int type = GELF_ST_TYPE(symbol.st_info);

		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF)
			continue;

		const char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (!name || table->names.count > LARGEST_SECTION)
			return false;
		symbol_table_add(table, symbol.st_value, symbol.st_size, rank_of(&symbol, name),
				 name);
	}
	return data;
}

static void read_tables(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Shdr header;
	bool has_read[2] = { false }; /* a file has at most one table of each type */

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header)) {
			symbols->is_broken = true;
			break;
		}

		bool is_full = header.sh_type == SHT_SYMTAB;

		if ((!is_full && header.sh_type != SHT_DYNSYM) || has_read[is_full])
			continue;
		has_read[is_full] = true;
		if (!read_functions(&symbols->table, elf, section, &header))
			symbols->is_broken = true;
		else if (is_full)
			symbols->is_stripped = false;
	}
	symbol_table_sort(&symbols->table);
}

static void read_module(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Ehdr header;

	symbols->is_stripped = true;
	symbols->is_broken = !gelf_getehdr(elf, &header);
	if (!symbols->is_broken) {
		/* libelf takes a table of sections that lies past the end for none. */
		symbols->is_broken = header.e_shoff && !elf_nextscn(elf, NULL);
		read_segments(symbols, elf);
		read_build_id(elf, symbols->build_id);
		read_tables(symbols, elf);
	}
	elf_end(elf);
}

/* Read and not mapped: a mapped file that shrinks would end the run with SIGBUS. */
static Elf *begin(int fd)
{
	elf_version(EV_CURRENT);
	return elf_begin(fd, ELF_C_READ, NULL);
}

void elf_symbols_read(struct elf_symbols *symbols, int fd)
{
	read_module(symbols, begin(fd));
}

bool elf_symbols_read_debug(struct elf_symbols *symbols, int fd)
{
	char build_id[sizeof(symbols->build_id)] = "";
	Elf *elf = begin(fd);

	read_build_id(elf, build_id);

	bool matches = strcmp(build_id, symbols->build_id) == 0;

	if (matches)
		read_tables(symbols, elf);
	elf_end(elf);
	return matches;
}

void elf_symbols_add(struct elf_symbols *symbols, const struct elf_symbols *debug)
{
	for (size_t i = 0; i < debug->table.symbols.count; i++) {
		const struct symbol *symbol = &debug->table.symbols.items[i];

		symbol_table_add(&symbols->table, symbol->start, symbol->size, symbol->rank,
				 debug->table.names.items + symbol->name);
	}
	symbol_table_sort(&symbols->table);
	symbols->is_stripped = debug->is_stripped;
	symbols->is_broken |= debug->is_broken;
}

void elf_symbols_read_vdso(struct elf_symbols *symbols)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	char *copy = memcpy(xcalloc(size, 1), header, size);

	elf_version(EV_CURRENT);
	read_module(symbols, elf_memory(copy, size));
	free(copy);
}

const char *elf_function_at(struct elf_symbols *symbols, uint64_t offset)
{
	for (size_t i = 0; i < symbols->segments.count; i++) {
		const struct code_segment *segment = &symbols->segments.items[i];

		if (offset - segment->offset < segment->size)
			return symbol_table_find(&symbols->table,
						 offset - segment->offset + segment->address);
	}
	return NULL;
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	symbol_table_free(&symbols->table);
	free(symbols->segments.items);
	*symbols = (struct elf_symbols){ 0 };
}
