/*
 * The hooks of `biosize`. A request's submitter is noted, and its queue time starts, at
 * block_io_start or, where that is missing, at block_getrq and block_bio_frontmerge. Its service
 * time starts at block_rq_issue. It counts once, with all its bytes, at its last block_rq_complete.
 * One that the driver hands back untouched goes on queueing. A flush belongs to the first task that
 * waits for it.
 *
 * On a device without requests, a bio starts at block_bio_queue. It ends at block_bio_complete, or
 * at the block_rq_complete of the disk below. A bio that was split ends with its last piece.
 */
#include "bpf/abi/abi.h"
#include "bpf/biosize/abi.h"

enum op {
	OP_READ,
	OP_WRITE,
	OP_FLUSH,
	OP_DISCARD,
	OP_OTHER,
};

struct row_key {
	struct disk_name disk;
	__u32 partition; /* 0 unless --device chose it */
	__u16 op;
	__u16 beneath; /* a device that is measured too */
};

enum {
	SERIES_SIZE,
	SERIES_LATENCY,
	SERIES_QUEUE,
};

enum {
	COUNTER_UNSIZED,
	COUNTER_ERRORS,
	COUNTER_BENEATH,
	COUNTER_BY_WORKERS,
};

enum {
	VALUE_SIZE = 1,
	VALUE_LATENCY_NS,
	VALUE_QUEUE_NS,
};
#define NO_VALUE (~0ULL)

/* After the slots that addresses hash to, each CPU has these for when all of those are taken. */
enum {
	SPARE_FOR_REQUEST,
	SPARE_FOR_BIO,
	SPARE_SLOTS,
};

#define MAX_UNDER_WAY 4096

struct listed_io {
	struct event_head head;
	struct row_key key;
};

#define ROWS_READ_TASKS false

#include "bpf/core/probe.h"
#include "bpf/biosize/disk_filter.h"
#include "bpf/biosize/io_record.h"
#include "bpf/biosize/passed_bios.h"

const volatile bool has_io_start;
const volatile bool follows_bios; /* a device without requests may be measured */
/* Before 5.11, these hooks have the queue as their first argument. */
const volatile bool issue_has_queue;
const volatile bool bio_hooks_have_queue;

__s64 early_bios; /* under way when the hooks attached, and not yet seen to end */

/* Without block_io_start, a request is first seen at its issue; its first bio says whose it is. */
MAP(bio_owners, LRU_HASH, __u64, struct owner, 1, 0);

static __always_inline void *argument(__u64 *ctx, bool second)
{
	/* The barriers keep each load at a fixed offset, which the verifier wants. */
	if (second) {
		void *value = (void *)ctx[1];

		barrier_var(value);
		return value;
	}
	return (void *)ONCE(ctx[0]);
}

/* Settles what is left of the address's last use. */
static __always_inline void forget(__u64 address, const struct window *window)
{
	int index = io_find(address);
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (slot) {
		record_unmatched(&slot->io, index, window);
		io_release(slot);
	}
}

/* Since 6.5. Runs in the submitter, whoever dispatches the request later. */
SEC("tp_btf/block_io_start")
int on_request(__u64 *ctx)
{
	struct request *request = (struct request *)ctx[0];
	struct row_key key;
	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;
	forget(address_of(request), &window);
	if (!key_of_request(&key, request))
		return 0;

	struct io_slot *slot = fill(io_claim(address_of(request)), &key, request->__data_len,
				    window.epoch == EPOCH_BEFORE);

	if (!slot)
		return 0;
	owner_read(&slot->io.owner, request->bio);
	slot->io.uncounted =
		key.op == OP_FLUSH && (request->cmd_flags & REQ_OP_MASK) != REQ_OP_FLUSH;
	io_publish(slot, address_of(request));
	return 0;
}

/* Its bios live on in another request. */
SEC("tp_btf/block_rq_merge")
int on_merge(__u64 *ctx)
{
	int index = io_find(address_of((void *)ctx[0]));
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (slot)
		io_release(slot);
	return 0;
}

static __always_inline int note_first_bio(__u64 *ctx, bool has_queue)
{
	struct bio *bio = argument(ctx, has_queue);
	struct owner owner = { 0 };
	struct row_key key;

	if (!bio || window_has_closed() || !key_of_bio(&key, bio))
		return 0;

	__u64 address = address_of(bio);

	owner_read(&owner, bio);
	bpf_map_update_elem(&bio_owners, &address, &owner, BPF_ANY);
	return 0;
}

