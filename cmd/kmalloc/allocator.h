/* The user-space half of bpf/kmalloc/allocator.h: which kernel functions only hand memory on. */
#pragma once

#include "bpf/kmalloc/abi.h"
#include "symbols/kernel_symbols.h"

/* Fills an empty table with their addresses. Returns false if it could not hold them all. */
bool allocator_list_ranges(struct allocator_table *table, const struct kernel_symbols *symbols);

/* Fills it with their names instead, for a kernel that hides its addresses. */
void allocator_list_names(struct allocator_table *table);
