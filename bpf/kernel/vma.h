/*
 * The mapping that holds an address. The kernel's own helper came in 5.17, and answers only once
 * per interrupt. These walks take no lock, so what they find is checked: a race gives no answer
 * rather than a wrong one.
 */
#pragma once

#include "bpf/kernel/mm.h"

#define RT_LOCK_IS_FREE (1U << 31)

#define MOST_RB_LEVELS 40
#define MOST_MAPLE_LEVELS 8
#define MAPLE_SLOTS 16
#define MAPLE_NODE_MASK 0xffULL

/* A lock of an unfamiliar form counts as held. */
static __always_inline bool mappings_are_locked(struct mm_struct *mm)
{
	if (bpf_core_field_exists(mm->mmap_lock.count.counter))
		return BPF_CORE_READ(mm, mmap_lock.count.counter);
	if (bpf_core_field_exists(mm->mmap_lock.rwbase.readers.counter))
		return (__u32)BPF_CORE_READ(mm, mmap_lock.rwbase.readers.counter) !=
		       RT_LOCK_IS_FREE;
	return true;
}

/* Sets a number that changes with the mappings. Returns false before 6.4, which has none. */
static __always_inline bool mappings_version(struct mm_struct *mm, __u32 *version)
{
	struct mm_struct___6_4_to_6_13 *older = (void *)mm;

	if (bpf_core_field_exists(mm->mm_lock_seq.sequence))
		*version = BPF_CORE_READ(mm, mm_lock_seq.sequence);
	else if (bpf_core_field_exists(older->mm_lock_seq))
		*version = BPF_CORE_READ(older, mm_lock_seq);
	else
		return false;
	return true;
}

static __always_inline __u64 word_at(__u64 address)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 vma_in_rb_tree(struct mm_struct *mm, __u64 address)
{
	struct rb_node *node = BPF_CORE_READ(mm, mm_rb.rb_node);

	for (int level = 0; node && level < MOST_RB_LEVELS; level++) {
		struct vm_area_struct *vma =
			(void *)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);

		if (address < BPF_CORE_READ(vma, vm_start))
			node = BPF_CORE_READ(node, rb_left);
		else if (address >= BPF_CORE_READ(vma, vm_end))
			node = BPF_CORE_READ(node, rb_right);
		else
			return (__u64)vma;
	}
	return 0;
}

/* Each pivot is the last address of its slot. A zero, but for the first, ends them. */
__noinline __u64 maple_slot_number(__u64 pivots, __u64 slots, __u64 address)
{
	__u64 at = 0;

	for (; at < MAPLE_SLOTS - 1 && pivots + at * 8 < slots; at++) {
		__u64 pivot = word_at(pivots + at * 8);

		if (pivot >= address || (at && !pivot))
			break;
	}
	return at;
}

/* The last slot that is in use may have no pivot, and then ends where its node does. */
__noinline __u64 maple_slot_end(__u64 pivot, __u64 slots, __u64 node_end)
{
	__u64 end = pivot < slots ? word_at(pivot) : 0;

	return end ? end : node_end;
}

/* The addresses of a leaf's two arrays, and the last user address that it covers. */
struct maple_leaf {
	__u64 pivots;
	__u64 slots;
	__u64 last;
};

static __always_inline bool maple_find_leaf(struct maple_leaf *leaf, struct mm_struct *mm,
					    __u64 address)
{
	__u64 entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);

	ONCE(leaf->last) = ~0ULL;
	/* A pointer to a node carries the node's type in its low bits. */
	for (int level = 0; entry && level < MOST_MAPLE_LEVELS; level++) {
		__u64 node = entry & ~MAPLE_NODE_MASK, type = entry >> 3 & 0xf;

		leaf->pivots = node + bpf_core_field_offset(struct maple_range_64, pivot);
		leaf->slots = node + (type == bpf_core_enum_value(enum maple_type, maple_arange_64)
					      ? bpf_core_field_offset(struct maple_arange_64, slot)
					      : bpf_core_field_offset(struct maple_range_64, slot));
		if (type == bpf_core_enum_value(enum maple_type, maple_leaf_64))
			return true;

		__u64 at = maple_slot_number(leaf->pivots, leaf->slots, address);

		leaf->last = maple_slot_end(leaf->pivots + at * 8, leaf->slots, leaf->last);
		entry = word_at(leaf->slots + at * 8);
	}
	return false;
}

static __always_inline __u64 vma_in_maple_tree(struct mm_struct *mm, __u64 address)
{
	struct maple_leaf leaf;

	if (!maple_find_leaf(&leaf, mm, address))
		return 0;
	return word_at(leaf.slots + 8 * maple_slot_number(leaf.pivots, leaf.slots, address));
}

/* The address of the mapping's struct vm_area_struct, or 0. */
__noinline __u64 vma_at(__u64 mm_address, __u64 address)
{
	struct mm_struct *mm = (struct mm_struct *)mm_address;
	struct vm_area_struct *vma =
		(void *)(bpf_core_field_exists(mm->mm_rb) ? vma_in_rb_tree(mm, address)
							  : vma_in_maple_tree(mm, address));

	if (BPF_CORE_READ(vma, vm_mm) != mm || address < BPF_CORE_READ(vma, vm_start) ||
	    address >= BPF_CORE_READ(vma, vm_end))
		return 0;
	return (__u64)vma;
}
