/*
 * One `struct io`, which the command defines, for each bio or request under way. It takes one of a
 * few slots after the one that its address hashes to. An array costs a fraction of a hash map's
 * update and delete, and one iterator can list all of it.
 */
#pragma once

#include "window.h"

#define IO_PROBES 8
#define NO_SLOT (-1)

const volatile __u32 io_slot_mask;
bool io_slot_was_contended;

struct io_slot {
	__u64 address; /* stays after its release: the kernel soon uses the same one again */
	__u64 claims;
	__u64 live;
	struct io io;
} __attribute__((aligned(64)));

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE); /* aligns the slots with cache lines */
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct io_slot);
} io_slots SEC(".maps");

static __always_inline struct io_slot *io_slot_at(__u32 index)
{
	return bpf_map_lookup_elem(&io_slots, &index);
}

static __always_inline __u32 io_index(__u64 address, __u32 probe)
{
	return ((address * 0x9e3779b97f4a7c15ULL >> 40) + probe) & io_slot_mask;
}

/* Global, like the next, so that the loop is verified once. */
__noinline int io_search(__u64 address)
{
	for (__u32 probe = 0; probe < IO_PROBES; probe++) {
		struct io_slot *slot = io_slot_at(io_index(address, probe));

		if (slot && ONCE(slot->live) && ONCE(slot->address) == address)
			return (int)io_index(address, probe);
	}
	return NO_SLOT;
}

__noinline int io_claim_any(__u64 address)
{
	for (__u32 probe = 0; probe < IO_PROBES; probe++) {
		struct io_slot *slot = io_slot_at(io_index(address, probe));

		if (slot && take_claim(&slot->claims)) {
			ONCE(slot->address) = address;
			return (int)io_index(address, probe);
		}
	}
	return NO_SLOT;
}

/* The index of the address's live slot, or NO_SLOT. */
static __always_inline int io_find(__u64 address)
{
	__u32 index = io_index(address, 0);
	struct io_slot *home = io_slot_at(index);

	/* Had it gone further last time, its home would hold another address. */
	if (__builtin_expect(home && ONCE(home->address) == address, 1))
		return ONCE(home->live)        ? (int)index
		       : io_slot_was_contended ? io_search(address)
					       : NO_SLOT;
	return io_search(address);
}

/* For an address without a live slot. The caller fills the slot in, and then publishes it. */
static __always_inline int io_claim(__u64 address)
{
	__u32 index = io_index(address, 0);
	struct io_slot *home = io_slot_at(index);

	if (__builtin_expect(home && take_claim(&home->claims), 1)) {
		ONCE(home->address) = address;
		return (int)index;
	}
	/* Two that race for a home may both fail, and leave it with the address of one. */
	if (home && ONCE(home->address) == address)
		io_slot_was_contended = true;
	return io_claim_any(address);
}

static __always_inline void io_publish(struct io_slot *slot)
{
	barrier();
	ONCE(slot->live) = 1;
}

static __always_inline void io_release(struct io_slot *slot)
{
	if (!slot->live)
		return;
	ONCE(slot->live) = 0;
	__sync_fetch_and_add(&slot->claims, -1);
}
