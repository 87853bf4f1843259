/*
 * The executable mappings of a process, which user space needs to turn addresses into places in
 * files. They are listed here because the process may be gone when its stack is unwound, and
 * because /proc/PID/maps waits for a lock that a hung thread may hold.
 *
 * The list is made again when the amount of code changes. One library can also replace another of
 * its size, so any other change to the mappings brings a new list too, but only so often that a
 * small share of the process's time goes to it.
 */
#pragma once

#include "bpf/kernel/vma.h"
#include "bpf/track/module.h"

/* These bound the time in one hook. Both loops together visit about 25,000 mappings. */
#define LISTING_ROUNDS 32
#define LEAVES_PER_ROUND 64
#define DESCRIBING_ROUNDS 32

#define NS_PER_LISTED_VMA 100ULL
#define FEW_VMAS 1000

/* How many times its own cost must pass before a listing is repeated. */
#define REST_IF_CODE_CHANGED 32 /* with more than FEW_VMAS */
#define REST_FOR_SAMPLES 256
#define REST_FOR_EVENTS 2048

/* Generated code lies in many small mappings, with guard pages between them. */
#define WIDEST_JOINED_GAP (1 << 20)

struct known_mappings {
	__u64 id;
	__u64 files_id; /* leaves out generated code, which changes all the time */
	__u64 generation;
	__u64 listed_at;
	__u64 code_pages;
	__u32 version;
	__u32 is_valid;
};

/* By the id of a struct process_description. */
CACHE_MAP(stack_processes, struct known_mappings);

struct mappings_scratch {
	__u64 mm;
	__u64 next;     /* a user address in a maple tree, and a kernel address in a list */
	__u64 previous; /* the last struct vm_area_struct that was visited */
	__u32 found;    /* entries of the record, which at first hold two such addresses each */
	__u32 described;
	struct maple_leaf leaf;
	struct code_mapping mapping; /* from mapping_describe() */
	struct known_mappings known;
	struct mappings_record record;
};

PERCPU_ARRAY(mappings_scratch, struct mappings_scratch, PATH_USERS);

static __always_inline struct mappings_scratch *mappings_scratch_of(__u32 user)
{
	return array_at(&mappings_scratch, user);
}

/* NULL past the end. */
static __always_inline struct code_mapping *mapping_at(struct mappings_scratch *scratch, __u64 at)
{
	barrier_var(at);
	if (at >= MOST_MAPPINGS)
		return NULL;
	barrier_var(at);
	return &scratch->record.mappings[at];
}

/* Loaders map files privately. Compilers that keep code unwritable share it with a twin. */
static __always_inline struct file *file_of_code(struct vm_area_struct *vma)
{
	struct file *file = BPF_CORE_READ(vma, vm_file);

	if (!file || BPF_CORE_READ(vma, vm_flags) & VM_MAYSHARE ||
	    BPF_CORE_READ(file, f_inode, i_sb, s_magic) == HUGETLBFS_MAGIC)
		return NULL;
	return file;
}

/* Fills in the scratch space's `mapping`. `before_address` is the previous mapping's, or 0. */
__noinline int mapping_describe(__u32 user, __u64 vma_address, __u64 before_address)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);
	struct vm_area_struct *vma = (void *)vma_address, *before = (void *)before_address;

	if (!scratch)
		return 0;

	struct code_mapping *mapping = &scratch->mapping;
	struct file *file = file_of_code(vma);

	*mapping = (struct code_mapping){ .start = BPF_CORE_READ(vma, vm_start),
					  .end = BPF_CORE_READ(vma, vm_end),
					  .kind = file ? MAPPING_FILE : MAPPING_GENERATED };
	if (!file && mapping->start == (__u64)BPF_CORE_READ(vma, vm_mm, context.vdso)) {
		mapping->kind = MAPPING_VDSO;
	} else if (!file && before && BPF_CORE_READ(before, vm_end) == mapping->start &&
		   !(BPF_CORE_READ(before, vm_flags) & VM_WRITE) && (file = file_of_code(before))) {
		mapping->kind = MAPPING_AFTER_FILE;
		vma = before;
	}
	if (!file)
		return 0;
	mapping->offset = BPF_CORE_READ(vma, vm_pgoff) * stack_settings.page_size + mapping->start -
			  BPF_CORE_READ(vma, vm_start);
	mapping->module = module_of(user, (__u64)file);
	return 0;
}

__noinline int mappings_visit(__u32 user, __u64 vma_address)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);
	struct vm_area_struct *vma = (void *)vma_address;

	if (!scratch || !vma_address)
		return 0;

	struct code_mapping *entry = mapping_at(scratch, scratch->found);

	if (entry && BPF_CORE_READ(vma, vm_flags) & VM_EXEC &&
	    (__u64)BPF_CORE_READ(vma, vm_mm) == scratch->mm) {
		entry->start = vma_address;
		entry->end = scratch->previous;
		scratch->found++;
	}
	scratch->previous = vma_address;
	return 0;
}

