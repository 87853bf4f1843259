/* How bpf/kmalloc/allocator.h knows the kernel's allocators. cmd/kmalloc/allocator.c fills it in.
 */
#pragma once

#include <linux/types.h>

/* What the function that holds an address is. */
enum frame_kind {
	FRAME_CONSUMER,
	FRAME_WRAPPER, /* hands memory on to its caller */
	FRAME_SLAB,    /* the same, and the pages that it takes are reported as objects */
	FRAME_LARGE,   /* the same, and it reports a kmalloc that its caller may report again */
	FRAME_ECHO,    /* the call site of such a first report */
};

#define ALLOCATOR_RANGES 256
#define ALLOCATOR_NAMES 32
#define ALLOCATOR_NAME_WORDS 4

struct allocator_range {
	__u64 start;
	__u32 size;
	__u32 kind;
};

/* Compared without leading underscores. */
struct allocator_name {
	__u64 text[ALLOCATOR_NAME_WORDS];
	__u64 mask[ALLOCATOR_NAME_WORDS];
	__u64 kind;
};

/* Has ranges or, where addresses are hidden, names. */
struct allocator_table {
	__u32 range_count;
	__u32 name_count;
	struct allocator_range ranges[ALLOCATOR_RANGES];
	struct allocator_name names[ALLOCATOR_NAMES];
};
