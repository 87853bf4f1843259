/* The functions of one module, by address. */
#pragma once

#include <stdint.h>

#include "base/index.h"
#include "base/memory.h"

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
};

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, uint32_t rank,
		      const char *name);

/* Once all are added. */
void symbol_table_sort(struct symbol_table *table);

/* The readable name of the function that holds the address, or NULL. It lasts as the table does. */
const char *symbol_table_find(struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);
