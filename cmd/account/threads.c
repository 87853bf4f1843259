#include "cmd/account/threads.h"

#include <stdlib.h>

/* No iterator finds a thread that is exiting, and its last switch may be a long way off. */
#define REPORTS_OF_GRACE 1000

struct thread {
	struct owner owner;
	struct usage reported;
	uint64_t last_report;
	bool is_counted;
};

void thread_usages_take(struct thread_usages *usages, const struct thread_record *reading,
			struct groups *groups)
{
	struct thread *thread = index_get(&usages->by_thread, reading->thread);
	bool is_last = reading->head.kind == RECORD_LAST_READING;
	struct cost cost = { 0 };

	/* By its last switch, a thread has given up its pid and perhaps outlived its leader. */
	if (!thread || !is_last) {
		if (!thread) {
			thread = xcalloc(1, sizeof(*thread));
			index_put(&usages->by_thread, reading->thread, thread);
		}
		thread->owner = owner_of_reading(reading);
	}
	thread->last_report = usages->reports;
	usage_add_growth(&cost.usage, &thread->reported, &reading->usage);
	if (groups) {
		cost.count = !thread->is_counted;
		thread->is_counted = true;
		groups_add_thread(groups, &thread->owner, &cost);
	}
	if (is_last) {
		index_remove(&usages->by_thread, reading->thread);
		free(thread);
	}
}

void thread_usages_retire(struct thread_usages *usages)
{
	struct index *index = &usages->by_thread;

	usages->reports++;
	for (size_t i = 0; i < index->size; i++) {
		struct thread *thread = index->slots[i].value;

		if (thread && usages->reports - thread->last_report > REPORTS_OF_GRACE) {
			index_remove(index, index->slots[i].key);
			free(thread);
		}
	}
}

void thread_usages_free(struct thread_usages *usages)
{
	index_free(&usages->by_thread, free);
}
