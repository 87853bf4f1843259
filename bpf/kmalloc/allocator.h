/* Telling the allocators' own frames on a kernel stack from those of who wanted the memory. */
#pragma once

#include "bpf/kmalloc/abi.h"
#include "bpf/track/stack.h"

/* Enough for the frames of tracing, those of the allocators, and the consumer's. */
#define ALLOCATOR_DEPTH 16

const volatile struct allocator_table allocators;

HASH_MAP(frame_kinds, __u64, __u32, 4096);

__noinline __u32 kind_by_range(__u64 address)
{
	for (__u32 i = 0; i < ALLOCATOR_RANGES && i < allocators.range_count; i++)
		if (address - allocators.ranges[i].start < allocators.ranges[i].size)
			return allocators.ranges[i].kind;
	return FRAME_CONSUMER;
}

/* Since Linux 5.13. The name decides what counts, and does not leave the kernel. */
__noinline __u32 kind_by_name(__u64 address)
{
	static const char format[] = "%ps";
	__u64 words[ALLOCATOR_NAME_WORDS];
	char name[sizeof(words) + 8] = {};
	const char *bare = name;

	if (!allocators.name_count)
		return FRAME_CONSUMER;
	bpf_snprintf(name, sizeof(name), format, &address, sizeof(address));
	for (int i = 0; i < 3 && name[i] == '_'; i++)
		bare++;
	bpf_probe_read_kernel(words, sizeof(words), bare);
	for (__u32 i = 0; i < ALLOCATOR_NAMES && i < allocators.name_count; i++) {
		const volatile struct allocator_name *known = &allocators.names[i];
		__u64 difference = 0;

#pragma unroll
		for (int word = 0; word < ALLOCATOR_NAME_WORDS; word++)
			difference |= (words[word] & known->mask[word]) ^ known->text[word];
		if (!difference)
			return known->kind;
	}
	return FRAME_CONSUMER;
}

__noinline __u32 frame_kind(__u64 return_address)
{
	__u32 *known = bpf_map_lookup_elem(&frame_kinds, &return_address);

	if (known)
		return *known;

	__u32 kind = allocators.name_count ? kind_by_name(return_address - 1)
					   : kind_by_range(return_address - 1);

	bpf_map_update_elem(&frame_kinds, &return_address, &kind, BPF_NOEXIST);
	return kind;
}

/* What find_consumer() returns in place of an address. */
enum {
	CONSUMER_UNKNOWN,
	CONSUMER_IS_BEHIND_KIND,
};

/* The first frame past the allocators in a captured stack, unless one is of `kind` or higher. */
__noinline __u64 find_consumer(__u32 slot_number, __u32 kind)
{
	struct stack_slot *slot = stack_slot(slot_number);
	bool in_allocator = false;

	for (__u32 i = 0; slot && i < ALLOCATOR_DEPTH && i < slot->stack.depth; i++) {
		__u32 found = frame_kind(slot->stack.frames[i]);

		if (found >= kind)
			return CONSUMER_IS_BEHIND_KIND;
		if (found != FRAME_CONSUMER)
			in_allocator = true;
		else if (in_allocator)
			return slot->stack.frames[i];
	}
	return CONSUMER_UNKNOWN;
}

/* Saves unwinding the stack for this call site again. */
static __always_inline void remember_echo(__u64 site)
{
	__u32 kind = FRAME_ECHO;

	bpf_map_update_elem(&frame_kinds, &site, &kind, BPF_ANY);
}
