/* biosize: what is known of one I/O, and how it becomes a row, an event or an entry in flight. */
#pragma once

#include "bpf/core/events.h"
#include "bpf/biosize/io_owner.h"
#include "bpf/core/rows.h"

const volatile bool over_is_size;
bool left_out_workers;
bool bios_may_be_passed_on; /* see passed_bios.h */
__u64 opened_at;

/* What changes as the I/O moves on shares one cache line: it may end on another CPU. */
struct io {
	__u64 issued; /* 0 until that is seen */
	__u32 bytes;
	__u32 done; /* by partial completions, or by the pieces of a bio */
	bool is_bio;
	bool failed;
	bool early;     /* began before the window */
	bool uncounted; /* has been counted, or only waits for a flush that will be */
	bool unlisted;  /* another entry stands for it in in_flight */
	bool ended_late;
	bool passed_on; /* this very bio has ended in a request, and waits for its pieces */
	struct owner owner;
	struct row_key key;
};

#include "bpf/biosize/io_table.h"

/* The caller fills in the owner. */
static __always_inline struct io_slot *fill(int index, const struct row_key *key, __u32 bytes,
					    bool early)
{
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (!slot) {
		lose(LOST_NO_MEMORY); /* its owner and times: its end still counts it */
		return NULL;
	}

	const __u64 *new = (const __u64 *)key, *old = (const __u64 *)&slot->io.key;

	__builtin_memset(&slot->io, 0, offsetof(struct io, owner));
	slot->io.bytes = bytes;
	slot->io.early = early;
	/*
	 * Seldom true, and a write would take the line from the CPU that ends the I/O. A weakly
	 * ordered CPU may have read the old key before it had the claim.
	 */
	if (IS_WEAKLY_ORDERED || (new[0] ^ old[0]) | (new[1] ^ old[1]) | (new[2] ^ old[2]) |
					 (new[3] ^ old[3]) | (new[4] ^ old[4]))
		slot->io.key = *key;
	return slot;
}

static __always_inline int spare_slot(__u32 spare)
{
	return (int)(io_slot_mask + 1 + bpf_get_smp_processor_id() * SPARE_SLOTS + spare);
}

static __always_inline bool is_early(__u64 since)
{
	return since && (!opened_at || since < opened_at);
}

static __always_inline bool has_size(const struct io *io)
{
	return io->bytes && io->key.op != OP_OTHER;
}

static __always_inline void describe(struct event *event, const struct io *io, __u64 latency,
				     __u64 queued)
{
	event->head.who = io->owner.thread;
	event->head.values[VALUE_SIZE] = has_size(io) ? io->bytes : NO_VALUE;
	event->head.values[VALUE_LATENCY_NS] = latency;
	event->head.values[VALUE_QUEUE_NS] = queued;
}

static __always_inline __u64 queue_time(const struct io *io)
{
	return !io->is_bio && io->owner.since && io->issued >= io->owner.since
		       ? io->issued - io->owner.since
		       : NO_VALUE;
}

static __always_inline __u64 age_at(const struct io *io, __u64 now)
{
	__u64 since = io->owner.since ? io->owner.since : io->early ? opened_at : io->issued;

	return since && now > since ? now - since : 0;
}

/* Most disks end all their I/O in one hook, which then has the disk's rows to itself. */
static __always_inline void measure(struct row *row, const struct io *io, __u32 series, __u64 value)
{
	bool is_alone =
		config.by & BY_DEVICE && !config.strict && !(io->is_bio & bios_may_be_passed_on);

	row_measure(row, series, value, is_alone ? ONE_WRITER : ANY_WRITER);
}

/* `now` is 0 if its end was not seen. */
__noinline int add_to_row(__u32 index, __u32 epoch, __u64 now)
{
	struct window window = { .epoch = epoch, .cpu = bpf_get_smp_processor_id() };
	struct io_slot *slot = io_slot_at(index);

	/* A row of several devices would have it twice. */
	if (!slot || (slot->io.key.beneath && !(config.by & BY_DEVICE)))
		return 0;

	const struct io *io = &slot->io;
	struct row_key key = config.by & BY_DEVICE ? io->key : (struct row_key){ 0 };
	struct who who = { 0 };
	struct row row;

	key.op = config.by & BY_OP ? io->key.op : 0;
	if (config.by & BY_TASK)
		who = io->owner.thread;
	if (config.by & BY_PROCESS && !(config.by & BY_THREAD)) {
		who.task.id = io->owner.process;
		if (!(config.by & BY_COMM))
			__builtin_memcpy((__u64 *)who.task.comm, io->owner.process_comm, COMM_SIZE);
	}
	row_of_who(&row, &window, &who, &key);
	if (io->key.beneath) {
		/* The row "other" is part of the total, so this must stay out of it. */
		row_count(&row, COUNTER_BENEATH, 1);
		if (row.id == ROW_OTHER)
			return 0;
	}
	if (has_size(io))
		measure(&row, io, SERIES_SIZE, io->bytes);
	else
		row_count(&row, COUNTER_UNSIZED, 1);
	if (io->issued && now >= io->issued)
		measure(&row, io, SERIES_LATENCY, now - io->issued);

	__u64 queued = queue_time(io);

	if (queued != NO_VALUE)
		measure(&row, io, SERIES_QUEUE, queued);
	if (io->failed)
		row_count(&row, COUNTER_ERRORS, 1);
	if (config.by & (BY_PROCESS | BY_THREAD | BY_COMM) && io->owner.is_worker)
		row_count(&row, COUNTER_BY_WORKERS, 1);
	return 0;
}

