#include "symbols/elf_symbols.h"

#include <lzma.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "symbols/go_symbols.h"

#define LARGEST_MINI_DEBUG_INFO (128 << 20)
#define LARGEST_CHECKED_FILE (INT64_C(4) << 30)
#define READ_BYTES (256 << 10)

struct table_reader {
	struct symbol_table *table;
	Elf *elf;
};

/* Of aliases, the one that programmers write: read rather than __libc_read or __GI___read. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	bool is_public = GELF_ST_BIND(symbol->st_info) != STB_LOCAL;

	return (symbol->st_size ? RANK_SIZED : 0) | (uint32_t)(*name != '_') << 17 |
	       (uint32_t)is_public << 16 | (uint32_t)(UINT16_MAX - strnlen(name, UINT16_MAX));
}

/* Returns the bytes from the symbol to the end of its section, or 0 if that holds no code. */
static uint64_t code_after(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &header) ||
	    !(header.sh_flags & SHF_EXECINSTR) ||
	    symbol->st_value - header.sh_addr >= header.sh_size)
		return 0;
	return header.sh_addr + header.sh_size - symbol->st_value;
}

/* Assembly often gives a function no size, or no type either. */
static void add_function(void *context, const GElf_Sym *symbol, const char *name)
{
	struct table_reader *reader = context;
	int type = GELF_ST_TYPE(symbol->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	/* Assemblers and annobin leave marks such as $x, .L3 and .annobin_main.start. */
	bool is_label = type == STT_NOTYPE && *name != '$' && *name != '.';

	if (!is_function && !is_label)
		return;

	uint64_t size =
		is_function && symbol->st_size ? symbol->st_size : code_after(reader->elf, symbol);

	symbol_table_add(reader->table, symbol->st_value,
			 symbol->st_size && symbol->st_size < size ? symbol->st_size : size,
			 rank_of(symbol, name), name);
}

static void read_tables(struct elf_symbols *symbols, Elf *elf)
{
	struct table_reader reader = { &symbols->table, elf };
	int exported = elf_visit_symbols(elf, SHT_DYNSYM, add_function, &reader);
	int all = elf_visit_symbols(elf, SHT_SYMTAB, add_function, &reader);

	symbols->is_broken |= exported < 0 || all < 0;
	symbols->is_stripped &= all <= 0;
}

static bool unpack_xz(struct cursor packed, struct bytes *bytes)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, LARGEST_MINI_DEBUG_INFO, 0);

	stream.next_in = packed.at;
	stream.avail_in = packed.left;
	while (result == LZMA_OK && bytes->count < LARGEST_MINI_DEBUG_INFO) {
		bytes->items = vector_reserve(bytes->items, &bytes->capacity,
					      bytes->count + READ_BYTES, 1);
		stream.next_out = (uint8_t *)bytes->items + bytes->count;
		stream.avail_out = READ_BYTES;
		result = lzma_code(&stream, LZMA_FINISH);
		bytes->count = stream.total_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

/* Fedora and RHEL keep the symbols that are not exported in a compressed ELF file within the file.
 */
static void read_mini_debug_info(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Shdr header;
	struct cursor packed = elf_section_bytes(elf, ".gnu_debugdata", &header);
	struct bytes bytes = { 0 };

	if (packed.has_failed)
		return;
	if (unpack_xz(packed, &bytes)) {
		Elf *inner = elf_open_bytes(bytes.items, bytes.count);

		read_tables(symbols, inner);
		elf_end(inner);
	} else {
		symbols->is_broken = true;
	}
	free(bytes.items);
}

static void read_debug_link(struct debug_link *link, Elf *elf)
{
	GElf_Shdr header;
	struct cursor section = elf_section_bytes(elf, ".gnu_debuglink", &header);
	const char *name = cursor_string(&section);
	size_t length = strlen(name);

	cursor_take(&section, 3 - length % 4);
	link->build_id = elf_build_id(elf);
	link->crc = (uint32_t)cursor_unsigned(&section, 4);
	if (!section.has_failed && length < sizeof(link->name) && !strchr(name, '/'))
		memcpy(link->name, name, length + 1);
}

void elf_symbols_read(struct elf_symbols *symbols, Elf *elf)
{
	GElf_Ehdr header;

	symbols->is_stripped = true;
	symbols->is_broken = !gelf_getehdr(elf, &header);
	if (symbols->is_broken)
		return;
	/* libelf takes a table of sections that lies past the end for none. */
	symbols->is_broken = header.e_shoff && !elf_nextscn(elf, NULL);
	read_debug_link(&symbols->link, elf);
	read_tables(symbols, elf);
	if (symbols->is_stripped)
		read_mini_debug_info(symbols, elf);
	symbols->table.keeps_suffixes = elf_is_go(elf);
	if (symbols->is_stripped && symbols->table.keeps_suffixes)
		symbols->is_stripped = !go_symbols_read(&symbols->table, elf);
	symbol_table_sort(&symbols->table);
}

static bool has_crc(int fd, uint32_t expected)
{
	uint8_t *buffer = xcalloc(READ_BYTES, 1);
	uLong crc = 0;
	ssize_t got = 0;

	for (off_t at = 0;
	     at < LARGEST_CHECKED_FILE && (got = pread(fd, buffer, READ_BYTES, at)) > 0; at += got)
		crc = crc32(crc, buffer, (uInt)got);
	free(buffer);
	return !got && crc == expected;
}

bool elf_symbols_read_debug(struct elf_symbols *symbols, int fd)
{
	const struct debug_link *link = &symbols->link;
	Elf *elf = elf_open_descriptor(fd);
	bool matches = *link->build_id.hex ? strcmp(elf_build_id(elf).hex, link->build_id.hex) == 0
					   : elf_kind(elf) == ELF_K_ELF && has_crc(fd, link->crc);

	symbols->is_stripped = true;
	if (matches)
		read_tables(symbols, elf);
	elf_end(elf);
	/* A link may have the name of the stripped file itself, which has the same build ID. */
	return !symbols->is_stripped;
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

/* A symbol with no size reaches to the next function, whose own symbol may have been stripped. */
static bool reaches(const struct elf_symbols *symbols, const struct elf_code *code,
		    const struct symbol *symbol, uint64_t address)
{
	const struct frame_entry *entry = eh_frame_entry_before(&code->frames, address);

	if (!code->frames.entries.count)
		return !symbols->is_stripped;
	return !entry || entry->start <= symbol->start;
}

const char *elf_function_at(struct elf_symbols *symbols, const struct elf_code *code,
			    uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&symbols->table, address);

	if (!symbol || (!(symbol->rank & RANK_SIZED) && !reaches(symbols, code, symbol, address)))
		return NULL;
	return symbol_table_name(&symbols->table, symbol);
}

void elf_symbols_free(struct elf_symbols *symbols)
{
	symbol_table_free(&symbols->table);
	*symbols = (struct elf_symbols){ 0 };
}