SEC("tp_btf/block_getrq")
int on_first_bio(__u64 *ctx)
{
	return note_first_bio(ctx, bio_hooks_have_queue);
}

SEC("tp_btf/block_bio_frontmerge")
int on_front_merge(__u64 *ctx)
{
	if (!bio_hooks_have_queue)
		return note_first_bio(ctx, false);
	/* The queue, the request, and then the bio. */
	return note_first_bio(ctx + 1, true);
}

static __always_inline struct owner *owner_of_bio(__u64 address)
{
	return has_io_start ? NULL : bpf_map_lookup_elem(&bio_owners, &address);
}

/* The kernel makes one flush for all that wait, and the first of them owns it. */
static __always_inline void own_flush(struct io *io, struct request *flush)
{
	struct request *waiter = flush_first_waiter(flush);
	int index = waiter ? io_find((__u64)waiter) : NO_SLOT;
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);
	struct owner *owner =
		slot ? &slot->io.owner : owner_of_bio((__u64)BPF_CORE_READ(waiter, biotail));

	if (owner)
		io->owner = *owner;
	else
		owner_unknown(&io->owner, 0);
	io->unlisted = slot && slot->io.key.op == OP_FLUSH;
	/* The time of a write is its own. */
	if (!owner || (slot ? !io->unlisted : BPF_CORE_READ(waiter, __data_len) != 0))
		io->owner.since = flush->start_time_ns;
}

SEC("tp_btf/block_rq_issue")
int on_issue(__u64 *ctx)
{
	struct request *request = argument(ctx, issue_has_queue);
	__u64 address = address_of(request), bio = address_of(request->bio);
	struct owner *owner = owner_of_bio(bio);
	struct row_key key;
	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;

	int index = io_find(address);
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	/* An owner marks a new request, unless a partial completion has uncovered a later bio. */
	if (slot && owner && (!slot->io.done || slot->io.uncounted)) {
		record_unmatched(&slot->io, index, &window);
		io_release(slot);
		slot = NULL;
	}
	if (slot) {
		/* One that the driver hands back untouched has only queued. */
		if (!slot->io.done) {
			slot->io.issued = bpf_ktime_get_ns();
			slot->io.bytes = request->__data_len;
		}
		return 0;
	}
	if (!key_of_request(&key, request))
		return 0;
	slot = fill(io_claim(address), &key, request->__data_len, false);
	if (!slot)
		return 0;
	if (key.op == OP_FLUSH) {
		own_flush(&slot->io, request);
	} else if (owner) {
		slot->io.owner = *owner;
		bpf_map_delete_elem(&bio_owners, &bio);
	} else {
		owner_unknown(&slot->io.owner, request_created(request));
		if (window_is_open(&window) && key.op != OP_OTHER && config.filters &&
		    !is_early(slot->io.owner.since))
			lose(LOST_UNMATCHED);
	}
	slot->io.early = window.epoch == EPOCH_BEFORE || is_early(slot->io.owner.since);
	slot->io.issued = bpf_ktime_get_ns();
	io_publish(slot, address);
	return 0;
}

/* For a request whose issue was not seen. Returns its slot's index, or NO_SLOT to ignore it. */
static __always_inline int adopt_request(struct request *request, const struct window *window)
{
	bool is_flush = (request->cmd_flags & REQ_OP_MASK) == REQ_OP_FLUSH;
	__u64 since = is_flush ? request->start_time_ns : request_created(request);
	struct row_key key;

	if (!key_of_request(&key, request) || (key.op == OP_FLUSH && !is_flush))
		return NO_SLOT;

	int index = io_claim(address_of(request));

	if (index == NO_SLOT)
		index = spare_slot(SPARE_FOR_REQUEST);

	struct io_slot *slot = fill(index, &key, 0, is_early(since));

	if (!slot)
		return NO_SLOT;
	owner_unknown(&slot->io.owner, since);
	if (!slot->io.early && window_is_open(window))
		lose(LOST_UNMATCHED);
	if ((__u32)index <= io_slot_mask)
		io_publish(slot, address_of(request));
	return index;
}

