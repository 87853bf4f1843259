#include "cmd/waits/owners.h"

#include <stdlib.h>

/* An idle server's client matters only if both may be reading, which is a deadlock. */
bool span_needs_holder(const struct span *open)
{
	return open->wait && (wait_leads_on(open->wait) ||
			      (open->wait->need == NEED_REQUEST && !open->wait->is_loop));
}

static void list_keys(struct owners *owners, const __u64 keys[PEER_KEYS])
{
	for (int i = 0; i < PEER_KEYS; i++)
		if (keys[i] && !index_get(&owners->by_key, keys[i]))
			index_put(&owners->by_key, keys[i], xcalloc(1, sizeof(struct pids)));
}

void owners_list_keys(struct owners *owners, const struct tracker *tracker)
{
	const struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));)
		if (span_needs_holder(&thread->open))
			list_keys(owners, thread->open.peer_keys);
	for (size_t i = 0; i < tracker->graph.nodes.count; i++)
		list_keys(owners, tracker->graph.nodes.items[i]->peer_keys);
}

void owners_add(struct owners *owners, const struct owner_record *record)
{
	struct pids *pids = index_get(&owners->by_key, record->key);
	pid_t pid = (pid_t)record->global_pid;

	/* The files of one process come together. */
	if (pids && (!pids->count || pids->items[pids->count - 1] != pid))
		VECTOR_ADD(*pids, pid);
	if (record->owes_reply && !index_get(&owners->replying, record->global_pid))
		index_put(&owners->replying, record->global_pid, owners);
}

const struct pids *owners_of(const struct owners *owners, const __u64 keys[PEER_KEYS])
{
	for (int i = 0; i < PEER_KEYS; i++) {
		const struct pids *pids = keys[i] ? index_get(&owners->by_key, keys[i]) : NULL;

		if (pids && pids->count)
			return pids;
	}
	return NULL;
}

static void free_pids(void *pids)
{
	free(((struct pids *)pids)->items);
	free(pids);
}

void owners_free(struct owners *owners)
{
	index_free(&owners->by_key, free_pids);
	index_free(&owners->replying, NULL);
}
