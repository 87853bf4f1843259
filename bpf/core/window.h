/*
 * The measuring window, the settings, and the counts of what was lost.
 *
 * `gate` is a global that user space maps. Its epoch numbers the report that hooks are writing to.
 * A hook declares WINDOW(), which reads the epoch once and marks the hook busy on its CPU. To end a
 * report, user space advances the epoch and waits until no hook is marked. From then on nothing
 * writes to the old epoch's entries, so they can be read and deleted without locks.
 */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/core/maps.h"

/* These keep a quick path in one straight line. Give each term of a condition its own. */
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

#define CACHE_LINE 64

const volatile struct config config SEC(".rodata.config");
struct gate gate SEC(".data.gate");

MMAP_ARRAY(cpu_status, struct cpu_status, 0);

/*
 * x86 shows a CPU's stores to the others in their order, and arm64 does not. There an atomic add
 * that returns nothing is no barrier either, and Linux 5.10 has no other. Data changes hands so:
 *
 * - From hooks to user space, through a ring buffer, which has barriers of its own, or through an
 *   epoch. After it moves the gate, user space interrupts each CPU with is_in_hook(), which is a
 *   full barrier there. Hooks need none.
 * - From hooks to a scan, which follows those interrupts, and so sees all that was stored before
 *   them. It may see half of what is stored later, so it goes by one word: see forget_start().
 * - From user space to hooks, with a release there, and after_load() for a pair of words.
 * - With a task or an I/O, from one CPU to the next. The kernel's own locks order that.
 * - With a slot that passes to another task or I/O. That takes order_memory().
 */
#ifdef __TARGET_ARCH_x86
#define IS_WEAKLY_ORDERED false

static __always_inline void order_memory(void)
{
	barrier();
}
#else
#define IS_WEAKLY_ORDERED true

/* It stays empty. It has so many buckets that CPUs seldom meet at one's lock. */
HASH_MAP(ordering_locks, __u32, __u32, 1024);

/* Each deletion locks and unlocks. On arm64 a release and then an acquire are a full barrier. */
static __always_inline void order_memory(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	bpf_map_delete_elem(&ordering_locks, &cpu);
	bpf_map_delete_elem(&ordering_locks, &cpu);
}
#endif

/* For the end of an operation. A scan could else see the next one's flag with this one's start. */
static __always_inline void forget_start(__u64 *since)
{
	if (IS_WEAKLY_ORDERED)
		ONCE(*since) = 0;
}

/* Returns the pointer, such that a load through it comes after the load that gave `earlier`. */
static __always_inline __u64 *after_load(__u64 *pointer, __u64 earlier)
{
	if (!IS_WEAKLY_ORDERED)
		return pointer;
	__asm__ volatile("%0 &= 0" : "+r"(earlier));
	return (__u64 *)((char *)pointer + earlier);
}

/* User space runs this on each CPU in turn, in an interrupt. */
SEC("raw_tp")
int is_in_hook(void *ctx)
{
	__u64 *flags = (__u64 *)gate.busy[bpf_get_smp_processor_id() % MAX_FLAGGED_CPUS], any = 0;

	for (__u32 i = 0; i < MAX_HOOKS / sizeof(*flags); i++)
		any |= ONCE(flags[i]);
	return any != 0;
}

struct window {
	__u8 *busy;
	__u32 epoch;
	__u32 cpu;
};

static __always_inline struct window window_enter(__u32 hook)
{
	__u32 cpu = bpf_get_smp_processor_id();
	__u8 *busy = &gate.busy[cpu % MAX_FLAGGED_CPUS][hook % MAX_HOOKS];

	ONCE(*busy) = 1;
	return (struct window){ .busy = busy, .epoch = ONCE(gate.epoch), .cpu = cpu };
}

static __always_inline void window_leave(struct window *window)
{
	barrier();
	ONCE(*window->busy) = 0;
}

/*
 * Declares the window for the rest of the block. Until the block ends the hook is marked busy on
 * this CPU, and user space waits for that before it reads the epoch.
 */
#define WINDOW(name) \
	struct window name __attribute__((cleanup(window_leave))) = window_enter(__COUNTER__)

static __always_inline bool window_is_open(const struct window *window)
{
	return window->epoch != EPOCH_BEFORE && window->epoch != EPOCH_AFTER;
}

/* For hooks that only note a start: they work from the moment they attach. */
static __always_inline bool window_has_closed(void)
{
	return ONCE(gate.epoch) == EPOCH_AFTER;
}

/* A task iterator runs between epochs, and writes to the one that has just ended. */
static __always_inline struct window window_of_scan(void)
{
	return (struct window){ .epoch = gate.scan_epoch, .cpu = bpf_get_smp_processor_id() };
}

static __always_inline struct epoch_usage *epoch_usage(__u32 epoch)
{
	__u64 side = epoch;

	barrier_var(side); /* or the compiler may branch, and double the verifier's work */
	return &gate.usage[side & 1];
}

static __always_inline void lose(enum loss reason)
{
	struct cpu_status *status = array_at(&cpu_status, bpf_get_smp_processor_id());

	if (status)
		__sync_fetch_and_add(&status->lost[reason], 1);
}

/*
 * Keys are 64-bit hashes: among 100,000, two collide in one run of four billion. `hash` may be a
 * plain number too, so it is spread first. Otherwise a small change in each of the two could
 * cancel.
 */
static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash * 0xd6e8feb86659fd93ULL ^ word) * 0x9e3779b97f4a7c15ULL;
	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

/* The key of something in one epoch. */
static __always_inline __u64 epoch_key(__u32 epoch, __u64 id)
{
	return id ^ epoch * 0xc2b2ae3d27d4eb4fULL;
}

/*
 * A try-lock made of the one atomic that Linux 5.10 has, an add that returns nothing. Two that
 * race may both fail, but cannot both succeed. It orders the stores that follow it, and no loads.
 */
static __always_inline bool take_claim(__u64 *claims)
{
	if (ONCE(*claims))
		return false;
	__sync_fetch_and_add(claims, 1);
	if (ONCE(*claims) == 1)
		return true;
	__sync_fetch_and_add(claims, -1);
	return false;
}

/* For a claim that another CPU may take next. */
static __always_inline void give_up_claim(__u64 *claims)
{
	order_memory();
	__sync_fetch_and_add(claims, -1);
}
