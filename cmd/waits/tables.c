#include "cmd/waits/tables.h"

#include <stdlib.h>

#include "loader/loader.h"
#include "cmd/waits/columns.h"

struct in_flight {
	const struct thread *thread;     /* for a wait that goes on */
	const struct single_wait *ended; /* for one that began before the window and has ended */
	uint64_t age_ns;
	int urgency;
};

static void fill_wait(struct row *row, const struct node *node, const struct wait *wait,
		      const struct task_info *waker)
{
	row_set_text(row, COL_WAIT, kind_names[wait->kind]);
	node_fill(node, wait, row, COL_WHAT);
	row_set(row, COL_IS_IDLE, is_idle(node, wait));
	row_set(row, COL_IDLE, is_idle(node, wait));
	if (waker->id)
		row_set_text(row, COL_WAKER_COMM, waker->comm);
	if (waker->pid)
		row_set(row, COL_WAKER_PID, waker->pid);
	if (waker->tid)
		row_set(row, COL_WAKER_TID, waker->tid);
}

static void add_row(struct probe *probe, struct report *report, const struct tally *tally,
		    struct waiter_stacks *stacks)
{
	struct row *row = probe_new_row(probe);

	row_set(row, COL_COUNT, tally->count);
	row_set_hist(row, COL_BLOCKED, &tally->blocked);
	if (!tally->wait) {
		row_set(row, COL_OTHER, true);
		report_note(report, TABLE_WAS_FULL);
		report_add_row(report, row, false);
		return;
	}
	row_set_who(probe->loader, row, &tally->who, false);
	fill_wait(row, tally->node, tally->wait,
		  tally->is_unowned && tally->node ? &tally->node->owner : &tally->waker);
	if (probe->by & BY_CHAIN) {
		char *frames = chain_frames(tally->node, tally->wait);
		char *stack = waiter_stacks_name(stacks, tally->stack, tally->blocked.sum);

		row_take_text(row, COL_CHAIN,
			      xasprintf("%s%s%s", stack ? stack : "", stack ? ";" : "", frames));
		free(stack);
		free(frames);
	}
	report_add_row(report, row, is_idle(tally->node, tally->wait));
}

/* A table that is full keeps the rows that came first, so those that matter most go first. */
static int busiest_first(const void *left, const void *right)
{
	const struct tally *a = *(const struct tally *const *)left,
			   *b = *(const struct tally *const *)right;
	int order = COMPARE(is_idle(a->node, a->wait), is_idle(b->node, b->wait));

	return order ? order : COMPARE(b->blocked.sum, a->blocked.sum);
}

static void fill_rows(struct probe *probe, struct report *report, const struct graph *graph,
		      struct waiter_stacks *stacks)
{
	VECTOR(const struct tally *) tallies = { 0 };

	for (size_t i = 0; i < graph->tallies.size; i++)
		if (graph->tallies.slots[i].value)
			VECTOR_ADD(tallies, graph->tallies.slots[i].value);
	sort_items(tallies.items, tallies.count, sizeof(const struct tally *), busiest_first);
	for (size_t i = 0; i < tallies.count; i++)
		add_row(probe, report, tallies.items[i], stacks);
	if (graph->other.blocked.count)
		add_row(probe, report, &graph->other, stacks);
	if (report->rows->rows.count > report->rows->max_rows)
		report_note(report, TABLE_WAS_FULL);
	free(tallies.items);
}

static struct row *single_row(struct probe *probe, const struct table *table,
			      const struct single_wait *wait)
{
	struct row *row = row_new(table->layout);
	bool is_unowned = !wait->waker.id && wait->node && wait->span.peer_keys[0];

	row_set_who(probe->loader, row, &wait->who, false);
	fill_wait(row, wait->node, wait->span.wait, is_unowned ? &wait->node->owner : &wait->waker);
	if (wait->object)
		row_set_text(row, COL_WHAT + WHAT_OBJECT, wait->object);
	return row;
}

