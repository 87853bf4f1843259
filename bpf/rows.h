/*
 * The table that hooks add to. A row's key is hashed, and is stored in full only when the row is
 * new. An event then costs one array lookup, for a cell of this CPU's own; if that is taken, it
 * goes to a cell that all CPUs share.
 */
#pragma once

#include "grid.h"
#include "who.h"

_Static_assert(sizeof(struct row_key) % 8 == 0, "the key is hashed in whole words");

struct row_record {
	struct row_head head;
	struct row_key key;
};

EPOCH_MAP(rows, struct row_record, 1);
EPOCH_MAP(cells, struct cell, 1);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_cell);
} cpu_cells SEC(".maps");

/* The "other" row of two epochs. An array, so that adding to it cannot fail. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * ROW_PARTS);
	__type(key, __u32);
	__type(value, struct cell);
} other_cells SEC(".maps");

struct row {
	__u64 id; /* ROW_OTHER once the table has proved full */
	struct task_struct *task;
	const struct who *who; /* in place of the task */
	__u32 epoch;
	__u32 cpu;
	struct row_key key;
};

static __always_inline void row_begin(struct row *row, const struct window *window, __u64 hash,
				      const struct row_key *key)
{
	const __u64 *words = (const __u64 *)&row->key;

	row->key = *key;
#pragma unroll
	for (__u32 i = 0; i < sizeof(*key) / 8; i++)
		hash = mix(hash, words[i]);
	row->id = hash | 1;
	row->epoch = window->epoch;
	row->cpu = window->cpu;
}

static __always_inline void row_of_task(struct row *row, const struct window *window,
					struct task_struct *task, const struct row_key *key)
{
	__u64 hash = epoch_key(window->epoch, 0);
	__u32 by = config.by;

	if (by & BY_THREAD)
		hash = mix(hash, thread_id(task));
	else if (by & BY_PROCESS)
		hash = mix(hash, process_id(task));
	if (by & BY_COMM) {
		__u64 comm[2];

		comm_read(comm, task, TASKS_ARE_TYPED);
		hash = mix(mix(hash, comm[0]), comm[1]);
	}
	if (by & BY_CGROUP)
		hash = mix(hash, cgroup_id(task_cgroup(task), TASKS_ARE_TYPED));
	if (by & BY_CPU)
		hash = mix(hash, task_cpu(task));
	row->task = task;
	row->who = NULL;
	row_begin(row, window, hash, key);
}

/* For an event whose owner was described earlier, with who_read(), or is unknown (all zero). */
static __always_inline void row_of_who(struct row *row, const struct window *window,
				       const struct who *who, const struct row_key *key)
{
	const __u64 *comm = (const __u64 *)who->task.comm;
	__u64 hash = epoch_key(window->epoch, 0);
	__u32 by = config.by;

	if (by & (BY_PROCESS | BY_THREAD))
		hash = mix(hash, who->task.id);
	if (by & BY_COMM)
		hash = mix(mix(hash, comm[0]), comm[1]);
	if (by & BY_CGROUP)
		hash = mix(hash, who->cgroup);
	if (by & BY_CPU)
		hash = mix(hash, who->cpu);
	row->task = NULL;
	row->who = who;
	row_begin(row, window, hash, key);
}

static __always_inline bool row_admit(struct row *row)
{
	struct epoch_usage *usage = epoch_usage(row->epoch);
	__u64 id = row->id;

	if (bpf_map_lookup_elem(&rows, &id))
		return true;
	/* The last cells are kept for the rows that exist, which stay whole that way. */
	if (usage->rows >= config.max_rows || usage->cells >= config.max_cells / 8 * 7)
		return false;

	bool added = !bpf_map_update_elem(&rows, &id, zeros, BPF_NOEXIST);
	struct row_record *record = bpf_map_lookup_elem(&rows, &id);

	if (!record || !added)
		return record;
	__sync_fetch_and_add(&usage->rows, 1);
	record->key = row->key;
	if (row->who)
		record->head.who = *row->who;
	else
		who_read(&record->head.who, row->task, config.by & BY_THREAD, row->epoch);
	if (config.by & (BY_PROCESS | BY_THREAD))
		name_watch(row->epoch, record->head.who.task.id);
	record->head.epoch = row->epoch;
	return true;
}

/* Neighbouring parts get neighbouring keys, so a row's cells never compete for one place. */
static __always_inline __u64 cell_key(__u64 row, __u32 part)
{
	/* Ids are odd and ROW_OTHER is not, so its keys match no cell, and no empty place. */
	return row + ((__u64)(part + part / SERIES_CELLS * 41 + 1) << 1);
}

