/*
 * The table (pclntab) has a header, and a sorted list that gives each function's entry address and
 * the offset of its record, where the offset of its name follows the entry address again. The
 * magic number tells the width of those fields and what the offsets count from.
 */
#include "symbols/go_symbols.h"

#include <stdlib.h>

#define MAGIC_1_2 0xfffffffb
#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The offsets of the compilation units and of the files, which are not needed. */
#define UNUSED_OFFSETS 2

/* Between a record's name and its table of frame sizes: the size of its arguments, and one more. */
#define UNUSED_RECORD_BYTES 8

/* A table's first value is a zigzag difference from -1. */
#define FIRST_VALUE_IS_0 2

struct go_function {
	struct address_range range;
	const char *name;
	struct cursor frame_sizes; /* pairs of a difference and the length for which it holds */
};

struct pclntab {
	uint64_t count;
	size_t field_size;
	bool is_relative; /* entry addresses count from `text` */
	uint64_t text;
	struct cursor list;
	struct cursor records;
	struct cursor names;
	struct cursor tables;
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
				     .names = all,
				     .tables = all };
	pclntab->list = header;
	if (magic != MAGIC_1_2) {
		cursor_take(&header, word); /* the number of files */
		pclntab->text = is_relative ? cursor_unsigned(&header, word) : 0;
		pclntab->names = cursor_from(all, cursor_unsigned(&header, word));
		cursor_take(&header, UNUSED_OFFSETS * word);
		pclntab->tables = cursor_from(all, cursor_unsigned(&header, word));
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

static bool visit_functions(Elf *elf, void (*visit)(void *, const struct go_function *),
			    void *context)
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
		cursor_take(&record, UNUSED_RECORD_BYTES);

		uint64_t table = cursor_unsigned(&record, 4);

		visit(context, &(struct go_function){ { pclntab.text + start, end - start },
						      cursor_string(&name),
						      table ? cursor_from(pclntab.tables, table)
							    : (struct cursor){ 0 } });
		start = end;
	}
	return true;
}

static void add_symbol(void *table, const struct go_function *function)
{
	symbol_table_add(table, function->range.start, function->range.size, RANK_SIZED,
			 function->name);
}

bool go_symbols_read(struct symbol_table *table, Elf *elf)
{
	return visit_functions(elf, add_symbol, table);
}

/* Whether the size of its frame is 0 from its first instruction to its last. */
static bool is_frameless(struct cursor sizes)
{
	return cursor_uleb128(&sizes) == FIRST_VALUE_IS_0 && cursor_uleb128(&sizes) &&
	       !cursor_uleb128(&sizes) && !sizes.has_failed;
}

static void note_function(void *context, const struct go_function *function)
{
	static const char *const roots[GO_ROOTS] = { "runtime.rt0_go", "runtime.mstart",
						     "runtime.mcall", "runtime.morestack",
						     "runtime.goexit" };
	struct go_code *code = context;

	/* A wrapper may follow with the same name. */
	for (size_t i = 0; i < GO_ROOTS; i++)
		if (!code->roots[i].size && strcmp(function->name, roots[i]) == 0)
			code->roots[i] = function->range;
	if (is_frameless(function->frame_sizes))
		VECTOR_ADD(code->frameless, function->range);
}

void go_code_read(struct go_code *code, Elf *elf)
{
	if (!visit_functions(elf, note_function, code))
		go_code_free(code);
}

static int compare_to_range(const void *key, const void *item)
{
	const struct address_range *range = item;
	uint64_t address = *(const uint64_t *)key;

	return range_holds(*range, address) ? 0 : COMPARE(address, range->start);
}

bool go_is_frameless(const struct go_code *code, uint64_t address)
{
	return code->frameless.count &&
	       bsearch(&address, code->frameless.items, code->frameless.count,
		       sizeof(struct address_range), compare_to_range);
}

bool go_is_root(const struct go_code *code, uint64_t address)
{
	for (size_t i = 0; i < GO_ROOTS; i++)
		if (range_holds(code->roots[i], address))
			return true;
	return false;
}

void go_code_free(struct go_code *code)
{
	free(code->frameless.items);
	*code = (struct go_code){ 0 };
}
