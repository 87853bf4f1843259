#include "cmd/top/processes.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

struct process *process_find(const struct processes *processes, uint64_t id)
{
	return index_get(&processes->by_id, id);
}

static struct process *find_or_add(struct processes *processes, uint64_t id)
{
	struct process *process = process_find(processes, id);

	if (!process) {
		process = processes->spare.count ? processes->spare.items[--processes->spare.count]
						 : xcalloc(1, sizeof(*process));
		*process = (struct process){ .id = id, .report = processes->report - 1 };
		index_put(&processes->by_id, id, process);
	}
	return process;
}

struct process *processes_enter(struct processes *processes, const struct event_head *event)
{
	const struct top_thread *thread = (const void *)(event + 1);

	if (!thread->has_memory)
		return NULL;

	struct process *process = find_or_add(processes, thread->process);

	if (process->report != processes->report) {
		process->report = processes->report;
		process->threads = 0;
		process->is_wanted = false;
		process->before = process->now;
		process->now = (struct memory_use){ (int64_t)thread->rss_pages,
						    (int64_t)thread->anon_pages };
	}
	process->threads++;
	process->is_wanted |= thread->is_wanted;
	if (thread->tells_of_process) {
		process->pid = event->who.task.pid;
		process->tid = event->who.task.tid;
		process->facts = thread->living;
		memcpy(process->comm, thread->process_comm, COMM_SIZE - 1);
		memcpy(process->cgroups, thread->cgroups, sizeof(process->cgroups));
	}
	return process;
}

struct memory_use processes_end(struct processes *processes, uint64_t id)
{
	struct process *process = process_find(processes, id);

	if (!process)
		return (struct memory_use){ 0 };
	index_remove(&processes->by_id, id);
	VECTOR_ADD(processes->spare, process);
	return process->now;
}

void processes_settle(struct processes *processes)
{
	VECTOR(uint64_t) gone = { 0 };

	processes->living.count = 0;
	for (size_t i = 0; i < processes->by_id.size; i++) {
		struct process *process = processes->by_id.slots[i].value;

		if (process && process->report == processes->report && process->pid)
			VECTOR_ADD(processes->living, process);
		/* One that the scan missed is exiting, and that may be read in the next report. */
		else if (process && processes->report - process->report > 1)
			VECTOR_ADD(gone, process->id);
	}
	for (size_t i = 0; i < gone.count; i++)
		processes_end(processes, gone.items[i]);
	free(gone.items);
}

void processes_next_report(struct processes *processes)
{
	processes->living.count = 0;
	processes->report++;
}

static void begin_step(struct processes *processes, uint64_t now)
{
	memmove(processes->step_times + 1, processes->step_times, GROWTH_STEPS * sizeof(uint64_t));
	processes->step_times[0] = now;
	processes->step++;
}

static void add_step(const struct processes *processes, struct process *process, int64_t anon_pages)
{
	if (process->step == processes->step)
		return;
	process->step_count = process->step + 1 == processes->step ? process->step_count + 1 : 1;
	process->step = processes->step;
	memmove(process->anon_at_steps + 1, process->anon_at_steps, GROWTH_STEPS * sizeof(int64_t));
	process->anon_at_steps[0] = anon_pages;
}

void processes_step(struct processes *processes, uint64_t now)
{
	begin_step(processes, now);
	for (size_t i = 0; i < processes->living.count; i++)
		add_step(processes, processes->living.items[i],
			 processes->living.items[i]->now.anon_pages);
}

void processes_step_with(struct processes *processes, const struct bytes *scan, uint64_t now)
{
	const struct walked_thread *threads = (const void *)scan->items;

	begin_step(processes, now);
	for (size_t i = 0; i < scan->count / sizeof(*threads); i++)
		if (threads[i].thread.tells_of_process)
			add_step(processes, find_or_add(processes, threads[i].thread.process),
				 (int64_t)threads[i].thread.anon_pages);
}

bool process_steady_growth(const struct processes *processes, const struct process *process,
			   double *rate)
{
	if (process->step != processes->step || process->step_count <= GROWTH_STEPS)
		return false;
	for (int i = 0; i < GROWTH_STEPS; i++) {
		int64_t grown = process->anon_at_steps[i] - process->anon_at_steps[i + 1];
		uint64_t span_ns = processes->step_times[i] - processes->step_times[i + 1];
		double own = grown > 0 ? (double)grown * NS_PER_S / (double)span_ns : 0;

		if (!i || own < *rate)
			*rate = own;
	}
	return true;
}

void processes_free(struct processes *processes)
{
	index_free(&processes->by_id, free);
	for (size_t i = 0; i < processes->spare.count; i++)
		free(processes->spare.items[i]);
	free(processes->spare.items);
	free(processes->living.items);
}
