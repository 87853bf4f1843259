#include "cmd/waits/tracker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "bpf/abi/grid.h"
#include "cmd/waits/explain.h"

/* A thread that used more CPU time than this after a timeout did some work, and did not resume. */
#define MOST_RESUMING_CPU_NS NS_PER_MS
/* A client that sent this shortly before it went to sleep is waiting for the reply. */
#define REQUEST_TO_SLEEP_NS (50 * NS_PER_MS)
#define MOST_EVENTS 200000
#define MOST_EARLY_WAITS 10000

struct thread *tracker_next_thread(const struct tracker *tracker, size_t *position)
{
	while (*position < tracker->threads.size)
		if (tracker->threads.slots[(*position)++].value)
			return tracker->threads.slots[*position - 1].value;
	return NULL;
}

static struct thread *thread_of(struct tracker *tracker, const struct thread_facts *facts)
{
	struct thread *thread = index_get(&tracker->threads, facts->who.task.id);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		index_put(&tracker->threads, facts->who.task.id, thread);
	}

	struct thread_facts before = thread->facts;

	thread->facts = *facts;
	thread->facts.who.task.comm[COMM_SIZE - 1] = '\0';
	/* A record can be older than the scan that was taken before it. */
	thread->facts.cpu_ns = MAX(facts->cpu_ns, before.cpu_ns);
	thread->facts.runq_ns = MAX(facts->runq_ns, before.runq_ns);
	if (!facts->inner_tid) {
		thread->facts.inner_tid = before.inner_tid;
		thread->facts.global_parent = before.global_parent;
		thread->facts.throttled_ns = before.throttled_ns;
	}
	thread->is_alive = true;
	return thread;
}

static void thread_free(void *value)
{
	struct thread *thread = value;

	free(thread->history);
	free(thread->holders.items);
	free(thread);
}

static uint64_t within_window(const struct tracker *tracker, uint64_t time)
{
	return time > tracker->start ? time : tracker->start;
}

static bool has_peer(const struct span *span)
{
	return span->peer_keys[0] && wait_leads_on(span->wait);
}

void tracker_tally(struct tracker *tracker, const struct thread *thread, const struct span *span,
		   struct node *node, const struct task_info *waker)
{
	struct tally like = {
		.who = thread->facts.who, .wait = span->wait, .node = node, .stack = span->stack
	};

	if (!thread->is_wanted)
		return;
	if (!(tracker->by & BY_THREAD)) {
		like.who.task = process_of(&thread->facts);
		like.who.task.tid = 0;
	}
	if (tracker->by & BY_COMM)
		memcpy(like.who.task.comm, thread->facts.who.task.comm, COMM_SIZE);
	if (waker)
		like.waker = *waker;
	like.is_unowned = !waker && span->count && has_peer(span);

	struct tally *tally = graph_tally(&tracker->graph, tracker->by, &like);
	uint64_t pieces = span->count ? span->count : 1, mean = span->ns / pieces;

	tally->count += span->count;
	hist_add_bucket(&tally->blocked, grid_index(mean), pieces);
	tally->blocked.sum += span->ns;
	if (mean > tally->blocked.max)
		tally->blocked.max = mean;
}

static struct node *add_to_node(struct tracker *tracker, struct thread *thread,
				const struct span *span, const struct thread *waker)
{
	struct node *node = graph_add_wait(&tracker->graph, &thread->facts, span->wait, span->ns);

	if (span->wait->need == NEED_BLOCKED)
		thread->blocked_ns += span->ns;
	if (!node)
		return NULL;
	node->is_wanted |= thread->is_wanted;
	node->count += span->count;
	if (span->flags & WAIT_SERVING)
		node->serving_ns += span->ns;
	if (span->count && !(span->flags & WAIT_UNANSWERED))
		node->answered_ns += span->ns;
	remember_wait(thread, node, span, within_window(tracker, span->since), waker);
	return node;
}

