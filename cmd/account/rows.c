#include "cmd/account/rows.h"

#include <string.h>

#include "cmd/account/parts.h"
#include "cmd/account/views.h"
#include "probe/probe.h"
#include "system/syscall_names.h"

_Static_assert(COL_WORK_ITEMS - COL_STEAL == ENTRY_WORK_ITEMS - ENTRY_STEAL,
	       "the counts have the order of enum entry");

struct owner owner_of_reading(const struct thread_record *reading)
{
	struct owner owner = { .process = reading->head.process,
			       .thread = reading->thread,
			       .tid = (uint32_t)reading->tid };

	owner.process.comm[COMM_SIZE - 1] = '\0';
	memcpy(owner.thread_comm, reading->comm, COMM_SIZE - 1);
	return owner;
}

void row_set_owner(struct row *row, const struct owner *owner)
{
	if (owner->process.pid)
		row_set(row, COL_PID, owner->process.pid);
	if (owner->tid)
		row_set(row, COL_TID, owner->tid);
	row_set_text(row, COL_COMM,
		     row->layout->is_shown[COL_TID] ? owner->thread_comm : owner->process.comm);
	row_set(row, COL_STARTED, owner->process.started_ns);
}

uint64_t usage_part(const struct usage *usage, int part)
{
	static const enum entry entries[PARTS] = {
		[PART_USER] = ENTRY_USER,
		[PART_RUNQ] = ENTRY_RUNQ,
		[PART_THROTTLED] = ENTRY_THROTTLED,
		[PART_PAUSED] = ENTRY_PAUSED,
	};

	if (part < SUBSYSTEMS)
		return usage->entries[ENTRY_CPU + part] + usage->entries[ENTRY_BLOCKED + part];
	return part == PART_UNACCOUNTED ? usage_unaccounted(usage) : usage->entries[entries[part]];
}

/* Each map here has a name and two numbers. */
static void add_pair(struct table *map, const char *name, uint64_t first, uint64_t second)
{
	struct row *item = row_new(map->layout);

	row_set_text(item, 0, name);
	row_set(item, 1, first);
	row_set(item, 2, second);
	table_add(map, item);
}

static void set_subsystems(struct row *row, const struct usage *usage)
{
	uint64_t all_cpu = 0, all_blocked = 0;

	/* "other" goes last. */
	for (int i = 1; i <= SUBSYSTEMS; i++) {
		int subsystem = i % SUBSYSTEMS;
		uint64_t cpu = usage->entries[ENTRY_CPU + subsystem];
		uint64_t blocked = usage->entries[ENTRY_BLOCKED + subsystem];

		add_pair(row_list(row, COL_SUBSYSTEMS), subsystem_names[subsystem], cpu, blocked);
		all_cpu += cpu;
		all_blocked += blocked;
	}
	row_set(row, COL_KERNEL, all_cpu);
	row_set(row, COL_BLOCKED, all_blocked);
}

static void set_calls(struct row *row, const struct cost *cost, const struct cohorts *cohorts)
{
	struct table *list = row_list(row, COL_CALLS);

	for (size_t i = 0; list && i < cost->calls.count; i++) {
		uint16_t key = cost->calls.items[i].key;
		struct syscall_id call = { CALL_KEY_NUMBER(key), CALL_KEY_ABI(key) };
		struct row *item = row_new(list->layout);

		row_set_text(item, CALLED_SYSCALL, syscall_name(call).text);
		row_set_text(item, CALLED_SUBSYSTEM,
			     subsystem_names[(key & CALL_SUBSYSTEM) % SUBSYSTEMS]);
		row_set(item, CALLED_TIME, cost->calls.items[i].ns);
		if (cohorts) {
			row_set(item, CALLED_TAIL, cost_of_call(&cohorts->tail, key));
			row_set(item, CALLED_MEDIAN, cost_of_call(&cohorts->median, key));
		}
		table_add(list, item);
	}
}

void row_add_work(struct row *row, const struct work_time *work)
{
	struct table *list = row->values[COL_WORK].table;
	struct row *item = row_new(list->layout);

	row_set_text(item, WORKED_FUNCTION, work->function);
	row_set(item, WORKED_RUN, work->run_ns);
	row_set(item, WORKED_WAIT, work->wait_ns);
	row_set(item, WORKED_COUNT, work->count);
	table_add(list, item);
	row_set(row, COL_WORK_RUN, row_number(row, COL_WORK_RUN) + work->run_ns);
	row_set(row, COL_WORK_WAIT, row_number(row, COL_WORK_WAIT) + work->wait_ns);
}

static void set_work(struct row *row, const struct cost *cost)
{
	row_set(row, COL_WORK_RUN, 0);
	row_set(row, COL_WORK_WAIT, 0);
	row_list(row, COL_WORK);
	for (size_t i = 0; i < cost->work.count; i++)
		row_add_work(row, &cost->work.items[i]);
}

static void set_cohorts(struct row *row, const struct cohorts *cohorts)
{
	row_set(row, COL_TAIL_COUNT, cohorts->tail.count);
	row_set(row, COL_MEDIAN_COUNT, cohorts->median.count);
	for (int part = 0; part < PARTS; part++)
		add_pair(row_list(row, COL_TAIL_PARTS), part_name(part),
			 usage_part(&cohorts->tail.usage, part),
			 usage_part(&cohorts->median.usage, part));
	account_summarize_tail(row);
}

void row_set_cost(struct row *row, const struct cost *cost, const struct cohorts *cohorts,
		  unsigned int unmeasured)
{
	const struct usage *usage = &cost->usage;

	row_set(row, COL_COUNT, cost->count);
	row_set(row, COL_WALL, usage->entries[ENTRY_WALL]);
	for (int part = SUBSYSTEMS; part < PARTS; part++)
		row_set(row, part_column(part), usage_part(usage, part));
	for (int column = COL_STEAL; column <= COL_WORK_ITEMS; column++)
		if (!(unmeasured & column_bit(column)))
			row_set(row, column, usage->entries[ENTRY_STEAL + column - COL_STEAL]);
	set_subsystems(row, usage);
	set_calls(row, cost, cohorts);
	set_work(row, cost);
	if (cohorts)
		set_cohorts(row, cohorts);
}
