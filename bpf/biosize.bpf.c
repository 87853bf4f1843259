#include "abi.h"

#define BY_DEVICE BY_OWN
#define BY_OP (BY_OWN << 1)

enum op {
	OP_READ,
	OP_WRITE,
	OP_FLUSH,
	OP_DISCARD,
	OP_OTHER,
};

/* Disks go by name: some have no number, and one that is removed keeps its name in the report. */
struct disk_name {
	__u64 words[3];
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

/* What to do with the I/O of a disk, or of some of its sectors. */
struct rule {
	__u64 start;
	__u64 sectors;
	__u32 partition;
	__u16 wanted;
	__u16 beneath;
};

#define MAX_PARTITION_RULES 32

struct disk_rules {
	struct rule rest;
	struct rule flushes;
	__u64 count;
	struct rule partitions[MAX_PARTITION_RULES];
};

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

#include "probe.h"
#include "block.h"

#define PF_WQ_WORKER 0x20

const volatile bool over_is_size;
const volatile bool only_chosen_devices;
const volatile bool has_io_start;
/* Before 5.11, these hooks have the queue as their first argument. */
const volatile bool issue_has_queue;
const volatile bool bio_hooks_have_queue;

bool is_following; /* every hook is attached, and the rules are stored */
bool has_rules;
bool left_out_workers;
__u64 opened_at;
__s64 early_bios; /* under way when the hooks attached, and not yet seen to end */

struct owner {
	struct who thread;
	__u64 process;
	__u64 process_comm[2];
	__u64 cgroup_address;
	__u64 since; /* 0 if it is not known */
	bool wanted;
	bool is_worker;
};

struct io {
	struct row_key key;
	struct owner owner;
	__u64 issued; /* 0 until that is seen */
	__u32 bytes;
	__u32 done; /* by partial completions */
	bool is_bio;
	bool failed;
	bool early;     /* began before the window */
	bool uncounted; /* has been counted, or only waits for a flush that will be */
	bool unlisted;  /* another entry stands for it in in_flight */
	bool ended_late;
};

#include "io_table.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__type(key, struct disk_name);
	__type(value, struct disk_rules);
} rules SEC(".maps");

/* Without block_io_start, a request is first seen at its issue; its first bio says whose it is. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct owner);
} bio_owners SEC(".maps");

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

/* As the stat file sorts them, but for flushes, which it takes for writes of no bytes. */
static __always_inline enum op op_of(__u32 flags, __u32 bytes)
{
	__u32 op = flags & REQ_OP_MASK;

	if (op == REQ_OP_READ)
		return OP_READ;
	if (op == REQ_OP_FLUSH || (op == REQ_OP_WRITE && !bytes))
		return OP_FLUSH;
	if (op == REQ_OP_DISCARD)
		return OP_DISCARD;
	return op & 1 && op < REQ_OP_FIRST_PRIVATE && bytes ? OP_WRITE : OP_OTHER;
}

enum {
	VERDICT_WANTED = 1 << 0,
	VERDICT_BENEATH = 1 << 1,
	VERDICT_PARTITION_SHIFT = 2,
};

/* Partitions go by sector, since not every kernel keeps them in the bio. */
__noinline int apply_rules(__u64 first, __u64 second, __u64 third, __u64 sector, __u32 op)
{
	struct disk_name name = { { first, second, third } };
	const struct disk_rules *disk = bpf_map_lookup_elem(&rules, &name);

	if (!disk)
		return only_chosen_devices ? 0 : VERDICT_WANTED;

	const struct rule *rule = op == OP_FLUSH ? &disk->flushes : &disk->rest;

	for (__u64 i = 0; op != OP_FLUSH && i < MAX_PARTITION_RULES && i < disk->count; i++)
		if (sector - disk->partitions[i].start < disk->partitions[i].sectors) {
			rule = &disk->partitions[i];
			break;
		}
	return (int)(rule->partition << VERDICT_PARTITION_SHIFT | rule->beneath * VERDICT_BENEATH |
		     rule->wanted);
}

