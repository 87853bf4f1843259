/* The functions of one module, by address. */
#pragma once

#include <stdint.h>

#include "base/index.h"
#include "base/memory.h"

/* The C++ demangler's stack grows with the name. */
#define LONGEST_SYMBOL 4096

/* Set in the rank if the size is known. Any other symbol ends at the next one, at the latest. */
#define RANK_SIZED (1U << 18)

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t rank; /* of several at one address, the highest holds */
	size_t name;   /* its offset in `names` */
};

/* All zero is empty. */
struct symbol_table {
	VECTOR(struct symbol) symbols;
	VECTOR(char) names;
	struct index readable; /* the names that were asked for, demangled, by offset */
	bool keeps_suffixes;   /* in Go, main.cold is a function and not a part of main */
};

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, uint32_t rank,
		      const char *name);

/* Once all are added. */
void symbol_table_sort(struct symbol_table *table);

/* The function that holds the address, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* The readable name, which lasts as the table does. */
const char *symbol_table_name(struct symbol_table *table, const struct symbol *symbol);
void symbol_table_free(struct symbol_table *table);
