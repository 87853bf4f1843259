/*
 * A wait for a disk, a lock or room in a buffer holds up work. A wait for a reply does too, unless
 * the server is asleep with nothing to do, as in a long poll. Any other wait looks just like
 * idleness, and counts only if the thread owes a client a reply, if it is fed by a process that is
 * busy or blocked, or if a wait that counts leads to it.
 */
#include "cmd/waits/judge.h"

#include <stdlib.h>

#include "base/clock.h"

/* With less of a node's time explained than this, the node is its own root. */
#define LEAST_EXPLAINED_SHARE 0.25
/* A node counts for another's sake only if that one waited for this much of its time. */
#define LEAST_NEEDED_SHARE 0.25
#define LEAST_ACTIVE_SHARE 0.33
#define TIMER_WEIGHT 8
#define SLOW_ANSWER_NS (500 * NS_PER_MS)

struct cause {
	const struct edge *heaviest;
	uint64_t ns;
};

/*
 * The workers of one server make one cause. So do its waits for timers and for requests, and
 * the places from which a convoy's threads queue, which differ as a runtime compiles them.
 */
static uint64_t cause_id(const struct edge *edge)
{
	const struct node *node = edge->node;
	uint64_t what = !node             ? 0
			: node->is_convoy ? 1
			: wait_is_in_own_loop(node->wait) || wait_is_for_time(node->wait)
				? 2
				: node->wait->group;

	return hash_text(hash_word(edge->activity, what), edge->process.comm);
}

/* A timer says more of a sleeping loop than that it would take another request. */
static uint64_t weight_of(const struct edge *edge)
{
	return edge->node && edge->node->wait->is_loop && wait_is_for_time(edge->node->wait)
		       ? edge->ns * TIMER_WEIGHT
		       : edge->ns;
}

static void choose_next(struct node *node)
{
	struct index causes = { 0 };
	struct cause best = { 0 };
	uint64_t explained = 0;

	for (size_t i = 0; i < node->edges.count; i++) {
		const struct edge *edge = node->edges.items[i];
		struct cause *cause = index_get(&causes, cause_id(edge));

		if (edge->node == node)
			continue;
		if (!cause) {
			cause = xcalloc(1, sizeof(*cause));
			index_put(&causes, cause_id(edge), cause);
		}
		if (!cause->heaviest || weight_of(edge) > weight_of(cause->heaviest))
			cause->heaviest = edge;
		cause->ns += edge->ns;
		explained += edge->ns;
		if (cause->ns > best.ns)
			best = *cause;
	}
	index_free(&causes, free);
	/* Those of a convoy who never got their turn waited for the same holders. */
	if (explained &&
	    (node->is_convoy || (double)explained >= (double)node->ns * LEAST_EXPLAINED_SHARE)) {
		node->next = best.heaviest;
		node->next_share = (double)best.ns / (double)explained;
	}
}

static bool is_on_path(const struct path *path, const struct node *node)
{
	for (size_t i = 0; i < path->count; i++)
		if (path->hops[i] == node)
			return true;
	return false;
}

struct path path_from(const struct node *node)
{
	struct path path = { .root_share = 1 };

	for (;;) {
		const struct edge *next = node->next;

		path.hops[path.count] = node;
		path.shares[path.count++] = path.root_share;
		if (!next ||
		    (next->node && (path.count == MOST_HOPS || is_on_path(&path, next->node))))
			return path;
		path.root_share *= node->next_share;
		if (!next->node) {
			path.root = next;
			return path;
		}
		node = next->node;
	}
}

static bool is_guess(const struct edge *edge)
{
	return edge->guessed_ns > edge->ns / 2;
}

static bool is_blocked(const struct node *node)
{
	return node->wait->need == NEED_BLOCKED || node->is_convoy;
}

/* Whether the time goes to a thread that runs, wants to run or is blocked. */
static bool has_active_root(const struct path *path)
{
	if (path->root_share < LEAST_ACTIVE_SHARE)
		return false;
	return path->root ? path->root->activity != ACTIVITY_REMOTE
			  : path->count > 1 && is_blocked(path->hops[path->count - 1]);
}

static void judge_blocked(struct node *node, const struct path *path)
{
	const struct node *next = path->count > 1 ? path->hops[1] : NULL;

	/* Some pools take turns at accept or epoll, and the others queue for that turn. */
	if (node->wait->kind == KIND_FUTEX && next && next->wait->need == NEED_REQUEST)
		return;
	node->is_busy = true;
	/* Each connect waits for a moment, and a producer that outruns its consumer is a pipeline.
	 */
	if (node->wait->direction == DIRECTION_CONNECTING)
		node->is_certain = node->longest_ns >= SLOW_ANSWER_NS;
	else if (node->wait->state < SLEEP_STOPPED)
		node->is_certain = node->wait->kind != KIND_PIPE || !path->root ||
				   path->root->activity == ACTIVITY_THROTTLED;
}

