#include "cmd/kmalloc/allocator.h"

#include <string.h>

/* Names without their leading underscores. The first that matches holds. */
static const struct rule {
	const char *name;
	enum frame_kind kind;
	bool is_whole; /* and not a prefix */
} rules[] = {
	{ "kmalloc_large_node_noprof", FRAME_LARGE, false },
	{ "kmalloc", FRAME_SLAB, true },
	{ "kmalloc_flags", FRAME_SLAB, false },
	{ "kmalloc_large", FRAME_SLAB, false },
	{ "kmalloc_node", FRAME_SLAB, false },
	{ "kmalloc_noprof", FRAME_SLAB, false },
	{ "kmalloc_order", FRAME_SLAB, false },
	{ "kmalloc_track_caller", FRAME_SLAB, false },
	{ "do_kmalloc_node", FRAME_SLAB, false },
	{ "alloc_slab_page", FRAME_SLAB, false },
	{ "allocate_slab", FRAME_SLAB, false },
	{ "new_slab", FRAME_SLAB, false },
	{ "slab_alloc", FRAME_SLAB, false },
	{ "cache_grow_begin", FRAME_SLAB, false },
	{ "kmem_getpages", FRAME_SLAB, false },
	{ "alloc_pages", FRAME_WRAPPER, false },
	{ "alloc_frozen_pages", FRAME_WRAPPER, false },
	{ "alloc_page_interleave", FRAME_WRAPPER, false },
	{ "folio_alloc", FRAME_WRAPPER, false },
	{ "filemap_alloc_folio", FRAME_WRAPPER, false },
	{ "page_cache_alloc", FRAME_WRAPPER, false },
	{ "vma_alloc_folio", FRAME_WRAPPER, false },
	{ "vma_alloc_zeroed", FRAME_WRAPPER, false },
	{ "get_free_pages", FRAME_WRAPPER, false },
	{ "get_zeroed_page", FRAME_WRAPPER, false },
	{ "vm_area_alloc_pages", FRAME_WRAPPER, false },
	{ "vmalloc", FRAME_WRAPPER, false },
	{ "vzalloc", FRAME_WRAPPER, false },
	{ "kvmalloc", FRAME_WRAPPER, false },
};

_Static_assert(COUNT_OF(rules) <= ALLOCATOR_NAMES, "each rule needs a place in the table");

static size_t compared_length(const struct rule *rule)
{
	return strlen(rule->name) + rule->is_whole;
}

static enum frame_kind kind_of(const char *name)
{
	name += strspn(name, "_");
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
		if (*name == *rule->name && strncmp(name, rule->name, compared_length(rule)) == 0)
			return rule->kind;
	return FRAME_CONSUMER;
}

bool allocator_list_ranges(struct allocator_table *table, const struct kernel_symbols *symbols)
{
	for (size_t i = 0; i < symbols->functions.count; i++) {
		const struct kernel_symbol *symbol = &symbols->functions.items[i];
		enum frame_kind kind = kind_of(kernel_symbol_name(symbols, symbol));

		if (kind == FRAME_CONSUMER)
			continue;
		if (table->range_count == ALLOCATOR_RANGES)
			return false;
		table->ranges[table->range_count++] =
			(struct allocator_range){ symbol->start, symbol->size, kind };
	}
	return true;
}

void allocator_list_names(struct allocator_table *table)
{
	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		struct allocator_name *name = &table->names[table->name_count++];

		memcpy(name->text, rule->name, compared_length(rule));
		memset(name->mask, 0xff, compared_length(rule));
		name->kind = rule->kind;
	}
}