static void list_single(struct tracker *tracker, const struct single_wait *wait,
			const struct wait_record *record)
{
	bool is_event = tracker->lists_events && wait->span.total_ns >= tracker->over_ns;
	bool is_early = wait->span.since < tracker->opened_at;
	struct single_waits *lists[] = { is_event ? &tracker->events : NULL,
					 is_early ? &tracker->early : NULL };

	if (is_event && tracker->events.count >= MOST_EVENTS) {
		lists[0] = NULL;
		tracker->waits_dropped++;
	}
	if (is_early && tracker->early.count >= MOST_EARLY_WAITS) {
		lists[1] = NULL;
		tracker->early_omitted++;
	}
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		struct single_wait copy = *wait;

		if (!lists[i])
			continue;
		copy.object = record ? wait_full_object(wait->span.wait, record) : NULL;
		VECTOR_ADD(*lists[i], copy);
	}
}

/* For a span that has ended. `record` is the one that ended it, or NULL. */
static void finish(struct tracker *tracker, struct thread *thread, const struct span *span,
		   const struct wait_record *record, struct thread *waker)
{
	struct single_wait single = { .who = thread->facts.who, .span = *span };
	struct node *node = single.node = add_to_node(tracker, thread, span, waker);

	if (waker)
		single.waker = process_of(&waker->facts);
	tracker_tally(tracker, thread, span, node, waker ? &single.waker : NULL);
	if (thread->is_wanted && !(span->flags & WAIT_BRIEF))
		list_single(tracker, &single, record);
	if (!node)
		return;
	convoy_follow(node, span, thread, waker);
	if (waker && !waker->facts.is_kernel_thread && wait_leads_on(span->wait)) {
		struct charge charge = { .node = node,
					 .waiter = thread->facts.who.task.id,
					 .since = span->since,
					 .until = span->until,
					 .ns = span->ns,
					 .is_sample = span->flags & WAIT_BRIEF };

		explain(tracker, &charge, waker);
		/* It stands in for the owner of the other end, if that is gone when the window
		 * ends. */
		node->owner = single.waker;
	} else if (!waker && has_peer(span)) {
		node->unowned_ns += span->ns;
		memcpy(node->peer_keys, span->peer_keys, sizeof(node->peer_keys));
	}
}

/* The thread has gone on to something else, so its timeout was the end of that wait. */
static void finish_pending(struct tracker *tracker, struct thread *thread)
{
	struct span span = thread->pending;

	thread->pending.wait = NULL;
	if (!span.wait || span.until < tracker->opened_at)
		return;

	const struct wait *wait = catalog_timed_out(&tracker->catalog, span.wait);

	if (wait != span.wait)
		memset(span.peer_keys, 0, sizeof(span.peer_keys));
	span.wait = wait;
	span.count = 1;
	finish(tracker, thread, &span, NULL, NULL);
}

static bool is_outstanding(const struct span *span)
{
	return span->wait->need == NEED_BLOCKED || span->wait->need == NEED_REPLY;
}

static bool resumes(const struct span *pending, const struct span *next)
{
	if (!pending->wait || pending->wait->call.number != next->wait->call.number)
		return false;
	/* The reply came while the thread was awake, and it has asked again. */
	if (pending->peer_keys[0] == next->peer_keys[0] && pending->wait->need == NEED_REPLY &&
	    pending->asked_at != next->asked_at)
		return false;
	if (!next->wait->is_loop)
		return pending->wait == next->wait && pending->peer_keys[0] == next->peer_keys[0] &&
		       (is_outstanding(pending) ||
			next->cpu_ns - pending->cpu_ns < MOST_RESUMING_CPU_NS);
	/* A loop may have many requests outstanding, but each query has a socket of its own. */
	if (is_outstanding(pending) || is_outstanding(next))
		return pending->wait->group == next->wait->group &&
		       (!next->wait->is_dns || pending->peer_keys[0] == next->peer_keys[0]);
	return pending->site == next->site && next->cpu_ns - pending->cpu_ns < MOST_RESUMING_CPU_NS;
}

/* Joins the span with the wait that it resumes, or else finishes that one. */
static void join_pending(struct tracker *tracker, struct thread *thread, struct span *span)
{
	if (!resumes(&thread->pending, span)) {
		finish_pending(tracker, thread);
		return;
	}
	span->since = thread->pending.since;
	span->ns += thread->pending.ns;
	span->total_ns += thread->pending.total_ns;
	thread->pending.wait = NULL;
}