static void judge_client(struct node *node, const struct path *path)
{
	const struct edge *next = node->next;

	if (node->wait->is_dns) {
		node->is_busy = true;
		node->is_certain = node->longest_ns >= SLOW_ANSWER_NS;
	} else if (next && next->node) {
		node->is_busy = !wait_is_in_own_loop(next->node->wait) &&
				(node->answered_ns || !is_guess(next) || has_active_root(path));
	} else {
		node->is_busy = node->answered_ns || (next && next->activity != ACTIVITY_REMOTE);
	}
}

/*
 * Every shell, supervisor and log reader waits for a process that may be busy. So unless the user
 * asked about it, such a wait counts only if it ended, and its feeder was blocked or is a server.
 */
static void judge_consumer(struct node *node, const struct path *path, bool is_asked_about)
{
	const struct wait *wait = node->wait;
	bool feeds_itself = node->next && node->next->global_pid == node->global_pid;

	if (!has_active_root(path) || (wait->is_loop && feeds_itself) ||
	    (wait->kind != KIND_PIPE && wait->kind != KIND_SOCKET && wait->kind != KIND_CHILD))
		return;
	node->is_busy = is_asked_about ||
			(node->answered_ns > node->ns / 2 && (wait->is_client || !path->root));
}

static void judge_alone(struct node *node, bool has_target)
{
	struct path path = path_from(node);

	if (is_blocked(node))
		judge_blocked(node, &path);
	else if (node->wait->need == NEED_REPLY)
		judge_client(node, &path);
	else if (node->wait->need == NEED_INPUT)
		judge_consumer(node, &path, has_target && node->is_wanted);
	if (node->is_deadlocked ||
	    (node->serving_ns > node->ns / 2 && node->wait->need != NEED_REQUEST))
		node->is_busy = node->is_certain = true;
}

/* A chain may pass through a worker that waited for its task, which was still idle meanwhile. */
static bool is_worker_on_call(const struct node *node)
{
	return node->wait->kind == KIND_FUTEX && !is_blocked(node) && !node->is_busy &&
	       (node->next || node->wait->is_parked);
}

/* Returns whether anything changed. */
static bool pass_on(const struct node *node)
{
	bool has_changed = false;

	for (size_t i = 0; node->is_busy && i < node->edges.count; i++) {
		const struct edge *edge = node->edges.items[i];
		struct node *cause = edge->node;

		if (!cause || is_worker_on_call(cause) ||
		    (double)edge->ns < (double)cause->ns * LEAST_NEEDED_SHARE ||
		    (cause->wait->need == NEED_REQUEST && !node->is_certain))
			continue;

		bool is_certain = node->wait->need == NEED_REPLY && !is_guess(edge) &&
				  !wait_is_in_own_loop(cause->wait);

		has_changed |= !cause->is_busy || (is_certain && !cause->is_certain);
		cause->is_busy = true;
		cause->is_certain |= is_certain;
	}
	return has_changed;
}

/* A quota shows as waiting for a CPU, and its cgroup's counter tells the two apart. */
static void find_throttling(struct tracker *tracker)
{
	struct index throttled = { 0 };
	struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(tracker, &at));) {
		uint64_t ns = thread->facts.throttled_ns - thread->first_throttled_ns;

		if (thread->facts.throttled_ns > thread->first_throttled_ns &&
		    ns >= (thread->facts.runq_ns - thread->first_runq_ns) / 2)
			index_put(&throttled, thread->facts.global_pid, thread);
	}
	for (size_t i = 0; throttled.count && i < tracker->graph.edges.size; i++) {
		struct edge *edge = tracker->graph.edges.slots[i].value;

		if (edge && edge->activity == ACTIVITY_RUNQ &&
		    index_get(&throttled, edge->global_pid))
			edge->activity = ACTIVITY_THROTTLED;
	}
	index_free(&throttled, NULL);
}

void judge(struct tracker *tracker)
{
	struct node **nodes = tracker->graph.nodes.items;
	size_t count = tracker->graph.nodes.count;
	bool has_changed = true;

	find_throttling(tracker);
	for (size_t i = 0; i < count; i++) {
		nodes[i]->is_convoy = convoy_is_shown(tracker, nodes[i]);
		choose_next(nodes[i]);
	}
	for (size_t i = 0; i < count; i++)
		judge_alone(nodes[i], tracker->has_target);
	for (int pass = 0; pass < MOST_HOPS && has_changed; pass++) {
		has_changed = false;
		for (size_t i = 0; i < count; i++)
			has_changed |= pass_on(nodes[i]);
	}
}

bool is_idle(const struct node *node, const struct wait *wait)
{
	return node ? !node->is_busy : wait->need != NEED_BLOCKED && wait->need != NEED_REPLY;
}