static __always_inline struct cpu_cell *cpu_cell_of(__u64 key, __u32 epoch, __u32 cpu)
{
	__u32 two = config.two_epochs;
	__u32 index = ((cpu << two) + (epoch & two)) * CPU_CELLS + (key >> 1) % CPU_CELLS;

	return bpf_map_lookup_elem(&cpu_cells, &index);
}

/* Makes a cell for a row that was admitted, if there is room. Global, to be verified once. */
__noinline int cell_create(__u64 row, __u32 part, __u32 epoch, __u32 cpu)
{
	__u64 key = cell_key(row, part);
	struct cpu_cell *own = cpu_cell_of(key, epoch, cpu);
	struct epoch_usage *usage = epoch_usage(epoch);
	struct cell *cell;

	if (own && own->cell.epoch != epoch && take_claim(&own->claims)) {
		bool is_free = ONCE(own->cell.epoch) != epoch;

		if (is_free) {
			own->cell = (struct cell){ .epoch = epoch, .part = part, .row = row };
			barrier();
			ONCE(own->key) = key;
		}
		__sync_fetch_and_add(&own->claims, -1);
		if (is_free)
			return 0;
	}
	if (usage->cells >= config.max_cells || !(cell = lookup_or_add(&cells, &key)))
		return 0;
	__sync_fetch_and_add(&usage->cells, 1);
	cell->row = row;
	cell->part = part;
	cell->epoch = epoch;
	return 0;
}

static __noinline bool cell_make_room(struct row *row, __u32 part)
{
	if (row->id == ROW_OTHER || !row_admit(row))
		return false;
	cell_create(row->id, part, row->epoch, row->cpu);
	return true;
}

/* One event's share of a cell. */
struct addition {
	__u64 amount; /* to the slot */
	__u64 value;  /* to the sum and the maximum */
	__u32 slot;
	__u32 part;
};

static __always_inline void cell_add(struct cell *cell, const struct addition *add, bool locked,
				     bool has_value)
{
	__u64 *slot = &cell->slots[add->slot % CELL_SLOTS];

	if (locked)
		__sync_fetch_and_add(slot, add->amount);
	else
		*slot += add->amount;
	if (!has_value)
		return;
	if (locked)
		__sync_fetch_and_add(&cell->sum, add->value);
	else
		cell->sum += add->value;
	if (add->value > ONCE(cell->max))
		ONCE(cell->max) = add->value;
}

static __noinline void row_add_slowly(struct row *row, const struct addition *add)
{
	__u64 key = cell_key(row->id, add->part);
	struct cpu_cell *own = cpu_cell_of(key, row->epoch, row->cpu);
	struct cell *cell = NULL;

	/* Another CPU's shared cell is no reason to leave this one's own place empty. */
	if (own && own->cell.epoch == row->epoch)
		cell = bpf_map_lookup_elem(&cells, &key);
	if (!cell && cell_make_room(row, add->part))
		cell = own && own->key == key ? &own->cell : bpf_map_lookup_elem(&cells, &key);
	if (!cell) {
		__u32 index = add->part + (row->epoch & 1) * ROW_PARTS;

		row->id = ROW_OTHER;
		if (!epoch_usage(row->epoch)->overflowed)
			epoch_usage(row->epoch)->overflowed = 1;
		cell = bpf_map_lookup_elem(&other_cells, &index);
	}
	if (cell)
		cell_add(cell, add, true, true);
}

enum writers {
	ANY_WRITER,
	ONE_WRITER, /* one hook alone writes this series, and never nests: saves the locked adds */
};

static __always_inline void row_add(struct row *row, __u32 series, __u32 index, __u64 amount,
				    __u64 value, enum writers writers, bool has_value)
{
	__u32 part = series * SERIES_CELLS + index / CELL_SLOTS % SERIES_CELLS;
	__u64 key = cell_key(row->id, part);
	struct cpu_cell *own = cpu_cell_of(key, row->epoch, row->cpu);

	/* Keys differ from epoch to epoch, so a match is current. */
	if (__builtin_expect(own && own->key == key, 1))
		cell_add(&own->cell, &(struct addition){ amount, value, index, part },
			 writers == ANY_WRITER, has_value);
	else
		row_add_slowly(row, &(struct addition){ amount, value, index, part });
}

/* Adds to one slot, from 0 to 4,095, of a series that is a tally. */
static __always_inline void row_tally(struct row *row, __u32 series, __u32 index, __u64 amount)
{
	row_add(row, series, index, amount, 0, ANY_WRITER, false);
}

/* Adds to one of the row's 16 plain counters. */
static __always_inline void row_count(struct row *row, __u32 counter, __u64 amount)
{
	row_tally(row, SERIES_COUNTERS, counter, amount);
}

/* Adds a value to a series that is a histogram. */
static __always_inline void row_measure(struct row *row, __u32 series, __u64 value,
					enum writers writers)
{
	row_add(row, series, grid_index(value), 1, value, writers, true);
}