__noinline int add_to_lists(__u32 index, __u32 epoch, __u64 now)
{
	struct window window = { .epoch = epoch };
	struct io_slot *slot = io_slot_at(index);

	if (!slot)
		return 0;

	const struct io *io = &slot->io;
	__u64 latency = io->issued && now >= io->issued ? now - io->issued : NO_VALUE;
	__u64 age = age_at(io, now), compared = !over_is_size ? age : has_size(io) ? io->bytes : 0;
	struct event *event;

	if (io->early && now && (event = finished_reserve(&window, NULL, &io->key, age, 0))) {
		describe(event, io, NO_VALUE, NO_VALUE);
		event_submit(event);
	}
	if (is_over(compared) && (event = event_reserve(&window, NULL, &io->key, compared))) {
		describe(event, io, latency, queue_time(io));
		event_submit(event);
	}
	return 0;
}

static __always_inline void record(const struct io *io, int index, const struct window *window,
				   __u64 now)
{
	if (!window_is_open(window) || io->uncounted)
		return;
	if (!io->owner.wanted) {
		if (io->owner.is_worker && io->key.op == OP_WRITE && !left_out_workers)
			left_out_workers = true;
		return;
	}
	if (config.by & BY_CGROUP && io->owner.cgroup_address)
		cgroup_remember(window->epoch, io->owner.cgroup_address);
	add_to_row(index, window->epoch, now);
	if (io->early || config.list_events)
		add_to_lists(index, window->epoch, now);
}

/* It has ended unseen, because the kernel skipped a hook. */
static __always_inline void record_unmatched(struct io *io, int index, const struct window *window)
{
	if (window_is_open(window) && io->owner.wanted && !io->uncounted)
		lose(LOST_UNMATCHED);
	record(io, index, window, 0);
}

struct listed_io under_way[MAX_UNDER_WAY];
__u32 under_way_count;

static __always_inline bool is_under_way(const struct io_slot *slot, __u64 address)
{
	if (slot->io.is_bio
		    ? bio_has_flag(address, slot->io.passed_on ? bio_chain_flag : bio_traced_flag)
		    : request_is_in_use(address))
		return true;
	return ONCE(slot->io.ended_late);
}

__noinline int scan_slot(__u32 index)
{
	struct io_slot *slot = io_slot_at(index);
	__u64 address = slot ? ONCE(slot->address) : 0;

	if (!address)
		return 0;
	order_memory();
	if (!slot->io.owner.wanted)
		return 0;

	struct window window = window_of_scan();
	struct io *io = &slot->io;

	if (!is_under_way(slot, address)) {
		if (gate.scan_kind == SCAN_FINAL)
			record_unmatched(io, (int)index, &window);
		return 0;
	}

	__u64 age = age_at(io, gate.scan_time), place = under_way_count;

	if (!age || io->unlisted)
		return 0;
	if (place >= MAX_UNDER_WAY) {
		__sync_fetch_and_add(&epoch_usage(window.epoch)->in_flight_dropped, 1);
		return 0;
	}

	struct event *event = (struct event *)&under_way[place];

	event_fill(event, &window, NULL, &io->key, age, 0);
	describe(event, io, NO_VALUE, NO_VALUE);
	if (config.by & BY_CGROUP && io->owner.cgroup_address)
		cgroup_remember(window.epoch, io->owner.cgroup_address);
	/* Hooks go on meanwhile, and may have given the slot to another. */
	order_memory();
	if (ONCE(slot->address) == address && age_at(io, gate.scan_time) == age)
		under_way_count++;
	return 0;
}

/* Three short loops cost the verifier far less than one long one. */
#define SCAN_STEP 32

__noinline int scan_few(__u32 first)
{
	for (__u32 i = 0; i < SCAN_STEP; i++)
		scan_slot(first + i);
	return 0;
}

__noinline int scan_many(__u32 first)
{
	for (__u32 i = 0; i < SCAN_STEP; i++)
		scan_few(first + i * SCAN_STEP);
	return 0;
}
