/*
 * The hooks of `kmalloc`: the tracepoints kmalloc, kmem_cache_alloc and mm_page_alloc, and their
 * _node forms where the kernel has them. Each allocation counts once. Newer kernels report a
 * kmalloc above two pages twice, so the report from inside the allocator is dropped. Slabs and
 * large kmallocs are made of pages, so those pages are left out.
 *
 * The page tracepoint has no call site; the first function past the allocators on the stack stands
 * for it. A table that grew would itself allocate, so all are allocated before the window opens.
 */
#include "bpf/abi/abi.h"
#include "bpf/kmalloc/abi.h"
#include "bpf/abi/interrupt.h"
#include "bpf/abi/stack.h"

#define BY_SITE BY_OWN
#define BY_CACHE (BY_OWN << 1)
#define BY_STACK (BY_OWN << 2)

struct row_key {
	__u64 site;
	__u64 cache; /* one of CACHE_*, the size of a kmalloc class, or a key of `caches` */
	__u64 stack;
};

enum {
	CACHE_UNKNOWN,
	CACHE_LARGE,
	CACHE_PAGES,
};

/* Set in the keys of `caches`, and in no size. */
#define CACHE_IS_NAMED (1ULL << 63)
#define CACHE_NAME_SIZE 60

struct cache_name {
	__u32 epoch;
	char text[CACHE_NAME_SIZE];
};

enum {
	SERIES_SIZE,
};

enum {
	COUNTER_ALLOCATED,
};

enum {
	VALUE_REQUESTED,
	VALUE_ALLOCATED,
};

#include "bpf/core/probe.h"
#include "bpf/kernel/mm.h"
#include "bpf/kmalloc/allocator.h"
#include "bpf/track/interrupt.h"

/* What kmalloc(0) returns. Like NULL, it is no memory. */

const volatile __u64 page_size;
const volatile bool kmalloc_gives_cache; /* before the sizes, in Linux 6.0 alone */
const volatile bool slab_gives_cache;    /* since 6.0; before that, the sizes */
const volatile bool has_one_writer;

EPOCH_MAP(caches, struct cache_name, 1);

enum source {
	FROM_KMALLOC,
	FROM_SLAB,
	FROM_PAGES,
};

struct allocation {
	__u64 site;
	__u64 cache; /* for FROM_SLAB, the address of its struct */
	__u64 requested;
	__u64 allocated;
};

/* Saves a cache's name now: by the time of the report it may be destroyed. */
__noinline __u64 cache_remember(__u32 epoch, __u64 cache_address)
{
	if (!slab_gives_cache)
		return CACHE_UNKNOWN;

	__u64 key = epoch_key(epoch, cache_address) | CACHE_IS_NAMED;
	struct cache_name *name = lookup_or_add(&caches, &key);

	if (name && !name->epoch) {
		bpf_probe_read_kernel_str(name->text, sizeof(name->text),
					  BPF_CORE_READ((struct kmem_cache *)cache_address, name));
		name->epoch = epoch;
	}
	return key;
}

static __always_inline void add_to_row(const struct window *window, struct task_struct *owner,
				       const struct row_key *whole_key,
				       const struct allocation *allocation, bool lacks_room)
{
	struct row_key key = {
		.site = config.by & BY_SITE ? whole_key->site : 0,
		.cache = config.by & BY_CACHE ? whole_key->cache : 0,
		.stack = config.by & BY_STACK ? whole_key->stack : 0,
	};
	enum writers writers = has_one_writer ? ONE_WRITER : ANY_WRITER;
	struct who nobody;
	struct row row;

	if (config.by & BY_TASK && !owner) {
		nobody = (struct who){ 0 };
		row_of_who(&row, window, &nobody, &key);
	} else {
		row_of_task(&row, window, owner, &key);
	}
	if (lacks_room)
		row.id = ROW_OTHER;
	row_measure(&row, SERIES_SIZE, allocation->requested, writers);
	row_add(&row, SERIES_COUNTERS, COUNTER_ALLOCATED, allocation->allocated, 0, writers, false);
}

static __always_inline void list(const struct window *window, struct task_struct *owner,
				 const struct row_key *key, const struct allocation *allocation)
{
	struct event *event = event_reserve(window, owner, key, allocation->requested);

	if (event)
		event->head.values[VALUE_ALLOCATED] = allocation->allocated;
	event_submit(event);
}

/*
 * Takes the site from the stack. Returns false for memory that another event reports: pages that
 * the slab allocator takes, and the first of the two reports of a large kmalloc (since 6.11).
 */
static __always_inline bool trace_site(struct allocation *allocation, enum source source,
				       __u32 slot)
{
	__u64 consumer = find_consumer(slot, source == FROM_PAGES ? FRAME_SLAB : FRAME_LARGE);

	if (consumer == CONSUMER_IS_BEHIND_KIND) {
		if (source == FROM_KMALLOC)
			remember_echo(allocation->site);
		return false;
	}
	if (consumer == CONSUMER_UNKNOWN)
		lose(LOST_UNMATCHED);
	else
		allocation->site = consumer;
	return true;
}

