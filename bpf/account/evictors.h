/*
 * Who evicted the pages that a measured thread misses. Each page of a known file has a word that
 * stands for its last evictor. Nothing clears it: a page is evicted again before it is missed
 * again.
 */
#pragma once

#include "bpf/account/clock.h"
#include "bpf/kernel/mm.h"
#include "bpf/track/interrupt.h"

#define CHUNK_PAGES 64
#define MOST_CHUNKS_IN_FOLIO 128

struct chunk {
	__u32 evictors[CHUNK_PAGES]; /* 0 for unknown */
};

MAP(chunks, LRU_HASH, __u64, struct chunk, 16384, 0);
MAP(evictors, LRU_HASH, __u32, struct evictor, 4096, 0);
EPOCH_MAP(evicted_misses, struct evicted_misses, 1);

static __always_inline __u64 page_index(__u64 page)
{
	if (bpf_core_field_exists(((struct folio *)page)->index))
		return BPF_CORE_READ((struct folio *)page, index);
	return BPF_CORE_READ((struct page *)page, index);
}

/* The word for the current task, or 0. Global, as are the rest, to be verified once. */
__noinline __u32 evictor_word(void)
{
	struct task_struct *task = current_task();
	struct evictor evictor = { .was_reclaiming = !!(READ(task, flags) & PF_MEMALLOC) };

	if (in_interrupt(task))
		return 0;
	process_info_read(&evictor.process, task, TASKS_ARE_TYPED);

	/* With the name in it, a process that runs another program is another evictor. */
	__u64 *name = (__u64 *)evictor.process.comm;
	__u32 word =
		(__u32)mix(mix(evictor.process.id, name[0]), name[1]) << 1 | evictor.was_reclaiming;
	struct evictor *known = bpf_map_lookup_elem(&evictors, &word);

	if (known)
		return known->process.id == evictor.process.id ? word : 0;
	bpf_map_update_elem(&evictors, &word, &evictor, BPF_NOEXIST);
	return word;
}

/* A folio is aligned to its size, so it lies in one chunk or fills several. */
__noinline int set_evictor(__u64 holder, __u64 first, __u64 count, __u32 word)
{
	__u64 key = mix(holder, first / CHUNK_PAGES);
	struct chunk *chunk = lookup_or_add(&chunks, &key);

	for (__u64 i = 0; chunk && i < CHUNK_PAGES && i < count; i++) {
		chunk->evictors[bounded(first + i, CHUNK_PAGES)] = word;
		/* Keeps the two bounds apart: older verifiers need to see the constant one. */
		barrier_var(count);
	}
	return 0;
}

__noinline int blame_evictor(__u32 epoch, __u64 path, __u32 word, __u64 pages)
{
	__u32 copy = word;
	struct evictor *evictor = word ? bpf_map_lookup_elem(&evictors, &copy) : NULL;

	if (!evictor)
		return 0;

	__u64 key = epoch_key(epoch, mix(path, word));
	struct evicted_misses *misses = lookup_or_add(&evicted_misses, &key);

	if (!misses) {
		lose(LOST_NO_MEMORY);
		return 0;
	}
	misses->epoch = epoch;
	misses->path = path;
	misses->evictor = *evictor;
	__sync_fetch_and_add(&misses->pages, pages);
	return 0;
}

__noinline int blame_chunk(__u64 holder, __u64 first, __u64 count, __u32 epoch, __u64 path)
{
	__u64 key = mix(holder, first / CHUNK_PAGES), from = first, page = first;
	struct chunk *chunk = bpf_map_lookup_elem(&chunks, &key);

	if (!chunk)
		return 0;

	__u32 word = chunk->evictors[bounded(first, CHUNK_PAGES)];

	/* `from` is no value of the counter, or older verifiers would try every pair of them. */
	for (__u64 i = 0; i < CHUNK_PAGES && i < count; i++, page++) {
		__u32 next = chunk->evictors[bounded(page, CHUNK_PAGES)];

		if (next != word) {
			blame_evictor(epoch, path, word, page - from);
			from = page;
			word = next;
		}
		barrier_var(page);
		barrier_var(from);
		barrier_var(count);
	}
	return blame_evictor(epoch, path, word, page - from);
}

/* Takes the id of the inode that holds the pages, as does the next. */
__noinline int remember_evictor(__u64 holder, __u64 first, __u64 count)
{
	__u32 word = evictor_word();

	for (__u64 at = 0; at < MOST_CHUNKS_IN_FOLIO * CHUNK_PAGES && at < count;
	     at += CHUNK_PAGES) {
		set_evictor(holder, first + at, count, word);
		barrier_var(count);
	}
	return 0;
}

__noinline int blame_evictors(__u64 holder, __u64 first, __u64 count, __u32 epoch, __u64 path)
{
	for (__u64 at = 0; at < MOST_CHUNKS_IN_FOLIO * CHUNK_PAGES && at < count;
	     at += CHUNK_PAGES) {
		blame_chunk(holder, first + at, count, epoch, path);
		barrier_var(count);
	}
	return 0;
}