/* The hooks see a request only if no other wait came after it. The start of an early wait is vague.
 */
static bool follows_request(const struct thread *thread, const struct wait_record *record,
			    uint64_t since)
{
	uint64_t slack = REQUEST_TO_SLEEP_NS +
			 (record->flags & WAIT_EARLY ? (record->until - since) / 4 : 0);
	const struct span *pending = &thread->pending;

	if (!(record->flags & WAIT_READY) || record->side != SIDE_CLIENT)
		return false;
	if (pending->wait && pending->wait->need == NEED_REPLY &&
	    pending->peer_keys[0] == record->peer_keys[0])
		return true;
	return record->asked_at && record->asked_at != thread->answered_request &&
	       record->asked_at + slack > since;
}

static struct span span_of(struct tracker *tracker, const struct thread *thread,
			   const struct wait_record *record, uint64_t until)
{
	bool began_earlier = record->flags & WAIT_EARLY && thread->asleep_since &&
			     thread->asleep_since < record->since;
	uint64_t since = began_earlier ? thread->asleep_since : record->since;
	struct span span = {
		.wait = catalog_describe(&tracker->catalog, record,
					 follows_request(thread, record, since)),
		.since = MIN(since, until),
		.until = until,
		.flags = record->flags,
		.site = record->site,
		.stack = record->stack,
		.asked_at = record->asked_at,
		.cpu_ns = record->waiter.cpu_ns,
	};

	/* Any thread of a runtime such as Go's may poll, and another then takes the request. */
	if (span.flags & WAIT_SERVES_LOOP && span.wait->need == NEED_INPUT &&
	    record->waiter.process_threads > 1)
		span.flags &= ~(uint32_t)WAIT_SERVING;
	span.total_ns = until - span.since;
	if (tracker->start && until > tracker->start)
		span.ns = until - within_window(tracker, span.since);
	memcpy(span.peer_keys, record->peer_keys, sizeof(span.peer_keys));
	return span;
}

/* Takes the brief waits that have not been counted, in place of the span's own time. */
static void take_brief_waits(struct thread *thread, const struct wait_record *record,
			     struct span *span)
{
	span->ns = span->total_ns = span->count = 0;
	if (record->brief_count > thread->brief_count) {
		span->ns = span->total_ns = record->brief_ns - thread->brief_ns;
		span->count = record->brief_count - thread->brief_count;
		thread->brief_ns = record->brief_ns;
		thread->brief_count = record->brief_count;
	}
	span->since = thread->brief_until && thread->brief_until + span->ns < span->until
			      ? thread->brief_until
			      : span->until - span->ns;
	thread->brief_until = span->until;
}

/* Those since the last sample are taken to be like it. */
static void count_last_brief_waits(struct tracker *tracker, struct thread *thread,
				   const struct wait_record *record)
{
	struct span span = { .wait = thread->brief_wait,
			     .stack = thread->brief_stack,
			     .until = record->until };

	take_brief_waits(thread, record, &span);
	if (!span.count || !tracker->start || record->until < tracker->start)
		return;
	if (!span.wait)
		span.wait = catalog_unknown(&tracker->catalog);

	struct node *node = graph_add_wait(&tracker->graph, &thread->facts, span.wait, span.ns);

	if (node) {
		node->count += span.count;
		node->is_wanted |= thread->is_wanted;
	}
	tracker_tally(tracker, thread, &span, node,
		      thread->brief_waker.id ? &thread->brief_waker : NULL);
}

static bool has_timed_out(const struct wait_record *record, const struct wait *wait)
{
	if (wait->is_loop)
		return record->flags & WAIT_UNANSWERED && wait->kind != KIND_TIMER;
	if (record->waker.who.known || !(record->flags & WAIT_BY_INTERRUPT))
		return false;
	return wait->kind == KIND_FUTEX ||
	       (record->flags & WAIT_SOCKET_TIMEOUT && !(record->flags & WAIT_READY) &&
		wait->need != NEED_BLOCKED);
}

