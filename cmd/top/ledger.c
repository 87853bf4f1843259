#include "cmd/top/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* An exited thread that used this much gets a row even in a full table. There cannot be many. */
#define NOTABLE_CPU_NS (100 * NS_PER_MS)
#define FEWEST_DEAD_TO_SWEEP 1024

/* In place of a position in `rows`. */
#define NO_ROW SIZE_MAX
#define OTHER_ROW (SIZE_MAX - 1)

struct known_thread {
	struct who who;
	struct top_thread latest;
	uint64_t counts[EVENT_VALUES];
	uint64_t cpu_ns;      /* used in `last_report` */
	uint32_t last_report; /* in which it was heard of */
	bool was_scanned;
	bool is_dead;
};

/* The arrays move as they grow, so an index holds positions, counted from 1. */
static size_t position_of(const struct index *index, uint64_t key)
{
	return (uintptr_t)index_get(index, key);
}

static void set_position(struct index *index, uint64_t key, size_t position)
{
	index_put(index, key, (void *)(uintptr_t)position);
}

static void empty_in_place(struct index *index)
{
	if (index->count)
		memset(index->slots, 0, index->size * sizeof(*index->slots));
	index->count = 0;
}

/* A thread that calls exec takes over the id of its process, so it is filed under that too. */
static void file_thread(struct ledger *ledger, size_t position)
{
	const struct known_thread *thread = &ledger->threads.items[position - 1];
	uint64_t address = thread->latest.address;

	set_position(&ledger->thread_positions, hash_word(address, thread->who.task.id), position);
	set_position(&ledger->thread_positions, hash_word(address, thread->latest.process),
		     position);
}

static void forget_gone_threads(struct ledger *ledger)
{
	size_t kept = 0;

	for (size_t i = 0; i < ledger->threads.count; i++) {
		const struct known_thread *thread = &ledger->threads.items[i];

		/* One that a scan missed may have yet to leave the CPU for the last time. */
		if (thread->is_dead || ledger->report - thread->last_report > 1)
			continue;
		if (kept != i)
			ledger->threads.items[kept] = *thread;
		kept++;
	}
	ledger->dead_threads = 0;
	if (kept == ledger->threads.count)
		return;
	ledger->threads.count = kept;
	empty_in_place(&ledger->thread_positions);
	for (size_t position = 1; position <= kept; position++)
		file_thread(ledger, position);
}

static uint64_t row_key(const struct ledger *ledger, const struct task_info *task, uint64_t process,
			uint64_t cgroup)
{
	uint64_t key = ledger->by & BY_THREAD ? task->id : ledger->by & BY_PROCESS ? process : 0;
	char comm[COMM_SIZE] = "";

	if (ledger->by & BY_COMM) {
		memcpy(comm, task->comm, COMM_SIZE - 1);
		key = hash_text(key, comm);
	}
	return ledger->by & BY_CGROUP ? hash_word(key, cgroup) : key;
}

static struct usage *row_of(struct ledger *ledger, const struct known_thread *thread)
{
	uint64_t key =
		row_key(ledger, &thread->who.task, thread->latest.process, thread->who.cgroup);
	size_t position = ledger->rows.count;

	/* The threads of a process tend to follow each other. */
	if (!position || ledger->rows.items[position - 1].key != key)
		position = position_of(&ledger->row_positions, key);

	/* A storm of short-lived processes must not push the living out. */
	if (!position && ledger->rows.count >= ledger->max_rows && !thread->was_scanned &&
	    thread->counts[TOP_CPU_NS] < NOTABLE_CPU_NS) {
		ledger->has_other = true;
		return &ledger->other;
	}
	if (!position) {
		VECTOR_ADD(ledger->rows, (struct usage){ .key = key });
		position = ledger->rows.count;
		set_position(&ledger->row_positions, key, position);
	}

	struct usage *row = &ledger->rows.items[position - 1];

	row->who = thread->who;
	row->process = thread->latest.process;
	if (!(ledger->by & (BY_THREAD | BY_COMM)))
		memcpy(row->who.task.comm, thread->latest.process_comm, COMM_SIZE);
	return row;
}

static bool is_first_mention(struct ledger *ledger, uint64_t key)
{
	if (position_of(&ledger->memory_counted, key))
		return false;
	set_position(&ledger->memory_counted, key, 1);
	return true;
}

static void add_change(struct usage *usage, struct memory_use before, struct memory_use now)
{
	usage->memory.rss_pages += now.rss_pages;
	usage->memory.anon_pages += now.anon_pages;
	usage->growth.rss_pages += now.rss_pages - before.rss_pages;
	usage->growth.anon_pages += now.anon_pages - before.anon_pages;
}

static void add_memory_cgroup(struct usage *row, uint32_t cgroup)
{
	row->has_many_memory_cgroups |= row->memory_cgroup && row->memory_cgroup != cgroup;
	row->memory_cgroup = cgroup;
}

