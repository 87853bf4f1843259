#include "symbols/elf_code.h"

#include <stdlib.h>

#define MOST_SEGMENTS 256
#define LARGEST_EH_FRAME (UINT64_C(256) << 20)
#define EH_FRAME_HDR_BYTES 12

/* The dynamic loader's and musl's entry code has no table, and is shorter than this. */
#define ENTRY_BYTES 96

static const struct segment *segment_at(const struct elf_code *code, uint64_t address)
{
	for (size_t i = 0; i < code->segments.count; i++)
		if (address - code->segments.items[i].address < code->segments.items[i].size)
			return &code->segments.items[i];
	return NULL;
}

/* Up to `most` bytes, as far as their segment goes. An address of 0 gives none. */
static struct cursor bytes_at(const struct elf_code *code, Elf *elf, uint64_t address,
			      uint64_t most)
{
	const struct segment *segment = address ? segment_at(code, address) : NULL;

	if (!segment)
		return (struct cursor){ .has_failed = true };

	uint64_t skipped = address - segment->address, rest = segment->size - skipped;

	return elf_bytes_at(elf, segment->offset + skipped, rest < most ? rest : most);
}

/* Returns the address of .eh_frame by the program headers, or 0. */
static uint64_t read_segments(struct elf_code *code, Elf *elf)
{
	uint64_t frames = 0;
	GElf_Phdr header;

	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD)
			VECTOR_ADD(code->segments,
				   (struct segment){ header.p_offset, header.p_filesz,
						     header.p_vaddr, header.p_flags & PF_X });
		else if (header.p_type == PT_GNU_EH_FRAME)
			frames = eh_frame_locate(
				elf_bytes_at(elf, header.p_offset, EH_FRAME_HDR_BYTES),
				header.p_vaddr);
	}
	return frames;
}

/* A static program may have only the section, and a packed one only the program header. */
static void read_frames(struct elf_code *code, Elf *elf, uint64_t address)
{
	uint64_t size = LARGEST_EH_FRAME;
	GElf_Shdr header;

	if (elf_section_named(elf, ".eh_frame", &header) &&
	    (!address || address == header.sh_addr)) {
		address = header.sh_addr;
		size = header.sh_size < size ? header.sh_size : size;
	}

	struct cursor bytes = bytes_at(code, elf, address, size);

	if (bytes.left)
		eh_frame_index(&code->frames, memcpy(xcalloc(bytes.left, 1), bytes.at, bytes.left),
			       bytes.left, address);
}

static void read_stubs(struct elf_code *code, Elf *elf)
{
	static const char *const stubs[COUNT_OF(code->stubs)] = { ".plt", ".plt.sec", ".plt.got" };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(stubs); i++)
		if (elf_section_named(elf, stubs[i], &header))
			code->stubs[i] = (struct address_range){ header.sh_addr, header.sh_size };
}

static void note_symbol(void *context, const GElf_Sym *symbol, const char *name)
{
	struct elf_code *code = context;

	/* As a caller's address, it lies one byte before the two instructions. */
	if (strcmp(name, "__kernel_rt_sigreturn") == 0)
		code->signal_return = (struct address_range){ symbol->st_value - 1, 10 };
	python_symbols_note(&code->python, name, symbol->st_value);
}

void elf_code_read(struct elf_code *code, Elf *elf)
{
	GElf_Ehdr header;

	if (!gelf_getehdr(elf, &header))
		return;

	uint64_t frames = read_segments(code, elf);

	code->build_id = elf_build_id(elf);
	code->is_go = elf_is_go(elf);
	if (code->is_go)
		go_code_read(&code->go, elf);
	read_stubs(code, elf);
	if (header.e_ident[EI_CLASS] == ELFCLASS64)
		read_frames(code, elf, frames);
	code->entry.start = header.e_entry;
	/* In a file with no tables at all, what follows the entry code could not be told from it.
	 */
	if (header.e_entry && code->frames.entries.count && !code->is_go &&
	    !eh_frame_entry_at(&code->frames, header.e_entry))
		code->entry.size = ENTRY_BYTES;
	elf_visit_symbols(elf, SHT_DYNSYM, note_symbol, code);
	python_symbols_read(
		&code->python, bytes_at(code, elf, code->python.version_address, 4),
		bytes_at(code, elf, code->python.runtime_address, PYTHON_RUNTIME_BYTES));
}

bool elf_code_address_of(const struct elf_code *code, uint64_t offset, uint64_t *address)
{
	for (size_t i = 0; i < code->segments.count; i++) {
		const struct segment *segment = &code->segments.items[i];

		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool elf_code_offset_of(const struct elf_code *code, uint64_t address, uint64_t *offset)
{
	const struct segment *segment = segment_at(code, address);

	if (!segment || !segment->is_code)
		return false;
	*offset = address - segment->address + segment->offset;
	return true;
}

void elf_code_free(struct elf_code *code)
{
	free(code->segments.items);
	eh_frame_free(&code->frames);
	go_code_free(&code->go);
	*code = (struct elf_code){ 0 };
}
