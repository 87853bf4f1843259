/* The ring through which stacks and their parts reach lib/symbols, which also sizes these maps. */
#pragma once

#include "bpf/abi/call_stack.h"
#include "bpf/core/window.h"

struct stack_settings stack_settings SEC(".data.stacks");

RING_BUFFER(stack_records);

/* Declares a map whose entries may vanish at any time. That only makes the hooks repeat work. */
#define CACHE_MAP(name, value_type) MAP(name, LRU_HASH, __u64, value_type, 0, 0)

CACHE_MAP(stack_announced, __u8);

static __always_inline bool record_send(void *record, __u64 size)
{
	return !bpf_ringbuf_output(&stack_records, record, size, BPF_RB_NO_WAKEUP);
}

/* The key of something that is sent once in each generation. */
static __always_inline __u64 generation_key(__u64 id)
{
	return epoch_key(ONCE(stack_settings.generation), id);
}

static __always_inline bool was_announced(__u64 key)
{
	return bpf_map_lookup_elem(&stack_announced, &key);
}

/* Returns whether it was sent. */
static __always_inline bool announce(__u64 key, void *record, __u64 size)
{
	if (!record_send(record, size))
		return false;
	bpf_map_update_elem(&stack_announced, &key, zeros, BPF_NOEXIST);
	return true;
}
