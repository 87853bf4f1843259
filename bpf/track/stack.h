/*
 * Kernel stacks. One is captured into a slot of this CPU, and may then be saved for the report
 * under an id. The kernel's own stack map would drop a stack whenever two share a bucket.
 */
#pragma once

#include "bpf/abi/stack.h"
#include "bpf/core/window.h"

/* Hooks interrupt and preempt one another. */
#define STACK_SLOTS 4
#define NO_SLOT STACK_SLOTS

struct stack_slot {
	__u64 claims;
	struct kernel_stack stack;
};

PERCPU_ARRAY(stack_slots, struct stack_slot, STACK_SLOTS);

/* By id. User space sets its size. */
EPOCH_MAP(stacks, struct kernel_stack, 1);

/* NULL for NO_SLOT. */
static __always_inline struct stack_slot *stack_slot(__u32 number)
{
	return bpf_map_lookup_elem(&stack_slots, &number);
}

__noinline __u32 stack_claim(void)
{
	for (__u32 number = 0; number < STACK_SLOTS; number++) {
		struct stack_slot *slot = stack_slot(number);

		if (slot && take_claim(&slot->claims))
			return number;
	}
	return NO_SLOT;
}

static __always_inline void stack_release(__u32 number)
{
	struct stack_slot *slot = number == NO_SLOT ? NULL : stack_slot(number);

	if (slot)
		__sync_fetch_and_add(&slot->claims, -1);
}

/* Returns a slot to release, or NO_SLOT. Unwinding is paid by the frame, so ask for few. */
static __always_inline __u32 stack_capture(void *ctx, __u32 most_frames)
{
	__u32 number = stack_claim();
	struct stack_slot *slot = stack_slot(number);

	if (!slot)
		return NO_SLOT;

	long size = bpf_get_stack(ctx, slot->stack.frames, most_frames * sizeof(__u64), 0);

	if (size <= 0) {
		__sync_fetch_and_add(&slot->claims, -1);
		return NO_SLOT;
	}
	slot->stack.depth = (__u64)size / sizeof(__u64);
	return number;
}

/* Returns the stack's id in this epoch, or NO_STACK if there is no room for it. */
__noinline __u64 stack_save(__u32 epoch, __u32 number)
{
	struct stack_slot *slot = stack_slot(number);
	__u64 id = epoch_key(epoch, 0);

	if (!slot)
		return NO_STACK;
	for (__u32 i = 0; i < STACK_FRAMES && i < slot->stack.depth; i++)
		id = mix(id, slot->stack.frames[i]);
	id |= 1;
	if (bpf_map_lookup_elem(&stacks, &id))
		return id;
	slot->stack.epoch = epoch;
	bpf_map_update_elem(&stacks, &id, &slot->stack, BPF_NOEXIST);
	return bpf_map_lookup_elem(&stacks, &id) ? id : NO_STACK;
}
