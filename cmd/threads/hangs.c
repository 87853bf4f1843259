#include "cmd/threads/hangs.h"

#include <stdlib.h>

#include "base/clock.h"
#include "system/syscall_table.h"
#include "cmd/threads/columns.h"

/* Shorter ones are a disk at work, and the rows have them. */
#define SHORTEST_HANG_NS (10 * NS_PER_MS)

struct hang {
	uint64_t age_ns;
	uint64_t seen_at;
	bool is_blocked; /* in disk sleep, or inside a filesystem */
	struct row *row; /* NULL while it is too young */
};

static void free_hang(void *value)
{
	struct hang *hang = value;

	row_free(hang->row);
	free(hang);
}

void hangs_start_sample(struct hangs *hangs, uint64_t now)
{
	index_free(&hangs->earlier, free_hang);
	hangs->earlier = hangs->latest;
	hangs->latest = (struct index){ 0 };
	hangs->now = now;
}

static bool may_hang(const struct thread_snapshot *thread)
{
	return thread->state == STATE_DISK || thread->is_in_filesystem ||
	       (thread->state == STATE_SLEEPING && thread->call.number >= 0 &&
		!(syscall_info(thread->call).flags & SYSCALL_IDLE));
}

void hangs_add(struct hangs *hangs, const struct layout *layout,
	       const struct thread_snapshot *thread)
{
	if (!may_hang(thread) || index_get(&hangs->latest, thread->wait))
		return;

	struct hang *before = index_get(&hangs->earlier, thread->wait);
	struct hang *hang = xcalloc(1, sizeof(*hang));

	hang->is_blocked = thread->state == STATE_DISK || thread->is_in_filesystem;
	/* For a lower bound, the clock is read after the first snapshot and before this one. */
	hang->seen_at = before ? hangs->now : monotonic_ns();
	hang->age_ns = before ? before->age_ns + (hangs->now - before->seen_at) : 0;
	if (thread->age_ns > hang->age_ns) {
		hang->age_ns = thread->age_ns;
		hang->seen_at = monotonic_ns();
	}
	if (before && before->row) {
		hang->row = before->row;
		before->row = NULL;
	} else if (hang->age_ns >= SHORTEST_HANG_NS) {
		hang->row = row_new(layout);
		row_set_snapshot(hang->row, thread, thread->comm);
		row_set(hang->row, COL_FINISHED, false);
	}
	if (hang->row)
		row_set(hang->row, COL_AGE, hang->age_ns);
	index_put(&hangs->latest, thread->wait, hang);
}

/* Many a healthy thread sleeps in a read for days. */
static int blocked_first(const void *left, const void *right)
{
	const struct hang *a = *(const struct hang *const *)left,
			  *b = *(const struct hang *const *)right;

	return a->is_blocked != b->is_blocked ? COMPARE(b->is_blocked, a->is_blocked)
					      : COMPARE(b->age_ns, a->age_ns);
}

void hangs_report(const struct hangs *hangs, struct table *in_flight)
{
	VECTOR(const struct hang *) old = { 0 };

	for (size_t i = 0; i < hangs->latest.size; i++) {
		const struct hang *hang = hangs->latest.slots[i].value;

		if (hang && hang->row)
			VECTOR_ADD(old, hang);
	}
	sort_items(old.items, old.count, sizeof(*old.items), blocked_first);
	/* A limit on the age must see the oldest, whatever else there is. */
	for (size_t i = MAX_IN_FLIGHT; i < old.count; i++)
		if (old.items[i]->age_ns > old.items[0]->age_ns &&
		    old.items[i]->age_ns > old.items[MAX_IN_FLIGHT - 1]->age_ns)
			old.items[MAX_IN_FLIGHT - 1] = old.items[i];
	for (size_t i = 0; i < old.count && i < MAX_IN_FLIGHT; i++)
		table_merge(in_flight, old.items[i]->row, ACROSS_TIME);
	in_flight->omitted = old.count - in_flight->rows.count;
	free(old.items);
}

void hangs_free(struct hangs *hangs)
{
	index_free(&hangs->latest, free_hang);
	index_free(&hangs->earlier, free_hang);
}