/* False if the device is not measured. */
static __always_inline bool key_of(struct row_key *key, struct gendisk *disk, __u64 sector,
				   enum op op)
{
	const __u64 *name = (const __u64 *)disk->disk_name;

	*key = (struct row_key){ .disk = { { name[0], name[1], name[2] } }, .op = op };
	if (!is_following || !has_rules)
		return is_following;

	__u32 verdict =
		apply_rules(key->disk.words[0], key->disk.words[1], key->disk.words[2], sector, op);

	key->partition = verdict >> VERDICT_PARTITION_SHIFT;
	key->beneath = verdict / VERDICT_BENEATH & 1;
	return verdict & VERDICT_WANTED;
}

static __always_inline bool key_of_request(struct row_key *key, struct request *request)
{
	struct gendisk *disk = request_disk(request);

	return disk &&
	       key_of(key, disk, request->__sector, op_of(request->cmd_flags, request->__data_len));
}

static __always_inline bool key_of_bio(struct row_key *key, struct bio *bio)
{
	return key_of(key, bio_disk(bio), bio->bi_iter.bi_sector,
		      op_of(bio->bi_opf, bio->bi_iter.bi_size));
}

/* The current task, but a kernel thread works for the cgroup that the bio is charged to. */
static __always_inline void owner_read(struct owner *owner, struct bio *bio)
{
	const __u32 by_cgroup = FILTER_CGROUP_V1 | FILTER_CGROUP_V2;
	struct task_struct *task = current_task();
	struct task_info *info = &owner->thread.task;
	__u32 flags = READ(task, flags);
	struct cgroup *charged = NULL;

	if ((config.by & BY_CGROUP || config.filters & by_cgroup) && flags & PF_KTHREAD)
		charged = bio_cgroup(bio);
	if (charged && config.filters && !(config.filters & ~by_cgroup))
		owner->wanted = cgroup_is_wanted((__u64)charged) || task_is_wanted(task);
	else
		owner->wanted = task_is_wanted(task);
	owner->is_worker = flags / PF_WQ_WORKER & 1;
	owner->since = bpf_ktime_get_ns();
	process_info_read(info, task, TASKS_ARE_TYPED);
	owner->process = info->id;
	__builtin_memcpy(owner->process_comm, (__u64 *)info->comm, COMM_SIZE);
	info->id = thread_id(task);
	info->tid = task_tid(task);
	comm_read((__u64 *)info->comm, task, TASKS_ARE_TYPED);
	owner->thread.known = 1;
	if (config.by & BY_CGROUP) {
		owner->cgroup_address = charged ? (__u64)charged : address_of(task_cgroup(task));
		owner->thread.cgroup = cgroup_id((struct cgroup *)owner->cgroup_address, false);
	}
}