/* NULL if no task was the cause. */
static struct thread *waker_of(struct tracker *tracker, const struct wait_record *record,
			       const struct wait *wait)
{
	if (!record->waker.who.known)
		return NULL;

	struct thread *waker = thread_of(tracker, &record->waker);

	/* Waking somebody is work. A loop that does it may still have a request outstanding. */
	if (waker->pending.wait && !is_outstanding(&waker->pending))
		finish_pending(tracker, waker);
	if (!wait_has_waker(wait) || record->flags & WAIT_UNANSWERED ||
	    (record->waker.is_kernel_thread && wait->kind == KIND_SOCKET))
		return NULL;
	return waker;
}

/* Any other brief wait leaves the one that timed out to be resumed. */
static bool is_part_of_longer_wait(const struct thread *thread, const struct span *brief)
{
	return thread->pending.wait ? resumes(&thread->pending, brief)
				    : brief->flags & WAIT_UNANSWERED;
}

static void take_ended(struct tracker *tracker, struct thread *thread,
		       const struct wait_record *record)
{
	struct span span = span_of(tracker, thread, record, record->until);
	struct thread *waker = waker_of(tracker, record, span.wait);
	bool is_in_window = tracker->start && record->until >= tracker->start;
	bool is_sample = (record->flags & (WAIT_BRIEF | WAIT_ALONE)) == WAIT_BRIEF;

	thread->asleep_since = 0;
	if (record->flags & WAIT_READY && record->asked_at)
		thread->answered_request = record->asked_at;
	if (has_timed_out(record, span.wait))
		span.flags |= WAIT_UNANSWERED;
	else
		span.flags &= ~(uint32_t)WAIT_UNANSWERED;
	/* A full ring can keep the first sample back, and the latest wait then stands in for it. */
	if (is_sample || !thread->has_sample) {
		thread->brief_wait = span.wait;
		thread->brief_stack = span.stack;
		thread->brief_waker = waker ? process_of(&waker->facts) : (struct task_info){ 0 };
	}
	if (record->flags & WAIT_BRIEF) {
		struct span all = span;

		all.count = 1;
		if (is_sample)
			take_brief_waits(thread, record, &all);
		thread->has_sample |= is_sample;
		if (all.count != 1 || !is_part_of_longer_wait(thread, &span)) {
			if (is_in_window && all.count)
				finish(tracker, thread, &all, record, waker);
			return;
		}
		span.flags &= ~(uint32_t)WAIT_BRIEF;
	}
	join_pending(tracker, thread, &span);
	span.count = 1;
	if (span.flags & WAIT_UNANSWERED)
		thread->pending = span;
	else if (is_in_window)
		finish(tracker, thread, &span, record, waker);
}

static void start_counters(struct thread *thread)
{
	thread->first_cpu_ns = thread->facts.cpu_ns;
	thread->first_runq_ns = thread->facts.runq_ns;
	thread->first_throttled_ns = thread->facts.throttled_ns;
	thread->blocked_ns = 0;
}

/* NULL if its exit is the first that was heard of it, so that its waits have no owner. */
static struct thread *exited_thread(const struct tracker *tracker, const struct wait_record *record)
{
	return index_get(&tracker->threads, record->waiter.who.task.id);
}

static void take_exit(struct tracker *tracker, const struct wait_record *record)
{
	struct thread *thread = exited_thread(tracker, record);

	if (!thread) {
		tracker->waits_dropped += tracker->start ? record->brief_count : 0;
		return;
	}
	if (tracker->start)
		finish_pending(tracker, thread);
	count_last_brief_waits(tracker, thread, record);
	index_remove(&tracker->threads, record->waiter.who.task.id);
	thread_free(thread);
}

void tracker_take(struct tracker *tracker, const struct wait_record *record)
{
	if (record->type == RECORD_EXITED) {
		take_exit(tracker, record);
		return;
	}

	struct thread *thread = thread_of(tracker, &record->waiter);

	thread->is_wanted = record->flags & WAIT_WANTED;
	if (record->type == RECORD_ENDED) {
		take_ended(tracker, thread, record);
		return;
	}
	start_counters(thread);
	thread->asleep_since = record->since;
	thread->brief_ns = record->brief_ns;
	thread->brief_count = record->brief_count;
}

