#include "cmd/counters/chosen_tasks.h"

#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cmd/counters/perf.h"

static void close_event(struct chosen_task *task, struct pollfd *event)
{
	if (task->page)
		munmap(task->page, (size_t)getpagesize());
	if (event->fd >= 0)
		close(event->fd);
	task->page = NULL;
	*event = (struct pollfd){ .fd = -1 };
}

/* One thread is enough, because an exec ends all but the one that calls it. */
static void open_event(struct chosen_task *task, struct pollfd *event)
{
	struct perf_place place = { .task = task->is_thread ? task->id : living_thread(task->id),
				    .cpu = -1,
				    .cgroup = -1,
				    .user_only = true };
	struct perf_group group = { 0 };

	if (!place.task ||
	    perf_group_add(&group, place, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY, 0))
		return;

	void *page = mmap(NULL, (size_t)getpagesize(), PROT_READ, MAP_SHARED, group.fds[0], 0);

	event->fd = group.fds[0];
	if (page == MAP_FAILED)
		close_event(task, event);
	else
		task->page = page;
}

static void add_tasks(struct chosen_tasks *chosen, const struct pids *ids, bool are_threads)
{
	for (size_t i = 0; i < ids->count; i++) {
		struct chosen_task task = { .id = ids->items[i], .is_thread = are_threads };
		struct pollfd event = { .fd = -1 };
		struct thread_stat stat;

		if (thread_stat_read(task.id, task.id, &stat))
			continue;
		task.started_ns = stat.started_ns;
		open_event(&task, &event);
		VECTOR_ADD(chosen->tasks, task);
		VECTOR_ADD(chosen->events, event);
	}
}

void chosen_tasks_open(struct chosen_tasks *chosen, const struct target *target)
{
	add_tasks(chosen, &target->pids, false);
	add_tasks(chosen, &target->tids, true);
}

static bool still_exists(const struct chosen_task *task, struct thread_stat *stat)
{
	return thread_stat_read(task->id, task->id, stat) == 0 &&
	       stat->started_ns == task->started_ns;
}

/* The new event comes first, so that no exec can fall between the look at the task and it. */
static bool was_replaced(struct chosen_task *task, struct pollfd *event)
{
	struct thread_stat stat;

	close_event(task, event);
	open_event(task, event);
	task->is_pending = false;
	if (!still_exists(task, &stat)) {
		close_event(task, event);
		return false;
	}
	task->is_pending = stat.is_exiting && event->fd < 0;
	return !stat.is_exiting;
}

bool chosen_tasks_were_replaced(struct chosen_tasks *chosen)
{
	bool any = false;

	if (!chosen->tasks.count || poll(chosen->events.items, chosen->events.count, 0) < 0)
		return false;
	for (size_t i = 0; i < chosen->tasks.count; i++)
		if (chosen->events.items[i].revents || chosen->tasks.items[i].is_pending)
			any |= was_replaced(&chosen->tasks.items[i], &chosen->events.items[i]);
	return any;
}

void chosen_tasks_list(const struct chosen_tasks *chosen, struct pids *pids, struct pids *tids)
{
	for (size_t i = 0; i < chosen->tasks.count; i++) {
		const struct chosen_task *task = &chosen->tasks.items[i];
		struct pids *list = task->is_thread ? tids : pids;
		struct thread_stat stat;

		if (still_exists(task, &stat))
			VECTOR_ADD(*list, task->id);
	}
}

void chosen_tasks_free(struct chosen_tasks *chosen)
{
	for (size_t i = 0; i < chosen->tasks.count; i++)
		close_event(&chosen->tasks.items[i], &chosen->events.items[i]);
	free(chosen->tasks.items);
	free(chosen->events.items);
}