/*
 * Threads share their memory, so a process counts once in each row that it has a thread in. The
 * index costs a cache miss, and only a row of many processes, or a process of many rows, needs it.
 */
static void add_memory(struct ledger *ledger, struct usage *row, const struct top_thread *thread,
		       const struct process *process)
{
	add_memory_cgroup(row, thread->cgroups[TOP_MEMORY]);
	if (row->memory_of == thread->process)
		return;
	row->memory_of = thread->process;
	if (ledger->by & (BY_PROCESS | BY_THREAD) ||
	    is_first_mention(ledger, hash_word(hash_word(0, row->key), thread->process)))
		add_change(row, process->before, process->now);
	if (ledger->by == BY_PROCESS || is_first_mention(ledger, thread->process))
		add_change(&ledger->total, process->before, process->now);
}

static void add_wait(struct ledger *ledger, const struct usage *row, uint32_t cgroup,
		     uint64_t runq_ns)
{
	size_t place = !row                    ? NO_ROW
		       : row == &ledger->other ? OTHER_ROW
					       : (size_t)(row - ledger->rows.items);
	uint64_t key = hash_word(hash_word(0, place), cgroup);
	size_t position = position_of(&ledger->wait_positions, key);

	if (!position) {
		VECTOR_ADD(ledger->waits, (struct cpu_wait){ .row = place, .cgroup = cgroup });
		position = ledger->waits.count;
		set_position(&ledger->wait_positions, key, position);
	}
	ledger->waits.items[position - 1].runq_ns += runq_ns;
}

struct usage *ledger_row_of_wait(struct ledger *ledger, const struct cpu_wait *wait)
{
	return wait->row == NO_ROW      ? NULL
	       : wait->row == OTHER_ROW ? &ledger->other
					: &ledger->rows.items[wait->row];
}

static void add_use(struct usage *usage, const struct known_thread *thread, const uint64_t *used,
		    const struct top_thread *now)
{
	if (thread->cpu_ns > usage->busiest_cpu_ns) {
		usage->busiest_cpu_ns = thread->cpu_ns;
		usage->busiest_tid = thread->who.task.tid;
	}
	for (int i = 0; i < EVENT_VALUES; i++)
		usage->used[i] += used[i];
	if (now->moment == TOP_AT_SCAN)
		usage->threads[now->state]++;
	else
		usage->exited_cpu_ns += used[TOP_CPU_NS];
	usage->exits += now->moment == TOP_AT_EXIT;
}

static void charge(struct ledger *ledger, struct known_thread *thread,
		   const struct event_head *event)
{
	const struct top_thread *now = (const void *)(event + 1);
	uint64_t used[EVENT_VALUES];

	/* A scan and an exit can be read out of order. */
	for (int i = 0; i < EVENT_VALUES; i++) {
		used[i] = event->values[i] > thread->counts[i]
				  ? event->values[i] - thread->counts[i]
				  : 0;
		thread->counts[i] += used[i];
	}

	struct process *process =
		now->moment == TOP_AT_SCAN ? processes_enter(&ledger->processes, event) : NULL;
	struct memory_use freed = now->moment == TOP_AT_EXIT && now->tells_of_process
					  ? processes_end(&ledger->processes, now->process)
					  : (struct memory_use){ 0 };

	if (!ledger->is_open)
		return;

	bool is_wanted =
		thread->latest.is_wanted && !(ledger->without_kernel && thread->latest.is_kernel);
	struct usage *row = is_wanted ? row_of(ledger, thread) : NULL;

	thread->cpu_ns += used[TOP_CPU_NS];
	if (used[TOP_RUNQ_NS])
		add_wait(ledger, row, thread->latest.cgroups[TOP_CPU], used[TOP_RUNQ_NS]);
	if (process) {
		process->io_bytes[0] += used[TOP_READ_BYTES];
		process->io_bytes[1] += used[TOP_WRITE_BYTES];
	}
	if (!row)
		return;
	if (ledger->target_cgroups)
		cgroup_tree_want(ledger->target_cgroups, thread->latest.cgroups);
	add_use(row, thread, used, now);
	add_use(&ledger->total, thread, used, now);
	add_change(row, freed, (struct memory_use){ 0 });
	add_change(&ledger->total, freed, (struct memory_use){ 0 });
	if (process)
		add_memory(ledger, row, now, process);
}

/* Its time was charged as it died, or will be when the ring is read: only its state is news. */
static void enter_unknown_corpse(struct ledger *ledger, const struct event_head *event)
{
	struct known_thread corpse = { .who = event->who,
				       .latest = *(const struct top_thread *)(event + 1),
				       .was_scanned = true };

	memcpy(corpse.counts, event->values, sizeof(corpse.counts));
	charge(ledger, &corpse, event);
}