static void fill_events(struct probe *probe, struct report *report, const struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->events.count; i++) {
		const struct single_wait *wait = &tracker->events.items[i];

		if (probe->sets_idle_aside && is_idle(wait->node, wait->span.wait))
			continue;

		struct row *row = single_row(probe, report->events, wait);

		row_set(row, COL_TIME, loader_wall_time(probe->loader, wait->span.until));
		row_set(row, COL_BLOCKED, wait->span.total_ns);
		table_append(report->events, row);
	}
}

static struct row *open_row(struct probe *probe, const struct table *table, struct tracker *tracker,
			    const struct thread *thread)
{
	const struct wait_record *record = thread->open_record;
	struct single_wait wait = { .who = thread->facts.who,
				    .span = thread->open,
				    .node = thread->open_node,
				    .object = wait_full_object(thread->open.wait, record) };

	if (thread->holder) {
		wait.waker = process_of(&thread->holder->facts);
		if (!thread->holder_is_exact && thread->holder->facts.process_threads > 1)
			wait.waker.tid = 0;
	}
	wait.span.peer_keys[0] = 0;

	struct row *row = single_row(probe, table, &wait);

	row_set_text(
		row, COL_WCHAN,
		clues_of(&tracker->catalog.clues, record_parts(record).frames, record->frame_count)
			.wchan);
	row_set(row, COL_HAS_TIMEOUT, record_has_timeout(record));
	row_set(row, COL_DEADLOCK, thread->is_in_cycle);
	row_set(row, COL_BLOCKED, thread->open.ns);
	free(wait.object);
	return row;
}

/* Idle sleepers come last however old they are, and those with no known peer last of all. */
static int urgency_of(const struct thread *thread)
{
	const struct wait *wait = thread->open.wait;

	if (!is_idle(thread->open_node, wait))
		return 4 + thread->is_in_cycle;
	return wait->need == NEED_REPLY ? 2 : thread->holder != NULL;
}

static int most_urgent_first(const void *left, const void *right)
{
	const struct in_flight *a = left, *b = right;
	int order = COMPARE(b->urgency, a->urgency);

	return order ? order : COMPARE(b->age_ns, a->age_ns);
}

static void fill_in_flight(struct probe *probe, struct table *table, struct tracker *tracker,
			   uint64_t end)
{
	size_t most = probe->settings->is_part ? SIZE_MAX : MAX_IN_FLIGHT;
	VECTOR(struct in_flight) waits = { 0 };
	const struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));)
		if (thread->is_wanted && thread->open.wait && thread->open_record)
			VECTOR_ADD(waits,
				   (struct in_flight){ thread, NULL, end - thread->open.since,
						       urgency_of(thread) });
	for (size_t i = 0; i < tracker->early.count; i++) {
		const struct single_wait *wait = &tracker->early.items[i];

		if (!is_idle(wait->node, wait->span.wait))
			VECTOR_ADD(waits,
				   (struct in_flight){ NULL, wait,
						       wait->span.until - wait->span.since, 3 });
	}
	sort_items(waits.items, waits.count, sizeof(*waits.items), most_urgent_first);
	for (size_t i = 0; i < waits.count && i < most; i++) {
		const struct in_flight *wait = &waits.items[i];
		struct row *row = wait->thread ? open_row(probe, table, tracker, wait->thread)
					       : single_row(probe, table, wait->ended);

		if (wait->ended)
			row_set(row, COL_BLOCKED, wait->ended->span.ns);
		row_set(row, COL_AGE, wait->age_ns);
		row_set(row, COL_FINISHED, !wait->thread);
		table_append(table, row);
	}
	table->omitted = waits.count - table->rows.count + tracker->early_omitted;
	free(waits.items);
}

void tables_fill(struct probe *probe, struct report *report, struct tracker *tracker,
		 struct waiter_stacks *stacks, uint64_t end)
{
	fill_rows(probe, report, &tracker->graph, stacks);
	report->lost[LOST_EVENTS_DROPPED] += tracker->waits_dropped;
	if (report->events)
		fill_events(probe, report, tracker);
	fill_in_flight(probe, report->in_flight, tracker, end);
}