/* No target can be shown to own it. */
static __always_inline void owner_unknown(struct owner *owner, __u64 since)
{
	*owner = (struct owner){ .since = since, .wanted = !config.filters };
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

/* A disk ends all its I/O in one hook, which then has the disk's rows to itself. */
static __always_inline void measure(struct row *row, __u32 series, __u64 value)
{
	if (config.by & BY_DEVICE && !config.strict)
		row_measure(row, series, value, ONE_WRITER);
	else
		row_measure(row, series, value, ANY_WRITER);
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
		measure(&row, SERIES_SIZE, io->bytes);
	else
		row_count(&row, COUNTER_UNSIZED, 1);
	if (io->issued && now >= io->issued)
		measure(&row, SERIES_LATENCY, now - io->issued);

	__u64 queued = queue_time(io);

	if (queued != NO_VALUE)
		measure(&row, SERIES_QUEUE, queued);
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

/* It has ended unseen: the kernel skipped a hook, or a driver passed the bio on as its own. */
static __always_inline void record_unmatched(struct io *io, int index, const struct window *window)
{
	if (window_is_open(window) && io->owner.wanted && !io->uncounted)
		lose(LOST_UNMATCHED);
	record(io, index, window, 0);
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

static __always_inline struct io_slot *fill(int index, const struct row_key *key, __u32 bytes,
					    bool early)
{
	struct io_slot *slot = index == NO_SLOT ? NULL : io_slot_at(index);

	if (slot)
		slot->io = (struct io){ .key = *key, .bytes = bytes, .early = early };
	else
		lose(LOST_NO_MEMORY); /* its owner and times: its end still counts it */
	return slot;
}

static __always_inline int claim_or_spare(__u64 address, const struct window *window, __u32 spare)
{
	int index = io_claim(address);

	return index != NO_SLOT ? index
				: (int)(io_slot_mask + 1 + window->cpu * SPARE_SLOTS + spare);
}

static __always_inline bool is_early(__u64 since)
{
	return since && (!opened_at || since < opened_at);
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
	io_publish(slot);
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
	int index = io_find((__u64)waiter);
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
	io_publish(slot);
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

	int index = claim_or_spare(address_of(request), window, SPARE_FOR_REQUEST);
	struct io_slot *slot = fill(index, &key, 0, is_early(since));

	if (!slot)
		return NO_SLOT;
	owner_unknown(&slot->io.owner, since);
	if (!slot->io.early && window_is_open(window))
		lose(LOST_UNMATCHED);
	if ((__u32)index <= io_slot_mask)
		io_publish(slot);
	return index;
}

SEC("tp_btf/block_rq_complete")
int on_complete(__u64 *ctx)
{
	struct request *request = (struct request *)ctx[0];
	__u32 bytes = ctx[2], left = request->__data_len;
	int index = io_find(address_of(request));
	WINDOW(window);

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
	io->failed |= (__u8)ctx[1] != 0;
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

SEC("tp_btf/block_bio_queue")
int on_bio(__u64 *ctx)
{
	struct bio *bio = argument(ctx, bio_hooks_have_queue);
	struct row_key key;

	if (disk_takes_requests(bio_disk(bio)))
		return 0;

	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;
	forget(address_of(bio), &window);
	if (!key_of_bio(&key, bio))
		return 0;

	struct io_slot *slot = fill(io_claim(address_of(bio)), &key, bio->bi_iter.bi_size,
				    window.epoch == EPOCH_BEFORE);

	if (!slot)
		return 0;
	owner_read(&slot->io.owner, bio);
	slot->io.is_bio = true;
	slot->io.issued = slot->io.owner.since;
	io_publish(slot);
	return 0;
}

/* For a bio whose start was not seen. Drivers use up its size and sector as they work. */
static __always_inline int adopt_bio(struct bio *bio, const struct window *window)
{
	struct gendisk *disk = bio_disk(bio);
	struct row_key key;

	/* A piece that was split off points to the whole, which counts for it. */
	if (disk_takes_requests(disk) || io_find((__u64)BPF_CORE_READ(bio, bi_private)) != NO_SLOT)
		return NO_SLOT;
	if (!key_of(&key, disk, bio->bi_iter.bi_sector, op_of(bio->bi_opf, 1)))
		return NO_SLOT;

	bool early = ONCE(early_bios) > 0;

	if (early)
		__sync_fetch_and_add(&early_bios, -1);

	int index = (int)(io_slot_mask + 1 + window->cpu * SPARE_SLOTS + SPARE_FOR_BIO);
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
	struct bio *bio = (struct bio *)ctx[1];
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

struct listed_io under_way[MAX_UNDER_WAY];
__u32 under_way_count;

/* BIO_TRACE_COMPLETION, which the kernel clears when a bio ends; 0 if BTF does not have it. */
const volatile __u32 bio_traced_flag;

static __always_inline bool is_under_way(const struct io_slot *slot)
{
	struct bio *bio = (struct bio *)slot->address;

	if (slot->io.is_bio ? (BPF_CORE_READ(bio, bi_flags) & bio_traced_flag) == bio_traced_flag
			    : request_is_in_use(slot->address))
		return true;
	return ONCE(slot->io.ended_late);
}

__noinline int scan_slot(__u32 index)
{
	struct io_slot *slot = io_slot_at(index);

	if (!slot || !ONCE(slot->live) || !slot->io.owner.wanted)
		return 0;

	struct window window = window_of_scan();
	struct io *io = &slot->io;

	if (!is_under_way(slot)) {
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
	if (ONCE(slot->live) && age_at(io, gate.scan_time) == age)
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
