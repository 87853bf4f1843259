#include "symbols/kernel_symbols.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/index.h"
#include "base/text.h"
#include "system/file.h"

#define NOT_A_FUNCTION UINT32_MAX

#define HIDDEN                                                                                 \
	"kernel addresses are hidden (seeing them takes CAP_SYSLOG, and kernel.kptr_restrict " \
	"below 2)"

/* Labels in the text section that no code follows. */
static bool marks_an_end(const char *name)
{
	return strcmp(name, "_etext") == 0 || strcmp(name, "_einittext") == 0;
}

static uint32_t add_name(struct kernel_symbols *symbols, const char *name)
{
	size_t at = symbols->names.count, length = strcspn(name, ".");

	symbols->names.items =
		vector_reserve(symbols->names.items, &symbols->names.capacity, at + length + 1, 1);
	memcpy(symbols->names.items + at, name, length);
	symbols->names.items[at + length] = '\0';
	symbols->names.count += length + 1;
	return (uint32_t)at;
}

/* "ADDRESS TYPE NAME\t[MODULE]". Until set_sizes(), `size` tells the modules apart. */
static void add_line(struct kernel_symbols *symbols, char *line)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return;

	char *name = rest + 3, *module = name + strcspn(name, "\t\n");
	uint32_t owner = *module == '\t' ? (uint32_t)hash_text(0, module) : 0;
	bool is_code = strchr("tTwW", rest[1]);

	*module = '\0';
	/* Padding before each function, arm64's markers and local labels; and the kernel's data. */
	if (text_starts_with(name, "__pfx_") || text_starts_with(name, "__cfi_") || !*name ||
	    strchr("$.", *name) || (!is_code && !owner))
		return;

	uint32_t offset = is_code && !marks_an_end(name) ? add_name(symbols, name) : NOT_A_FUNCTION;

	VECTOR_ADD(symbols->functions, (struct kernel_symbol){ address, owner, offset });
}

/* Of several names for one address, the last listed holds; an end gives way to any. */
static int by_address(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start)
				    : COMPARE(a->name + 1, b->name + 1);
}

/* A function ends at the next symbol. The last of a module gets the rest of its page. */
static void set_sizes(struct kernel_symbols *symbols)
{
	struct kernel_symbol *all = symbols->functions.items;
	size_t count = symbols->functions.count, kept = 0;
	uint64_t page = (uint64_t)getpagesize();

	for (size_t i = 0; i < count; i++) {
		struct kernel_symbol symbol = all[i];
		uint64_t size = page - symbol.start % page;

		if (i + 1 < count) {
			uint64_t gap = all[i + 1].start - symbol.start;

			if (gap < size || (all[i + 1].size == symbol.size && gap <= UINT32_MAX))
				size = gap;
		}
		symbol.size = (uint32_t)size;
		if (size && symbol.name != NOT_A_FUNCTION)
			all[kept++] = symbol;
	}
	symbols->functions.count = kept;
}

void kernel_symbols_parse(struct kernel_symbols *symbols, FILE *in)
{
	char *line = NULL;
	size_t size = 0;
	bool is_empty = true;

	symbols->functions.count = symbols->names.count = 0;
	for (; getline(&line, &size, in) > 0; is_empty = false)
		add_line(symbols, line);
	free(line);
	sort_items(symbols->functions.items, symbols->functions.count, sizeof(struct kernel_symbol),
		   by_address);
	set_sizes(symbols);
	symbols->why_none = symbols->functions.count ? NULL
			    : is_empty               ? "/proc/kallsyms is empty"
						     : HIDDEN;
}

/* Of each module's name and address. The counts between them change all the time. */
static uint64_t hash_modules(void)
{
	FILE *in = file_stream("/proc/modules");
	char *line = NULL;
	size_t size = 0;
	uint64_t hash = 0;

	while (in && getline(&line, &size, in) > 0) {
		const char *address = strstr(line, " 0x");

		hash = hash_word(hash, address ? strtoull(address, NULL, 16) : 0);
		line[strcspn(line, " ")] = '\0';
		hash = hash_text(hash, line);
	}
	free(line);
	if (in)
		fclose(in);
	return hash | 1;
}

void kernel_symbols_update(struct kernel_symbols *symbols)
{
	uint64_t modules = hash_modules();

	if (modules == symbols->modules)
		return;

	FILE *in = file_stream("/proc/kallsyms");

	symbols->modules = modules;
	if (in) {
		char buffer[1 << 16]; /* procfs asks for reads of 1 KiB, thousands of them */

		setvbuf(in, buffer, _IOFBF, sizeof(buffer));
		kernel_symbols_parse(symbols, in);
		fclose(in);
	} else {
		symbols->functions.count = 0;
		symbols->why_none = "/proc/kallsyms cannot be read";
	}
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	free(symbols->functions.items);
	free(symbols->names.items);
	*symbols = (struct kernel_symbols){ 0 };
}

static int compare_with_function(const void *wanted, const void *item)
{
	uint64_t address = *(const uint64_t *)wanted;
	const struct kernel_symbol *symbol = item;

	return address < symbol->start ? -1 : address - symbol->start >= symbol->size;
}

const char *kernel_function_at(const struct kernel_symbols *symbols, uint64_t address)
{
	if (!symbols->functions.count)
		return NULL;

	const struct kernel_symbol *symbol =
		bsearch(&address, symbols->functions.items, symbols->functions.count,
			sizeof(*symbol), compare_with_function);

	return symbol ? kernel_symbol_name(symbols, symbol) : NULL;
}

char *kernel_frames_text(const struct kernel_symbols *symbols, const __u64 *frames, size_t count,
			 bool is_cut)
{
	char *text;
	size_t size;

	if (symbols->why_none || !count)
		return NULL;

	FILE *out = memory_stream(&text, &size);

	fputs(is_cut ? "...;" : "", out);
	while (count--) {
		/* A call can be the last instruction of its function. */
		const char *name = kernel_function_at(symbols, frames[count] - 1);

		if (name)
			fputs(name, out);
		else
			fprintf(out, "0x%" PRIx64, (uint64_t)frames[count]);
		fputs(count ? ";" : "", out);
	}
	memory_stream_close(out);
	return text;
}
