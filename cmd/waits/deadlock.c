/*
 * A thread is stuck if its wait has no timeout and every thread that could end it is stuck too. The
 * search assumes that of all candidates, and strikes out those with a free holder until none is
 * left to strike. What remains is in a cycle, or waits for one.
 */
#include "cmd/waits/deadlock.h"

#include <stdlib.h>

#include "base/clock.h"

/* Threads are read one after another, so only waits that have lasted a while held all at once. */
#define YOUNGEST_DEADLOCK_NS (100 * NS_PER_MS)

static bool is_candidate(const struct thread *thread)
{
	const struct wait_record *record = thread->open_record;

	return thread->holders.count && record && record->type == RECORD_ASLEEP &&
	       !thread->open.wait->is_loop && !record_has_timeout(record) &&
	       record->until - record->since >= YOUNGEST_DEADLOCK_NS;
}

static bool has_free_holder(const struct thread *thread)
{
	for (size_t i = 0; i < thread->holders.count; i++)
		if (!thread->holders.items[i]->is_stuck)
			return true;
	return false;
}

static bool leads_to_itself(const struct thread *start)
{
	VECTOR(const struct thread *) queue = { 0 };
	struct index seen = { 0 };
	bool is_found = false;

	VECTOR_ADD(queue, start);
	for (size_t next = 0; next < queue.count && !is_found; next++)
		for (size_t i = 0; i < queue.items[next]->holders.count; i++) {
			struct thread *holder = queue.items[next]->holders.items[i];

			is_found |= holder == start;
			if (!index_get(&seen, holder->facts.who.task.id)) {
				index_put(&seen, holder->facts.who.task.id, holder);
				VECTOR_ADD(queue, holder);
			}
		}
	free(queue.items);
	index_free(&seen, NULL);
	return is_found;
}

void deadlocks_find(struct tracker *tracker)
{
	VECTOR(struct thread *) stuck = { 0 };
	struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));)
		if ((thread->is_stuck = is_candidate(thread)))
			VECTOR_ADD(stuck, thread);
	for (size_t before = 0; before != stuck.count;) {
		before = stuck.count;
		stuck.count = 0;
		for (size_t i = 0; i < before; i++)
			if ((stuck.items[i]->is_stuck = !has_free_holder(stuck.items[i])))
				stuck.items[stuck.count++] = stuck.items[i];
	}
	for (size_t i = 0; i < stuck.count; i++) {
		stuck.items[i]->is_in_cycle = leads_to_itself(stuck.items[i]);
		if (stuck.items[i]->open_node)
			stuck.items[i]->open_node->is_deadlocked = true;
	}
	free(stuck.items);
}