/* Visits the mappings of one leaf, or as many of a list. Returns 0 after the last. */
__noinline int mappings_visit_leaf(__u32 user)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);

	if (!scratch)
		return 0;

	struct mm_struct *mm = (void *)scratch->mm;
	struct maple_leaf *leaf = &scratch->leaf;

	if (bpf_core_field_exists(mm->mmap)) {
		for (int i = 0; i < MAPLE_SLOTS && ONCE(scratch->next); i++) {
			struct vm_area_struct *vma = (void *)scratch->next;

			mappings_visit(user, scratch->next);
			scratch->next = (__u64)BPF_CORE_READ(vma, vm_next);
		}
		return scratch->next != 0;
	}
	if (!maple_find_leaf(leaf, mm, scratch->next) || leaf->last < scratch->next)
		return 0;
	for (__u64 at = 0; at < MAPLE_SLOTS * 8; at += 8) {
		mappings_visit(user, word_at(leaf->slots + at));
		if (maple_slot_end(leaf->pivots + at, leaf->slots, leaf->last) >= leaf->last)
			break;
	}
	scratch->next = leaf->last + 1;
	return scratch->next != 0;
}

__noinline int mappings_visit_round(__u32 user)
{
	for (int i = 0; i < LEAVES_PER_ROUND; i++)
		if (!mappings_visit_leaf(user))
			return 0;
	return 1;
}

/* Turns the next pair of addresses into an entry, in place. Returns 0 after the last. */
static __always_inline int mappings_describe_next(struct mappings_scratch *scratch, __u32 user)
{
	struct code_mapping *pair = mapping_at(scratch, scratch->described);

	if (!pair || scratch->described >= scratch->found)
		return 0;
	scratch->described++;
	mapping_describe(user, pair->start, pair->end);
	return 1;
}

__noinline int mappings_append(__u32 user)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);

	if (!scratch)
		return 0;

	const struct code_mapping *mapping = &scratch->mapping;
	struct code_mapping *last = mapping_at(scratch, (__u64)scratch->record.count - 1);
	struct code_mapping *next = mapping_at(scratch, scratch->record.count);

	if (mapping->kind == MAPPING_GENERATED)
		scratch->known.id = mix(scratch->known.id + mapping->start, mapping->end);
	else
		scratch->known.files_id =
			mix(mix(scratch->known.files_id + mapping->start, mapping->module),
			    mapping->end + mapping->offset);
	if (last && last->kind == MAPPING_GENERATED && mapping->kind == MAPPING_GENERATED &&
	    mapping->start - last->end < WIDEST_JOINED_GAP) {
		last->end = mapping->end;
	} else if (next) {
		*next = *mapping;
		scratch->record.count++;
	}
	return 0;
}

__noinline int mappings_describe_round(__u32 user)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);

	for (int i = 0; i < MOST_MAPPINGS / DESCRIBING_ROUNDS + 1; i++) {
		if (!scratch || !mappings_describe_next(scratch, user))
			return 0;
		mappings_append(user);
	}
	return 1;
}

/* Takes the stamp of the mappings as they are now, and tells whether the last list will do. */
static __always_inline bool mappings_are_known(struct mappings_scratch *scratch,
					       const struct known_mappings *last, __u64 now,
					       __u64 rest)
{
	struct mm_struct *mm = (void *)scratch->mm;
	struct known_mappings *known = &scratch->known;

	*known = (struct known_mappings){ .generation = ONCE(stack_settings.generation),
					  .listed_at = now,
					  .code_pages = BPF_CORE_READ(mm, exec_vm) };

	bool has_version = mappings_version(mm, &known->version);

	if (!last || last->generation != known->generation)
		return false;
	if (!last->is_valid || last->code_pages != known->code_pages)
		rest = BPF_CORE_READ(mm, map_count) > FEW_VMAS ? REST_IF_CODE_CHANGED : 0;
	else if (has_version && last->version == known->version)
		return true;
	return rest &&
	       now < last->listed_at + rest * NS_PER_LISTED_VMA * BPF_CORE_READ(mm, map_count);
}

/* Sets the two ids in the scratch space's `known`, and sees that user space has the list. */
__noinline int mappings_refresh(__u32 user, __u64 mm_address, __u64 process, __u64 now, __u64 rest)
{
	struct mappings_scratch *scratch = mappings_scratch_of(user);
	struct known_mappings *last = bpf_map_lookup_elem(&stack_processes, &process);
	struct mm_struct *mm = (void *)mm_address;

	if (!scratch)
		return 0;
	scratch->mm = mm_address;
	if (mappings_are_known(scratch, last, now, rest) && last) {
		scratch->known = *last;
		return 0;
	}

	struct known_mappings *known = &scratch->known;

	/* A list that is made during a change may lack a part, so the next stack makes another. */
	known->is_valid = !mappings_are_locked(mm);
	/* Until the new list has its id, this holds the id of the one that user space has. */
	scratch->record.id = last && last->generation == known->generation ? last->id : 0;
	scratch->next = bpf_core_field_exists(mm->mmap) ? (__u64)BPF_CORE_READ(mm, mmap) : 0;
	scratch->previous = scratch->found = scratch->described = scratch->record.count = 0;
	for (int i = 0; i < LISTING_ROUNDS && mappings_visit_round(user); i++)
		;
	for (int i = 0; i < DESCRIBING_ROUNDS && mappings_describe_round(user); i++)
		;
	known->id = mix(known->id, known->files_id) | 1;

	__u64 size = offsetof(struct mappings_record, mappings) +
		     scratch->record.count * sizeof(struct code_mapping);
	bool is_new = scratch->record.id != known->id;

	scratch->record.kind = RECORD_MAPPINGS;
	scratch->record.id = known->id;
	/* The verifier must see the bound on the size itself. */
	barrier_var(size);
	if (size > sizeof(scratch->record) || (is_new && !record_send(&scratch->record, size)))
		return 0;
	bpf_map_update_elem(&stack_processes, &process, known, BPF_ANY);
	return 0;
}
