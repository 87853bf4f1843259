#include "cmd/waits/explain.h"

#include <stdlib.h>

/* A server that slept in its loop for this share of a wait had nothing to do for the waiter. */
#define LEAST_IDLE_SHARE 0.05

/* How the cause spent the time of one wait. */
struct overlap {
	struct {
		struct node *node;
		double ns;
	} waits[HISTORY_LENGTH + 1];
	size_t count;
	double blocked_ns;
	double mutual_ns; /* in which it was waiting for the waiter in turn */
	double idle_ns;   /* in which it was waiting for requests */
	struct node *idle_node;
	uint64_t since;
};

static uint64_t later(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static struct past_wait *past_wait(const struct thread *thread, size_t age)
{
	return &thread->history[(thread->history_count - 1 - age) % HISTORY_LENGTH];
}

void remember_wait(struct thread *thread, struct node *node, const struct span *span,
		   uint64_t since, const struct thread *waker)
{
	struct past_wait wait = { node, since, span->until, span->ns, 0, 0 };

	if (waker) {
		wait.waker_thread = waker->facts.who.task.id;
		wait.waker_process = process_of(&waker->facts).id;
	}
	if (!thread->history)
		thread->history = xcalloc(HISTORY_LENGTH, sizeof(*thread->history));

	struct past_wait *last = thread->history_count ? past_wait(thread, 0) : NULL;

	/* Equal waits in close succession count as one, so that the history reaches further back.
	 */
	if (last && last->node == node && last->waker_thread == wait.waker_thread &&
	    since <= last->until + span->ns / 8) {
		last->until = wait.until;
		last->ns += wait.ns;
		return;
	}
	thread->history_count++;
	*past_wait(thread, 0) = wait;
}

static void overlap_add(struct overlap *overlap, const struct charge *charge,
			const struct past_wait *wait, bool is_mutual)
{
	uint64_t since = later(wait->since, overlap->since);
	uint64_t until = wait->until < charge->until ? wait->until : charge->until;

	if (since >= until)
		return;

	double ns =
		(double)wait->ns * (double)(until - since) / (double)(wait->until - wait->since);

	if (wait->node->wait->need == NEED_REQUEST &&
	    (!is_mutual || (wait->node->wait->is_loop && !charge->is_sample))) {
		overlap->idle_ns += ns;
		if (!overlap->idle_node)
			overlap->idle_node = wait->node;
	} else if (is_mutual) {
		overlap->mutual_ns += ns;
	} else {
		overlap->waits[overlap->count].node = wait->node;
		overlap->waits[overlap->count++].ns = ns;
		overlap->blocked_ns += ns;
	}
}

/* Goes back in time, until the cause was itself waiting for the same lock. */
static void overlap_find(struct overlap *overlap, struct tracker *tracker,
			 const struct charge *charge, const struct thread *cause)
{
	const struct node *own = charge->node;
	size_t known =
		cause->history_count < HISTORY_LENGTH ? cause->history_count : HISTORY_LENGTH;
	bool is_lock = own->wait->kind == KIND_FUTEX || own->wait->kind == KIND_FILE_LOCK ||
		       own->wait->kind == KIND_KERNEL_LOCK;

	overlap->since = later(charge->since, tracker->start);
	if (cause->history_count > HISTORY_LENGTH)
		overlap->since = later(overlap->since, past_wait(cause, known - 1)->since);
	if (cause->pending.wait && cause->pending.ns) {
		const struct span *span = &cause->pending;
		struct past_wait wait = { graph_add_wait(&tracker->graph, &cause->facts, span->wait,
							 0),
					  later(span->since, tracker->start),
					  span->until,
					  span->ns,
					  0,
					  0 };

		if (wait.node)
			overlap_add(overlap, charge, &wait, false);
	}
	for (size_t age = 0; age < known; age++) {
		const struct past_wait *wait = past_wait(cause, age);

		if (is_lock && wait->node->wait->group == own->wait->group && wait->waker_thread) {
			overlap->since = later(overlap->since, wait->until);
			break;
		}
		overlap_add(overlap, charge, wait,
			    (charge->waiter && wait->waker_thread == charge->waiter) ||
				    (wait->waker_process == own->process.id &&
				     cause->facts.global_pid != own->global_pid));
	}
}

static void add_cause(struct tracker *tracker, const struct charge *charge,
		      const struct thread *cause, enum activity activity, struct node *node,
		      double share)
{
	struct edge edge = {
		.activity = activity,
		.node = node,
		.process = process_of(&cause->facts),
		.global_pid = cause->facts.global_pid,
		.ns = (uint64_t)((double)charge->ns * share),
	};

	edge.guessed_ns = charge->is_guess ? edge.ns : 0;
	graph_add_edge(&tracker->graph, charge->node, &edge);
}

/* The time in which the cause did not sleep is split as its counters are for the whole window. */
static void add_running(struct tracker *tracker, const struct charge *charge,
			const struct thread *cause, double share)
{
	double cpu = (double)(cause->facts.cpu_ns - cause->first_cpu_ns);
	double runq = (double)(cause->facts.runq_ns - cause->first_runq_ns);
	double on_cpu = cpu + runq > 0 ? cpu / (cpu + runq) : 0;

	add_cause(tracker, charge, cause, ACTIVITY_CPU, NULL, share * on_cpu);
	add_cause(tracker, charge, cause, ACTIVITY_RUNQ, NULL, share * (1 - on_cpu));
}

/* An event loop that answers from a timer slept for that timer, whatever woke it in between. */
static struct node *timer_behind_answer(const struct thread *cause)
{
	struct node *last = cause->history_count ? past_wait(cause, 0)->node : NULL;

	return last && last->wait->kind == KIND_TIMER && last->wait->is_loop ? last : NULL;
}

void explain(struct tracker *tracker, const struct charge *charge, const struct thread *cause)
{
	struct overlap overlap = { 0 };

	overlap_find(&overlap, tracker, charge, cause);
	if (overlap.since >= charge->until)
		return;

	double length = (double)(charge->until - overlap.since) - overlap.mutual_ns;
	double running = length - overlap.blocked_ns - overlap.idle_ns;
	double whole = overlap.blocked_ns + overlap.idle_ns + (running > 0 ? running : 0);

	if (whole <= 0)
		return;
	if (charge->is_open && overlap.idle_ns >= whole * LEAST_IDLE_SHARE && overlap.idle_node) {
		add_cause(tracker, charge, cause, ACTIVITY_WAIT, overlap.idle_node, 1);
		return;
	}
	if (overlap.idle_node)
		add_cause(tracker, charge, cause, ACTIVITY_WAIT,
			  timer_behind_answer(cause) ? timer_behind_answer(cause)
						     : overlap.idle_node,
			  overlap.idle_ns / whole);
	for (size_t i = 0; i < overlap.count; i++)
		add_cause(tracker, charge, cause, ACTIVITY_WAIT, overlap.waits[i].node,
			  overlap.waits[i].ns / whole);
	if (running > 0)
		add_running(tracker, charge, cause, running / whole);
}