/* Scans keep their order, so trying the next thread first saves a cache miss in the index. */
static size_t find_thread(struct ledger *ledger, const struct event_head *event)
{
	const struct top_thread *now = (const void *)(event + 1);
	size_t position = ledger->last_scanned + 1;

	if (position > ledger->threads.count ||
	    ledger->threads.items[position - 1].who.task.id != event->who.task.id ||
	    ledger->threads.items[position - 1].latest.address != now->address)
		position = position_of(&ledger->thread_positions,
				       hash_word(now->address, event->who.task.id));
	if (position && now->moment == TOP_AT_SCAN)
		ledger->last_scanned = position;
	return position;
}

void ledger_enter(struct ledger *ledger, const struct event_head *event)
{
	const struct top_thread *now = (const void *)(event + 1);
	size_t position = find_thread(ledger, event);

	ledger->has |= now->has;
	if (!position && now->moment == TOP_AT_LAST_SWITCH)
		return;
	if (!position && now->moment == TOP_AT_SCAN && now->state <= TOP_ZOMBIE) {
		enter_unknown_corpse(ledger, event);
		return;
	}
	/* Any other that the last scan did not find was born since, and counts from zero. */
	if (!position) {
		VECTOR_ADD(ledger->threads,
			   (struct known_thread){ .who = event->who, .latest = *now });
		position = ledger->threads.count;
		file_thread(ledger, position);
	}

	struct known_thread *thread = &ledger->threads.items[position - 1];

	if (thread->last_report != ledger->report)
		thread->cpu_ns = 0;
	thread->last_report = ledger->report;
	thread->was_scanned |= now->moment == TOP_AT_SCAN;
	if (now->moment != TOP_AT_LAST_SWITCH) {
		thread->who = event->who;
		thread->latest = *now;
	}
	charge(ledger, thread, event);
	if (now->moment != TOP_AT_LAST_SWITCH)
		return;
	thread->is_dead = true;
	if (++ledger->dead_threads > FEWEST_DEAD_TO_SWEEP + ledger->threads.count / 2)
		forget_gone_threads(ledger);
}

static void add_usage(struct usage *into, const struct usage *from)
{
	for (int i = 0; i < EVENT_VALUES; i++)
		into->used[i] += from->used[i];
	for (int state = 0; state < TOP_STATES; state++)
		into->threads[state] += from->threads[state];
	into->exited_cpu_ns += from->exited_cpu_ns;
	into->throttled_ns += from->throttled_ns;
	into->exits += from->exits;
	into->memory.rss_pages += from->memory.rss_pages;
	into->memory.anon_pages += from->memory.anon_pages;
	into->growth.rss_pages += from->growth.rss_pages;
	into->growth.anon_pages += from->growth.anon_pages;
	if (from->busiest_cpu_ns > into->busiest_cpu_ns) {
		into->busiest_cpu_ns = from->busiest_cpu_ns;
		into->busiest_tid = from->busiest_tid;
	}
	into->has_many_memory_cgroups |= from->has_many_memory_cgroups;
	if (from->memory_cgroup)
		add_memory_cgroup(into, from->memory_cgroup);
}

void ledger_join_cgroups(struct ledger *ledger, uint64_t (*key_of)(void *context, uint64_t cgroup),
			 void *context)
{
	size_t kept = 0;

	empty_in_place(&ledger->row_positions);
	for (size_t i = 0; i < ledger->rows.count; i++) {
		const struct usage row = ledger->rows.items[i];
		uint64_t key = row_key(ledger, &row.who.task, row.process,
				       key_of(context, row.who.cgroup));
		size_t position = position_of(&ledger->row_positions, key);

		if (position) {
			add_usage(&ledger->rows.items[position - 1], &row);
		} else {
			ledger->rows.items[kept++] = row;
			set_position(&ledger->row_positions, key, kept);
		}
	}
	ledger->rows.count = kept;
}

void ledger_next_report(struct ledger *ledger)
{
	forget_gone_threads(ledger);
	ledger->report++;
	processes_next_report(&ledger->processes);
	ledger->rows.count = ledger->waits.count = 0;
	ledger->other = ledger->total = (struct usage){ 0 };
	ledger->has_other = false;
	empty_in_place(&ledger->row_positions);
	empty_in_place(&ledger->wait_positions);
	empty_in_place(&ledger->memory_counted);
}

void ledger_free(struct ledger *ledger)
{
	free(ledger->rows.items);
	free(ledger->threads.items);
	free(ledger->waits.items);
	processes_free(&ledger->processes);
	index_free(&ledger->wait_positions, NULL);
	index_free(&ledger->thread_positions, NULL);
	index_free(&ledger->row_positions, NULL);
	index_free(&ledger->memory_counted, NULL);
}

enum top_state usage_state(const struct usage *usage)
{
	int state = TOP_STATES - 1;

	while (state > TOP_EXITED && !usage->threads[state])
		state--;
	return (enum top_state)state;
}

uint32_t usage_living_threads(const struct usage *usage)
{
	uint32_t count = 0;

	for (int state = TOP_ZOMBIE + 1; state < TOP_STATES; state++)
		count += usage->threads[state];
	return count;
}