void tracker_take_closing(struct tracker *tracker, const struct wait_record *record, uint64_t end)
{
	struct thread *thread = record->type == RECORD_EXITED ? exited_thread(tracker, record)
							      : thread_of(tracker, &record->waiter);

	if (!thread)
		return;
	thread->is_alive = true;
	if (record->type != RECORD_EXITED)
		thread->is_wanted = record->flags & WAIT_WANTED;
	if (record->type == RECORD_ENDED && !thread->brief_wait)
		thread->brief_wait = span_of(tracker, thread, record, end).wait;
	/* The scan may come late, so the first record after the end has the truest sums. */
	if (!thread->is_summed)
		count_last_brief_waits(tracker, thread, record);
	thread->is_summed = true;
	if (!thread->open_record && !(record->flags & WAIT_BRIEF) &&
	    (record->type == RECORD_ASLEEP || record->type == RECORD_ENDED) &&
	    (record->since < end || (record->flags & WAIT_EARLY && thread->asleep_since)))
		thread->open_record = record;
}

/* The part so far is counted now. If the wait had timed out before, it stays pending. */
static void close_thread(struct tracker *tracker, struct thread *thread, uint64_t end)
{
	/* A thread that is awake after its timeout waits no more, unless an answer is outstanding.
	 */
	if (!thread->open_record && thread->pending.wait && !is_outstanding(&thread->pending))
		finish_pending(tracker, thread);

	struct span *open = &thread->open, pending = thread->pending;

	if (thread->open_record) {
		*open = span_of(tracker, thread, thread->open_record, end);
		if (!resumes(&pending, open))
			pending.wait = NULL;
		join_pending(tracker, thread, open);
	} else {
		*open = pending;
		open->count = 0;
	}
	thread->pending = pending;
	thread->pending.ns = 0;
	if (open->wait && open->ns)
		thread->open_node = add_to_node(tracker, thread, open, NULL);
	else
		open->wait = NULL;
}

void tracker_close(struct tracker *tracker, uint64_t end)
{
	struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));)
		close_thread(tracker, thread, end);
}

static void singles_clear(struct single_waits *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].object);
	free(list->items);
	*list = (struct single_waits){ 0 };
}

static void keep_wait(struct tracker *tracker, const struct wait *wait)
{
	if (wait)
		((struct wait *)index_get(&tracker->catalog.waits, wait->id))->is_kept = true;
}

void tracker_restart(struct tracker *tracker, uint64_t start)
{
	struct index all = tracker->threads;

	tracker->threads = (struct index){ 0 };
	for (size_t i = 0; i < all.size; i++) {
		struct thread *thread = all.slots[i].value;

		/* A thread that no scan sees must keep the part of its sums that has been counted.
		 */
		if (thread && !thread->is_alive &&
		    !(tracker->scan_is_partial && thread->brief_count)) {
			thread_free(thread);
		} else if (thread) {
			start_counters(thread);
			keep_wait(tracker, thread->pending.wait);
			keep_wait(tracker, thread->brief_wait);
			thread->history_count = thread->holders.count = 0;
			thread->open_record = NULL;
			thread->open.wait = NULL;
			thread->open_node = NULL;
			thread->holder = NULL;
			thread->is_alive = thread->is_resolved = thread->holder_is_exact = false;
			thread->is_stuck = thread->is_in_cycle = thread->is_summed = false;
			index_put(&tracker->threads, all.slots[i].key, thread);
		}
	}
	index_free(&all, NULL);
	graph_clear(&tracker->graph);
	singles_clear(&tracker->events);
	singles_clear(&tracker->early);
	catalog_prune(&tracker->catalog);
	tracker->waits_dropped = tracker->early_omitted = 0;
	tracker->start = start;
}

void tracker_free(struct tracker *tracker)
{
	index_free(&tracker->threads, thread_free);
	graph_clear(&tracker->graph);
	singles_clear(&tracker->events);
	singles_clear(&tracker->early);
	catalog_free(&tracker->catalog);
}
