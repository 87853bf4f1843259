/*
 * The tasks of -p and -t. The kernel ends a task's perf events when it runs a set-id program, and
 * they then read as those of an idle task. One more event for each task tells the two apart.
 */
#pragma once

#include <poll.h>

#include "probe/target.h"

struct chosen_task {
	pid_t id;
	bool is_thread;
	uint64_t started_ns;
	void *page;      /* only an event that is mapped can be polled */
	bool is_pending; /* its event has ended, and what became of the task is not yet known */
};

/* All zero is empty. */
struct chosen_tasks {
	VECTOR(struct chosen_task) tasks;
	VECTOR(struct pollfd) events; /* by task */
};

/* Before any other perf event is opened on them. */
void chosen_tasks_open(struct chosen_tasks *chosen, const struct target *target);

/* Whether one has run a program since the last call, and lost its events or its main thread. */
bool chosen_tasks_were_replaced(struct chosen_tasks *chosen);

/* Adds those that still exist, and whose ids therefore name nobody else. */
void chosen_tasks_list(const struct chosen_tasks *chosen, struct pids *pids, struct pids *tids);
void chosen_tasks_free(struct chosen_tasks *chosen);
