/* The kernel's functions by address, from /proc/kallsyms. */
#pragma once

#include <stdint.h>

#include "base/memory.h"
#include "bpf/abi/stack.h"

struct kernel_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* its offset in `names` */
};

/* All zero is empty. */
struct kernel_symbols {
	VECTOR(struct kernel_symbol) functions; /* by address */
	VECTOR(char) names;
	const char *why_none; /* for a note, with the remedy; NULL if there are symbols */
	uint64_t modules;     /* a hash of those that were loaded; 0 before the first reading */
};

/* Reads them the first time, and again once modules have come or gone. */
void kernel_symbols_update(struct kernel_symbols *symbols);

/* Replaces them with those of a stream in the format of /proc/kallsyms. */
void kernel_symbols_parse(struct kernel_symbols *symbols, FILE *in);
void kernel_symbols_free(struct kernel_symbols *symbols);

static inline const char *kernel_symbol_name(const struct kernel_symbols *symbols,
					     const struct kernel_symbol *symbol)
{
	return symbols->names.items + symbol->name;
}

/* The function that holds the address, without a compiler's suffix such as .isra.0; or NULL. */
const char *kernel_function_at(const struct kernel_symbols *symbols, uint64_t address);

/*
 * Return addresses, given innermost first, as "root;caller;leaf". One without a symbol is in hex,
 * and the root of a stack that was cut is "...". NULL without symbols; the caller frees it.
 */
char *kernel_frames_text(const struct kernel_symbols *symbols, const __u64 *frames, size_t count,
			 bool is_cut);
