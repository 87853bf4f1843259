/*
 * For libFuzzer: any bytes as a file that a profiled process has mapped, as its .eh_frame alone, or
 * as its perf map. The first of them chooses which.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/elf_symbols.h"
#include "symbols/perf_map.h"
#include "symbols/unwind.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#define MOST_ADDRESSES 64
#define STACK_ADDRESS 0x7000

/* Each word of the stack points into it, so that a rule gets as far as it can. */
static void unwind_at(const struct elf_code *code, uint64_t address)
{
	static struct stack_chunk chunk = { .address = STACK_ADDRESS };
	struct stack_copy stack = { &chunk, 1, 1 };
	struct registers registers = { 0 };
	struct unwind_rule rule;

	for (uint64_t at = 0, word = STACK_ADDRESS + 64; !chunk.kind && at < CHUNK_BYTES;
	     at += sizeof(word))
		memcpy(chunk.bytes + at, &word, sizeof(word));
	chunk.kind = RECORD_CHUNK;
	for (size_t i = 0; i < DWARF_REGISTERS; i++)
		register_set(&registers, i, STACK_ADDRESS + CHUNK_BYTES / 2);
	unwind_step(code, address, &stack, &registers, &rule);
	is_signal_return(code, address);
	go_is_frameless(&code->go, address);
}

static void unwind_entries(const struct elf_code *code)
{
	for (size_t i = 0; i < code->frames.entries.count && i < MOST_ADDRESSES; i++) {
		const struct frame_entry *entry = &code->frames.entries.items[i];

		unwind_at(code, entry->start + entry->size / 2);
		unwind_at(code, entry->start + entry->size - 1);
	}
}

static void as_elf(int fd)
{
	struct elf_code code = { 0 };
	struct elf_symbols symbols = { 0 }, debug = { 0 };
	struct python_layout layout;
	Elf *elf = elf_open_descriptor(fd);

	elf_code_read(&code, elf);
	elf_symbols_read(&symbols, elf);
	elf_end(elf);
	python_layout_of(&code.python, &layout);
	debug.link = symbols.link;
	if (elf_symbols_read_debug(&debug, fd))
		elf_symbols_add(&symbols, &debug);
	unwind_entries(&code);
	for (size_t i = 0; i < symbols.table.symbols.count && i < MOST_ADDRESSES; i++) {
		elf_function_at(&symbols, &code, symbols.table.symbols.items[i].start + 1);
		unwind_at(&code, symbols.table.symbols.items[i].start + 1);
	}
	elf_symbols_free(&debug);
	elf_symbols_free(&symbols);
	elf_code_free(&code);
}

static void as_eh_frame(const uint8_t *bytes, size_t size)
{
	struct elf_code code = { 0 };

	eh_frame_locate((struct cursor){ bytes, size, false }, 0);
	eh_frame_index(&code.frames, memcpy(xcalloc(size, 1), bytes, size), size, 0);
	unwind_entries(&code);
	elf_code_free(&code);
}

static void as_perf_map(int fd, size_t size)
{
	struct perf_map_query queries[MOST_ADDRESSES];
	struct perf_map_state state = { 0 };

	for (size_t i = 0; i < MOST_ADDRESSES; i++)
		queries[i] = (struct perf_map_query){ .address = UINT64_C(1) << i,
						      .least_size = size * (i % 3) / 2,
						      .most_size = size };
	perf_map_check(&state, fd);
	perf_map_answer(fd, size, queries, MOST_ADDRESSES);
	for (size_t i = 0; i < MOST_ADDRESSES; i++)
		free(queries[i].name);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	if (size < 2)
		return 0;
	if (bytes[0] == 'f') {
		as_eh_frame(bytes + 1, size - 1);
		return 0;
	}

	int fd = memfd_create("input", 0);

	if (write(fd, bytes + 1, size - 1) != (ssize_t)size - 1)
		abort();
	if (bytes[0] == 'm')
		as_perf_map(fd, size - 1);
	else
		as_elf(fd);
	close(fd);
	return 0;
}
