/*
 * The table that hooks add to. A row's key is hashed, and is stored in full only when the row is
 * new. An event then costs one array lookup, for a cell of this CPU's own; if that is taken, it
 * goes to a cell that all CPUs share.
 */
#pragma once

#include "bpf/abi/grid.h"
#include "bpf/core/task_identity.h"

_Static_assert(sizeof(struct row_key) % 8 == 0, "the key is hashed in whole words");

#ifndef ROWS_READ_TASKS /* false in a command without row_of_task(), which saves it stack */
#define ROWS_READ_TASKS true
#endif

struct row_record {
	struct row_head head;
	struct row_key key;
};

EPOCH_MAP(rows, struct row_record, 1);
EPOCH_MAP(cells, struct cell, 1);

ARRAY_MAP(cpu_cells, struct cpu_cell, 1);

/* The "other" row of two epochs. An array, so that adding to it cannot fail. */
MMAP_ARRAY(other_cells, struct cell, 2 * ROW_PARTS);

struct row {
	__u64 id;              /* ROW_OTHER once the table has proved full */
	__u64 task;            /* its address */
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
	for (int i = 1; i < (int)sizeof(*key) / 8; i++)
		hash = mix(hash, words[i]);
	/* Half a mix is enough where nothing follows that could cancel it. */
	if (sizeof(*key)) {
		hash = (hash ^ words[0]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 32;
	}
	row->id = hash | 1;
	row->epoch = window->epoch;
	row->cpu = window->cpu;
}

static __always_inline __u64 mix_task(__u64 hash, struct task_struct *task)
{
	if (config.by & BY_THREAD)
		hash = mix(hash, thread_id(task));
	else if (config.by & BY_PROCESS)
		hash = mix(hash, process_id(task));
	if (!(config.by & (BY_COMM | BY_CGROUP | BY_CPU)))
		return hash;
	if (config.by & BY_COMM) {
		__u64 comm[2];

		comm_read(comm, task, TASKS_ARE_TYPED);
		hash = mix(mix(hash, comm[0]), comm[1]);
	}
	if (config.by & BY_CGROUP)
		hash = mix(hash, cgroup_id(task_cgroup(task), TASKS_ARE_TYPED));
	return config.by & BY_CPU ? mix(hash, task_cpu(task)) : hash;
}

static __always_inline void row_of_task(struct row *row, const struct window *window,
					struct task_struct *task, const struct row_key *key)
{
	__u64 hash = epoch_key(window->epoch, 0);

