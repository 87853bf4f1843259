/*
 * Per-thread storage for a command's hooks.
 *
 * The contract: a command defines `struct task_state`, with whatever its hooks must remember about
 * a thread, and then includes this header. The struct is private to that BPF object and has nothing
 * to do with the scheduler's TASK_* states. It starts as zeros in task_state_make(), survives exec,
 * and is released when the kernel frees the task. It has no lock. Put the hottest fields first,
 * because the first 56 bytes share a cache line with the lookup.
 *
 * A thread gets the array slot that its address hashes to, or an entry in a hash map if that slot
 * is taken. This is cheaper than the kernel's task storage, works on Linux 5.10, and is safe under
 * scheduler locks.
 */
#pragma once

#include "bpf/core/task_identity.h"

/* Threads on different CPUs share no line, and the start of the state shares the owner's. */
struct task_slot {
	__u64 owner;
	struct task_state state;
	__u64 claims;
} __attribute__((aligned(CACHE_LINE)));

MMAP_ARRAY(task_slots, struct task_slot, 1);

HASH_MAP(task_hash, __u64, struct task_state, 1);

static __always_inline struct task_slot *task_slot_of(__u64 address)
{
	__u32 index = (address * 0x9e3779b97f4a7c15ULL >> 40) & config.task_slot_mask;

	return bpf_map_lookup_elem(&task_slots, &index);
}

/* For a quick path, which leaves a thread without a slot of its own to the full one. */
static __always_inline struct task_slot *task_slot_owned(struct task_struct *task)
{
	__u64 address = address_of(task);
	struct task_slot *slot = task_slot_of(address);

	return LIKELY(slot) && LIKELY(slot->owner == address) ? slot : NULL;
}

static __always_inline struct task_state *task_state_at(__u64 address)
{
	struct task_slot *slot = task_slot_of(address);

	if (LIKELY(slot) && LIKELY(slot->owner == address))
		return &slot->state;
	if (!gate.tasks_are_hashed)
		return NULL;

	__u64 key = address;

	return bpf_map_lookup_elem(&task_hash, &key);
}

static __always_inline struct task_state *task_state_find(struct task_struct *task)
{
	return task_state_at(address_of(task));
}

/* Global, so that it is verified once. */
__noinline int task_state_create(__u64 address)
{
	struct task_slot *slot = task_slot_of(address);

	if (slot && take_claim(&slot->claims)) {
		order_memory();
		ONCE(slot->owner) = address;
	} else {
		gate.tasks_are_hashed = 1;
		bpf_map_update_elem(&task_hash, &address, zeros, BPF_NOEXIST);
	}
	return 0;
}

/* Creates the state, zeroed, if need be. NULL if there is no room. */
static __always_inline struct task_state *task_state_make(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	if (LIKELY(state))
		return state;
	task_state_create(address_of(task));
	return task_state_find(task);
}

SEC("tp_btf/sched_process_free")
int task_state_free(__u64 *ctx)
{
	__u64 address = address_of((void *)ctx[0]);
	struct task_slot *slot = task_slot_of(address);

	if (slot && slot->owner == address) {
		__builtin_memset(&slot->state, 0, sizeof(slot->state));
		ONCE(slot->owner) = 0;
		give_up_claim(&slot->claims);
	}
	if (gate.tasks_are_hashed)
		bpf_map_delete_elem(&task_hash, &address);
	return 0;
}
