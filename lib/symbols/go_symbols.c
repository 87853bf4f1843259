/*
 * The table (pclntab) has a header, and a sorted list that gives each function's entry address and
 * the offset of its record, where the offset of its name follows the entry address again. The
 * magic number tells the width of those fields and what the offsets count from.
 */
#include "symbols/go_symbols.h"

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The offsets of the compilation units, the files and the line numbers, which are not needed. */
#define UNUSED_OFFSETS 3

struct pclntab {
	uint64_t count;
	size_t field_size;
	bool is_relative; /* entry addresses count from `text` */
	uint64_t text;
	struct cursor list;
	struct cursor records;
	struct cursor names;
};

static bool read_header(struct pclntab *pclntab, struct cursor all)
{
	struct cursor header = all;
	uint64_t magic = cursor_unsigned(&header, 4), padding = cursor_unsigned(&header, 2);
	uint64_t instruction = cursor_unsigned(&header, 1), word = cursor_unsigned(&header, 1);
	bool is_relative = magic == MAGIC_1_18 || magic == MAGIC_1_20;

	if ((!is_relative && magic != MAGIC_1_2 && magic != MAGIC_1_16) || padding ||
	    (instruction != 1 && instruction != 4) || (word != 4 && word != 8))
		return false;
	*pclntab = (struct pclntab){ .count = cursor_unsigned(&header, word),
				     .field_size = is_relative ? 4 : word,
				     .is_relative = is_relative,
				     .records = all,
				     .names = all };
	pclntab->list = header;
	if (magic != MAGIC_1_2) {
		cursor_take(&header, word); /* the number of files */
		pclntab->text = is_relative ? cursor_unsigned(&header, word) : 0;
		pclntab->names = cursor_from(all, cursor_unsigned(&header, word));
		cursor_take(&header, UNUSED_OFFSETS * word);
		pclntab->list = pclntab->records = cursor_from(all, cursor_unsigned(&header, word));
	}
	return !header.has_failed && pclntab->count && pclntab->names.left &&
	       pclntab->count < pclntab->list.left / (2 * pclntab->field_size);
}

/* An external linker merges the table of a position-independent program into other data. */
static bool find_table(struct pclntab *pclntab, Elf *elf)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(sections); i++)
		for (struct cursor rest = elf_section_bytes(elf, sections[i], &header); rest.left;
		     cursor_take(&rest, 4))
			if (read_header(pclntab, rest))
				return true;
	return false;
}

/* The header may leave the start to a relocation. Go's code is first only if it is all there is. */
static bool find_text(struct pclntab *pclntab, Elf *elf)
{
	struct cursor last = cursor_from(pclntab->list, 2 * pclntab->count * pclntab->field_size);
	const uint64_t most_padding = 64;
	GElf_Shdr header;

	if (!elf_section_named(elf, ".text", &header) ||
	    header.sh_size - cursor_unsigned(&last, pclntab->field_size) > most_padding)
		return false;
	pclntab->text = header.sh_addr;
	return true;
}

bool go_symbols_read(struct symbol_table *table, Elf *elf)
{
	struct pclntab pclntab;

	if (!find_table(&pclntab, elf) ||
	    (pclntab.is_relative && !pclntab.text && !find_text(&pclntab, elf)))
		return false;

	size_t size = pclntab.field_size;
	uint64_t start = cursor_unsigned(&pclntab.list, size);

	for (uint64_t i = 0; i < pclntab.count; i++) {
		struct cursor record =
			cursor_from(pclntab.records, cursor_unsigned(&pclntab.list, size));
		uint64_t end = cursor_unsigned(&pclntab.list, size);

		if (cursor_unsigned(&record, size) != start)
			return false;

		struct cursor name = cursor_from(pclntab.names, cursor_unsigned(&record, 4));

		if (name.left > LONGEST_SYMBOL)
			name.left = LONGEST_SYMBOL;
		symbol_table_add(table, pclntab.text + start, end - start, RANK_SIZED,
				 cursor_string(&name));
		start = end;
	}
	return true;
}
