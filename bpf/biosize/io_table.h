/*
 * One `struct io`, which the command defines, for each bio or request under way. It takes one of a
 * few slots after the one that its address hashes to. An array costs a fraction of a hash map's
 * update and delete, and one iterator can list all of it.
 */
#pragma once

#include "bpf/core/window.h"

#define IO_PROBES 8
#define NO_SLOT (-1)

const volatile __u32 io_slot_mask;

struct io_slot {
	__u64 address; /* 0 unless the rest is filled in */
	__u64 claims;
	__u32 displaced; /* how many that hash to this slot have a later one */
	__u32 probe;     /* how far this one is from the slot that it hashes to */
	struct io io;
} __attribute__((aligned(64)));

MMAP_ARRAY(io_slots, struct io_slot, 1);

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
	for (__u32 probe = 1; probe < IO_PROBES; probe++) {
		struct io_slot *slot = io_slot_at(io_index(address, probe));

		if (slot && ONCE(slot->address) == address)
			return (int)io_index(address, probe);
	}
	return NO_SLOT;
}

__noinline int io_claim_any(__u64 address)
{
	struct io_slot *home = io_slot_at(io_index(address, 0));

	for (__u32 probe = 1; home && probe < IO_PROBES; probe++) {
		struct io_slot *slot = io_slot_at(io_index(address, probe));

		if (slot && take_claim(&slot->claims)) {
			__sync_fetch_and_add(&home->displaced, 1);
			slot->probe = probe;
			return (int)io_index(address, probe);
		}
	}
	return NO_SLOT;
}

/* The index of the slot of this address, which is not 0, or NO_SLOT. */
static __always_inline int io_find(__u64 address)
{
	__u32 index = io_index(address, 0);
	struct io_slot *home = io_slot_at(index);

	if (LIKELY(home) && LIKELY(ONCE(home->address) == address))
		return (int)index;
	return home && ONCE(home->displaced) ? io_search(address) : NO_SLOT;
}

/* For an address without a slot. The caller fills the slot in, and then publishes it. */
static __always_inline int io_claim(__u64 address)
{
	__u32 index = io_index(address, 0);
	struct io_slot *home = io_slot_at(index);

	if (LIKELY(home) && LIKELY(take_claim(&home->claims)))
		return (int)index;
	return io_claim_any(address);
}

static __always_inline void io_publish(struct io_slot *slot, __u64 address)
{
	order_memory();
	ONCE(slot->address) = address;
}

static __always_inline void io_release(struct io_slot *slot)
{
	__u64 address = slot->address;

	if (!address)
		return;
	ONCE(slot->address) = 0;
	if (UNLIKELY(slot->probe)) {
		struct io_slot *home = io_slot_at(io_index(address, 0));

		slot->probe = 0;
		if (home)
			__sync_fetch_and_add(&home->displaced, -1);
	}
	give_up_claim(&slot->claims);
}