/* Apart, so that its stack does not lie under the walk through the bios. */
static __noinline int end_request(struct request *request, __u32 bytes, bool failed, __u32 epoch)
{
	struct window window = { .epoch = epoch };
	__u32 left = request->__data_len;
	int index = io_find(address_of(request));

	if (index == NO_SLOT && window.epoch != EPOCH_AFTER)
		index = adopt_request(request, &window);

	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (!slot)
		return 0;

	struct io *io = &slot->io;

	if (window.epoch == EPOCH_AFTER) {
		io->ended_late = true;
		return 0;
	}
	io->failed |= failed;
	io->done += bytes < left ? bytes : left;
	if (bytes < left)
		return 0;
	io->bytes = io->done;
	record(io, index, &window, bpf_ktime_get_ns());
	/* A write within a flush sequence ends a second time, and owns a flush meanwhile. */
	if (left && request->end_io && io->key.op == OP_WRITE)
		io->uncounted = io->unlisted = true;
	else
		io_release(slot);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *ctx)
{
	struct request *request = (struct request *)ctx[0];
	bool failed = (__u8)ctx[1];
	WINDOW(window);

	end_request(request, ctx[2], failed, window.epoch);
	if (follows_bios && UNLIKELY(bios_may_be_passed_on))
		end_passed_bios(request, ctx[2], failed, window.epoch);
	return 0;
}

SEC("tp_btf/block_bio_queue")
int on_bio(__u64 *ctx)
{
	struct bio *bio = argument(ctx, bio_hooks_have_queue);
	struct row_key key;
	bool takes_requests = disk_takes_requests(bio_disk(bio));

	if (takes_requests && !bios_may_be_passed_on)
		return 0;

	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;
	forget(address_of(bio), &window);
	if (takes_requests || !key_of_bio(&key, bio))
		return 0;
	if (!bios_may_be_passed_on && !keeps_its_bios(&key.disk))
		bios_may_be_passed_on = true;

	struct io_slot *slot = fill(io_claim(address_of(bio)), &key, bio->bi_iter.bi_size,
				    window.epoch == EPOCH_BEFORE);

	if (!slot)
		return 0;
	owner_read(&slot->io.owner, bio);
	slot->io.is_bio = true;
	slot->io.issued = slot->io.owner.since;
	io_publish(slot, address_of(bio));
	return 0;
}

/* For a bio whose start was not seen. Drivers use up its size and sector as they work. */
static __always_inline int adopt_bio(struct bio *bio, const struct window *window)
{
	struct gendisk *disk = bio_disk(bio);
	struct row_key key;

	/* The whole counts for a piece that was split off. */
	if (disk_takes_requests(disk) || slot_of_whole(address_of(bio)) != NO_SLOT)
		return NO_SLOT;
	if (!key_of(&key, disk->disk_name, bio->bi_iter.bi_sector, op_of(bio->bi_opf, 1)))
		return NO_SLOT;

	bool early = ONCE(early_bios) > 0;

	if (early)
		__sync_fetch_and_add(&early_bios, -1);

	int index = spare_slot(SPARE_FOR_BIO);
	struct io_slot *slot = fill(index, &key, 0, early);

	if (slot)
		owner_unknown(&slot->io.owner, 0);
	if (!early && window_is_open(window))
		lose(LOST_UNMATCHED);
	return index;
}

SEC("tp_btf/block_bio_complete")
int on_bio_complete(__u64 *ctx)
{
	struct request_queue *queue = (struct request_queue *)ctx[0];
	struct bio *bio = (struct bio *)ctx[1];

	/* NVMe announces the first bio of each request for the namespace, before that has ended. */
	if (!queue->mq_ops && disk_takes_requests(bio_disk(bio)))
		return 0;

	int index = io_find(address_of(bio));
	WINDOW(window);

	if (index == NO_SLOT && window.epoch != EPOCH_AFTER)
		index = adopt_bio(bio, &window);

	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (!slot)
		return 0;
	if (window.epoch == EPOCH_AFTER) {
		slot->io.ended_late = true;
		return 0;
	}
	slot->io.failed = bio->bi_status;
	record(&slot->io, index, &window, bpf_ktime_get_ns());
	io_release(slot);
	return 0;
}

/* I/O outlives its task, so the slots are walked instead, once, after the last task. */
SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	if (ctx->task)
		return 0;
	under_way_count = 0;
	if (gate.scan_kind == SCAN_OPENING)
		opened_at = gate.scan_time;
	else
		for (__u32 first = 0; first <= io_slot_mask; first += SCAN_STEP * SCAN_STEP)
			scan_many(first);
	return 0;
}