/* Sets the owner to NULL where there is none. Returns whether the allocation is wanted. */
static __always_inline bool find_owner(struct task_struct **owner, bool is_named)
{
	struct task_struct *task = current_task();
	bool is_wanted = task_is_wanted(task);

	*owner = task;
	if (config.filters)
		return is_wanted && !in_interrupt(task);
	if (is_wanted && !is_named)
		return true;
	if (!in_interrupt(task) && READ(task, pid))
		return is_wanted;
	*owner = NULL;
	return true;
}

static __always_inline void account(void *ctx, const struct window *window, enum source source,
				    struct allocation *allocation)
{
	bool is_listed = is_over(allocation->requested);
	bool keeps_stack = config.by & BY_STACK || is_listed, lacks_site = source == FROM_PAGES;
	struct row_key key = { .cache = allocation->cache };
	struct task_struct *owner;

	if (!window_is_open(window) || !find_owner(&owner, config.by & BY_TASK || is_listed))
		return;
	if (source == FROM_KMALLOC && allocation->allocated > 2 * page_size) {
		__u32 kind = frame_kind(allocation->site);

		if (kind == FRAME_ECHO)
			return;
		lacks_site = kind != FRAME_CONSUMER;
		key.cache = CACHE_LARGE;
	}

	bool lacks_room = false;

	if (keeps_stack || lacks_site) {
		__u32 slot = keeps_stack ? stack_capture(ctx, STACK_FRAMES)
					 : stack_capture(ctx, ALLOCATOR_DEPTH);
		bool counts = !lacks_site || trace_site(allocation, source, slot);

		if (counts && keeps_stack)
			key.stack = stack_save(window->epoch, slot);
		stack_release(slot);
		if (!counts)
			return;
		lacks_room = config.by & BY_STACK && slot != NO_SLOT && key.stack == NO_STACK;
	}
	key.site = allocation->site;
	if (source == FROM_SLAB && (config.by & BY_CACHE || is_listed))
		key.cache = cache_remember(window->epoch, allocation->cache);
	add_to_row(window, owner, &key, allocation, lacks_room);
	if (is_listed)
		list(window, owner, &key, allocation);
}

/* Each argument is read at a constant offset, and only on kernels whose hook has it. */
#define ARGUMENT(ctx, position) ONCE((ctx)[position])

static __always_inline int account_kmalloc(__u64 *ctx, const struct window *window)
{
	struct allocation allocation = { .site = ctx[0] };

	if (ctx[1] <= ZERO_SIZE_PTR)
		return 0;
	if (kmalloc_gives_cache) {
		allocation.requested = ARGUMENT(ctx, 3);
		allocation.allocated = ARGUMENT(ctx, 4);
		barrier();
	} else {
		allocation.requested = ARGUMENT(ctx, 2);
		allocation.allocated = ARGUMENT(ctx, 3);
	}
	allocation.cache = allocation.allocated;
	account(ctx, window, FROM_KMALLOC, &allocation);
	return 0;
}

static __always_inline int account_slab(__u64 *ctx, const struct window *window)
{
	struct allocation allocation = { .site = ctx[0] };
	__u64 object = 0;

	/* Older kernels let a typed hook copy a `const void *` argument, but not load it. */
	bpf_probe_read_kernel(&object, sizeof(object), &ctx[1]);
	if (!object)
		return 0;
	if (slab_gives_cache) {
		struct kmem_cache *cache = (struct kmem_cache *)ctx[2];

		allocation.cache = address_of(cache);
		allocation.requested = cache->object_size;
		allocation.allocated = cache->size;
	} else {
		allocation.requested = ARGUMENT(ctx, 2);
		allocation.allocated = ARGUMENT(ctx, 3);
	}
	account(ctx, window, FROM_SLAB, &allocation);
	return 0;
}

/* Untyped, because a typed hook would have to copy its pointer, as those of slabs do. */
SEC("raw_tp/kmalloc")
int on_kmalloc(__u64 *ctx)
{
	WINDOW(window);

	return account_kmalloc(ctx, &window);
}

SEC("raw_tp/kmalloc_node")
int on_kmalloc_node(__u64 *ctx)
{
	WINDOW(window);

	return account_kmalloc(ctx, &window);
}

SEC("tp_btf/kmem_cache_alloc")
int on_slab(__u64 *ctx)
{
	WINDOW(window);

	return account_slab(ctx, &window);
}

SEC("tp_btf/kmem_cache_alloc_node")
int on_slab_node(__u64 *ctx)
{
	WINDOW(window);

	return account_slab(ctx, &window);
}

/* Untyped, because some verifiers take it that a typed pointer is never NULL. */
SEC("raw_tp/mm_page_alloc")
int on_pages(__u64 *ctx)
{
	WINDOW(window);
	__u64 size = page_size << (ctx[1] & 63);
	struct allocation allocation = { .cache = CACHE_PAGES,
					 .requested = size,
					 .allocated = size };

	if (ctx[0])
		account(ctx, &window, FROM_PAGES, &allocation);
	return 0;
}
