#include "symbols/symbol_table.h"

#include <stdlib.h>
#include <string.h>

#include "symbols/demangle.h"

/* Many symbols of a hostile file can share one long name. */
#define MOST_NAME_BYTES (512 << 20)

/* In assembly, a function can lie within another. */
#define MOST_NESTED 16

void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, uint32_t rank,
		      const char *name)
{
	size_t at = table->names.count, length = strnlen(name, LONGEST_SYMBOL);

	if (!length || !size || size > UINT32_MAX || at > MOST_NAME_BYTES)
		return;
	table->names.items =
		vector_reserve(table->names.items, &table->names.capacity, at + length + 1, 1);
	memcpy(table->names.items + at, name, length);
	table->names.items[at + length] = '\0';
	table->names.count += length + 1;
	VECTOR_ADD(table->symbols, (struct symbol){ start, (uint32_t)size, rank, at });
}

static int by_address(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start)
	       : a->rank != b->rank ? COMPARE(b->rank, a->rank)
				    : COMPARE(a->name, b->name);
}

void symbol_table_sort(struct symbol_table *table)
{
	struct symbol *all = table->symbols.items;
	uint64_t sized_end = 0;
	size_t kept = 0;

	sort_items(all, table->symbols.count, sizeof(*all), by_address);
	for (size_t i = 0; i < table->symbols.count; i++) {
		bool is_sized = all[i].rank & RANK_SIZED;

		/* A label within a function is a part of it. */
		if ((kept && all[i].start == all[kept - 1].start) ||
		    (!is_sized && all[i].start < sized_end))
			continue;
		if (is_sized && all[i].start + all[i].size > sized_end)
			sized_end = all[i].start + all[i].size;
		all[kept++] = all[i];
	}
	table->symbols.count = kept;
}

const char *symbol_table_name(struct symbol_table *table, const struct symbol *symbol)
{
	uint64_t key = hash_word(0, symbol->name);

	if (!index_get(&table->readable, key))
		index_put(&table->readable, key,
			  demangle(table->names.items + symbol->name, table->keeps_suffixes));
	return index_get(&table->readable, key);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *all = table->symbols.items;
	size_t low = 0, high = table->symbols.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (all[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= MOST_NESTED; back++) {
		const struct symbol *symbol = &all[low - back];

		if (address - symbol->start < symbol->size &&
		    (back == 1 || symbol->rank & RANK_SIZED))
			return symbol;
	}
	return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	free(table->symbols.items);
	free(table->names.items);
	index_free(&table->readable, free);
	*table = (struct symbol_table){ 0 };
}