	/* The verifier removes a branch that is never taken, but not the test before it. */
	if (config.by & (BY_TASK | BY_CPU))
		hash = mix_task(hash, task);
	row->task = address_of(task);
	row->who = NULL;
	row_begin(row, window, hash, key);
}

/* The same, for a caller that knows that --by names no task and no CPU. */
static __always_inline void row_of_key_alone(struct row *row, const struct window *window,
					     const struct row_key *key)
{
	row->task = 0;
	row->who = NULL;
	row_begin(row, window, epoch_key(window->epoch, 0), key);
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
	row->task = 0;
	row->who = who;
	row_begin(row, window, hash, key);
}

/* Neighbouring parts get neighbouring keys, so a row's cells never compete for one place. */
static __always_inline __u64 cell_key(__u64 row, __u32 part)
{
	/* Ids are odd and ROW_OTHER is not, so its keys match no cell, and no empty place. */
	return row + ((__u64)(part + part / SERIES_CELLS * 41 + 1) << 1);
}

static __always_inline struct cpu_cell *cpu_cell_of(__u64 key, __u32 epoch, __u32 cpu)
{
	__u32 count = config.cpu_cells;
	__u32 index = (2 * cpu + (epoch & 1)) * count + ((__u32)key / 2 & (count - 1));

	return bpf_map_lookup_elem(&cpu_cells, &index);
}

static __always_inline void cell_add(struct cell *cell, __u32 index, __u64 amount, __u64 value,
				     bool locked, bool has_value)
{
	__u64 *slot = &cell->slots[index % CELL_SLOTS];

	if (locked)
		__sync_fetch_and_add(slot, amount);
	else
		*slot += amount;
	if (!has_value)
		return;
	if (locked)
		__sync_fetch_and_add(&cell->sum, value);
	else
		cell->sum += value;
	if (value > ONCE(cell->max))
		ONCE(cell->max) = value;
}

/* Takes this CPU's own place for the cell if it is free, and else a shared one. */
static __always_inline struct cell *cell_create(struct cpu_cell *own, __u64 row, __u32 part,
						__u32 epoch)
{
	struct epoch_usage *usage = epoch_usage(epoch);
	__u64 key = cell_key(row, part);

	if (own->cell.epoch != epoch && take_claim(&own->claims)) {
		if (ONCE(own->cell.epoch) != epoch) {
			own->cell = (struct cell){ .epoch = epoch, .part = part, .row = row };
			barrier();
			ONCE(own->key) = key;
		}
		__sync_fetch_and_add(&own->claims, -1);
	}
	if (own->key == key)
		return &own->cell;

	struct cell *cell = usage->cells < config.max_cells ? lookup_or_add(&cells, &key) : NULL;

	if (cell) {
		__sync_fetch_and_add(&usage->cells, 1);
		cell->row = row;
		cell->part = part;
		cell->epoch = epoch;
	}
	return cell;
}

enum added {
	ADDED,
	ADDED_TO_OTHER,
	ROW_IS_NEW,
};

/*
 * The slow paths are global functions, which the verifier walks once and not at every call.
 * `place` is a slot's number among all of the row's.
 */
__noinline int row_add_slowly(__u64 row, __u32 epoch, __u32 place, __u64 amount, __u64 value)
{
	__u32 part = place / CELL_SLOTS;
	__u64 key = cell_key(row, part);
	struct cpu_cell *own = cpu_cell_of(key, epoch, bpf_get_smp_processor_id());
	struct cell *cell = NULL;
	enum added added = ADDED;

	if (own && row != ROW_OTHER) {
		/* Another CPU's shared cell is no reason to leave this one's own place empty. */
		if (own->cell.epoch == epoch)
			cell = bpf_map_lookup_elem(&cells, &key);
		if (!cell && !bpf_map_lookup_elem(&rows, &row))
			return ROW_IS_NEW;
		if (!cell)
			cell = cell_create(own, row, part, epoch);
	}
	if (!cell) {
		part += (epoch & 1) * ROW_PARTS;
		cell = bpf_map_lookup_elem(&other_cells, &part);
		if (!epoch_usage(epoch)->overflowed)
			epoch_usage(epoch)->overflowed = 1;
		added = ADDED_TO_OTHER;
	}
	if (cell)
		cell_add(cell, place, amount, value, true, true);
	return added;
}

/* Adds the row's record, if there is room. Without a task, the caller fills in who it is. */
__noinline int row_create(__u64 row, __u32 epoch, __u64 task_address, __u64 task_id)
{
	struct epoch_usage *usage = epoch_usage(epoch);

	barrier_var(task_address); /* callers do not pass an argument that is unused */
	/* The last cells are kept for the rows that exist, which stay whole that way. */
	if (usage->rows >= config.max_rows || usage->cells >= config.max_cells / 8 * 7 ||
	    bpf_map_update_elem(&rows, &row, zeros, BPF_NOEXIST))
		return 0;

	struct row_record *record = bpf_map_lookup_elem(&rows, &row);

	if (!record)
		return 0;
	__sync_fetch_and_add(&usage->rows, 1);
	if (ROWS_READ_TASKS && task_address && config.by & (BY_TASK | BY_CPU)) {
		who_read_as(&record->head.who, (struct task_struct *)task_address,
			    config.by & BY_THREAD, epoch, false);
		task_id = record->head.who.task.id;
	}
	if (config.by & (BY_PROCESS | BY_THREAD))
		name_watch(epoch, task_id);
	record->head.epoch = epoch;
	return 0;
}

static __noinline void row_add_missed(struct row *row, __u32 place, __u64 amount, __u64 value)
{
	enum added added = row_add_slowly(row->id, row->epoch, place, amount, value);

	if (added == ROW_IS_NEW) {
		row_create(row->id, row->epoch, row->task, row->who ? row->who->task.id : 0);

		__u64 id = row->id;
		struct row_record *record = bpf_map_lookup_elem(&rows, &id);

		if (record) {
			record->key = row->key;
			if (row->who)
				record->head.who = *row->who;
		}
		added = row_add_slowly(record ? id : ROW_OTHER, row->epoch, place, amount, value);
	}
	if (added != ADDED)
		row->id = ROW_OTHER;
}

/* Passing a copy lets the fast path keep the row in registers. */
static __always_inline void row_add_to_copy(struct row *row, __u32 place, __u64 amount, __u64 value)
{
	struct row copy = *row;

	row_add_missed(&copy, place, amount, value);
	row->id = copy.id;
}

enum writers {
	ANY_WRITER,
	ONE_WRITER, /* one hook alone writes this series, and never nests: saves the locked adds */
};

static __always_inline void row_add(struct row *row, __u32 series, __u32 index, __u64 amount,
				    __u64 value, enum writers writers, bool has_value)
{
	__u32 place = series * SERIES_CELLS * CELL_SLOTS + index % (SERIES_CELLS * CELL_SLOTS);
	__u64 key = cell_key(row->id, place / CELL_SLOTS);
	struct cpu_cell *own = cpu_cell_of(key, row->epoch, row->cpu);

	/* Keys differ from epoch to epoch, so a match is current. */
	if (__builtin_expect(own && own->key == key, 1))
		cell_add(&own->cell, index, amount, value, writers == ANY_WRITER, has_value);
	else
		row_add_to_copy(row, place, amount, value);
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

/*
 * For a quick path: row_measure() by ONE_WRITER, if this CPU has its own cell for the value.
 * Otherwise, and for ROW_OTHER, it adds nothing and returns false.
 */
static __always_inline bool row_try_measure(__u64 row, const struct window *window, __u32 series,
					    __u16 value)
{
	__u32 index = grid_index(value);
	__u64 key = row + 2 * (index / CELL_SLOTS) + cell_key(0, series * SERIES_CELLS);
	struct cpu_cell *own = cpu_cell_of(key, window->epoch, window->cpu);

	if (UNLIKELY(!own) || UNLIKELY(own->key != key))
		return false;
	cell_add(&own->cell, index, 1, value, false, true);
	return true;
}

/* Adds a value to a series that is a histogram. */
static __always_inline void row_measure(struct row *row, __u32 series, __u64 value,
					enum writers writers)
{
	row_add(row, series, grid_index(value), 1, value, writers, true);
}
