#include "cmd/waits/holders.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "cmd/waits/explain.h"
#include "cmd/waits/futex_owner.h"

#define MOST_HOLDERS 256
#define MOST_PASSES 8
/* A mutex changes hands too fast for its owner to be worth reading after a shorter wait. */
#define YOUNGEST_MUTEX_WAIT_NS (10 * NS_PER_MS)
/* A thread that went to sleep this soon after a request was sent probably took that request. */
#define REQUEST_REACHES_THREAD_NS (50 * NS_PER_MS)

struct process {
	VECTOR(struct thread *) threads;
	VECTOR(struct process *) children;
	struct thread *likeliest; /* see consider_process() */
	bool is_reached;          /* it is a target, or a chain has led to it */
};

struct search {
	struct tracker *tracker;
	const struct owners *owners;
	struct index processes; /* these two by their global numbers */
	struct index threads;
	struct futex_owners futexes;
	uint64_t end;
};

/* How likely a thread is to be the one for which another waits, when only its process is known. */
enum likelihood {
	LIKELY_NOT,
	LIKELY_PARKED,
	LIKELY_SUPERVISOR,
	LIKELY_SLEEPER,
	LIKELY_LOOP,
	LIKELY_RECENT,
	LIKELY_CALLER,
	LIKELY_SERVING, /* from here on, it is more than a guess */
	LIKELY_RUNNING,
	LIKELY_BLOCKED,
};

static struct process *process_numbered(struct search *search, uint32_t global_pid)
{
	struct process *process = index_get(&search->processes, global_pid);

	if (!process) {
		process = xcalloc(1, sizeof(*process));
		index_put(&search->processes, global_pid, process);
	}
	return process;
}

static void process_free(void *value)
{
	struct process *process = value;

	free(process->threads.items);
	free(process->children.items);
	free(process);
}

/* The hooks know that a thread serves a request only if they saw it arrive. */
static void find_earlier_request(const struct search *search, struct thread *thread)
{
	struct span *open = &thread->open;

	if (!thread->open_node || open->flags & WAIT_SERVING || thread->facts.process_threads > 1 ||
	    !open->wait || wait_is_in_own_loop(open->wait) ||
	    !index_get(&search->owners->replying, thread->facts.global_pid))
		return;
	open->flags |= WAIT_SERVING;
	thread->open_node->serving_ns += open->ns;
}

static void index_threads(struct search *search)
{
	struct thread *thread;

	for (size_t at = 0; (thread = tracker_next_thread(search->tracker, &at));) {
		if (!thread->is_alive || !thread->facts.inner_tid)
			continue;

		struct process *process = process_numbered(search, thread->facts.global_pid);

		if (!process->threads.count)
			VECTOR_ADD(process_numbered(search, thread->facts.global_parent)->children,
				   process);
		VECTOR_ADD(process->threads, thread);
		process->is_reached |= thread->is_wanted;
		find_earlier_request(search, thread);
		index_put(&search->threads, thread->facts.global_tid, thread);
	}
}

static enum likelihood likelihood_of(const struct search *search, const struct thread *thread,
				     uint64_t asked_at)
{
	uint64_t quarter = (search->end - search->tracker->start) / 4;
	const struct span *open = &thread->open;

	if (thread->blocked_ns >= quarter)
		return LIKELY_BLOCKED;
	if (thread->facts.cpu_ns - thread->first_cpu_ns + thread->facts.runq_ns -
		    thread->first_runq_ns >=
	    quarter)
		return LIKELY_RUNNING;
	if (!open->wait)
		return LIKELY_SLEEPER;
	if (open->flags & WAIT_SERVING)
		return LIKELY_SERVING;
	if (open->wait->need == NEED_REPLY)
		return LIKELY_CALLER;
	if (open->wait->need == NEED_REQUEST)
		return LIKELY_LOOP;
	if (asked_at && open->since - asked_at < REQUEST_REACHES_THREAD_NS)
		return LIKELY_RECENT;
	if (open->wait->kind == KIND_FUTEX)
		return LIKELY_PARKED;
	return open->wait->kind == KIND_CHILD ||
			       (open->wait->kind == KIND_SIGNAL && !open->wait->is_loop)
		       ? LIKELY_SUPERVISOR
		       : LIKELY_SLEEPER;
}

struct choice {
	struct thread *thread;
	uint64_t rank;
	bool is_guess;
	bool has_unknown; /* somebody who was not found could end the wait too */
};

/* A process often keeps a copy of the end that it gave away, so any other process comes first. */
static void consider_thread(const struct search *search, struct choice *choice,
			    struct thread *thread, uint32_t waiter_pid, uint64_t asked_at)
{
	enum likelihood likelihood = likelihood_of(search, thread, asked_at);
	uint64_t rank = (uint64_t)(thread->facts.global_pid != waiter_pid) << 40 |
			(uint64_t)likelihood << 33 |
			(uint64_t)(thread->facts.global_pid == thread->facts.global_tid) << 32 |
			thread->facts.global_tid;

	if (rank > choice->rank) {
		choice->thread = thread;
		choice->rank = rank;
		choice->is_guess = likelihood < LIKELY_SERVING && thread->facts.process_threads > 1;
	}
}

/* A process with very many threads is searched once, and not again for each of its waiters. */
static void consider_process(const struct search *search, struct choice *choice,
			     struct process *process, uint32_t waiter_pid, uint64_t asked_at)
{
	if (process && process->threads.count > MOST_HOLDERS) {
		struct choice own = { .thread = process->likeliest };

		for (size_t i = 0; !process->likeliest && i < process->threads.count; i++)
			consider_thread(search, &own, process->threads.items[i], 0, 0);
		process->likeliest = own.thread;
		if (own.thread)
			consider_thread(search, choice, own.thread, waiter_pid, asked_at);
		return;
	}
	for (size_t i = 0; process && i < process->threads.count; i++)
		consider_thread(search, choice, process->threads.items[i], waiter_pid, asked_at);
}

static void add_holder_process(const struct search *search, struct thread *waiter,
			       struct choice *choice, struct process *process)
{
	choice->has_unknown |= !process || !process->threads.count;
	for (size_t i = 0;
	     process && i < process->threads.count && waiter->holders.count <= MOST_HOLDERS; i++)
		VECTOR_ADD(waiter->holders, process->threads.items[i]);
	consider_process(search, choice, process, waiter->facts.global_pid,
			 waiter->open_record ? waiter->open_record->asked_at : 0);
}

static struct thread *mutex_owner(struct search *search, const struct thread *waiter)
{
	const struct process *own = process_numbered(search, waiter->facts.global_pid);
	uint32_t owner = futex_owner(&search->futexes, waiter->open_record);

	for (size_t i = 0; owner && i < own->threads.count; i++)
		if (own->threads.items[i]->facts.inner_tid == owner)
			return own->threads.items[i];
	/* A shared mutex names a thread of another process, by a number that holds only outside
	 * containers. */
	if (futex_is_private(waiter->open_record) ||
	    waiter->facts.inner_tid != waiter->facts.global_tid)
		return NULL;
	return index_get(&search->threads, owner);
}

/* wait4 names the child in its first argument, and waitid in its second. */
static void add_children(struct search *search, struct thread *waiter, struct choice *choice)
{
	const struct process *own = process_numbered(search, waiter->facts.global_pid);
	const __u64 *arguments = waiter->open_record->arguments;

	for (size_t i = 0; i < own->children.count; i++) {
		struct process *child = own->children.items[i];

		for (size_t t = 0; t < child->threads.count; t++) {
			uint32_t tid = child->threads.items[t]->facts.inner_tid;

			if (tid == (uint32_t)arguments[0] ||
			    (arguments[0] == 1 && tid == arguments[1])) {
				add_holder_process(search, waiter, choice, child);
				return;
			}
		}
	}
	for (size_t i = 0; i < own->children.count; i++)
		add_holder_process(search, waiter, choice, own->children.items[i]);
}

static struct choice find_holder(struct search *search, struct thread *waiter)
{
	const struct wait_record *record = waiter->open_record;
	const struct wait *wait = waiter->open.wait;
	const struct pids *owners = owners_of(search->owners, waiter->open.peer_keys);
	struct process *locker = record && record->holder_pid
					 ? index_get(&search->processes, record->holder_pid)
					 : NULL;
	struct choice choice = { 0 };

	if (record && wait->kind == KIND_FUTEX && wait->need == NEED_BLOCKED &&
	    waiter->open.total_ns >= YOUNGEST_MUTEX_WAIT_NS)
		choice.thread = mutex_owner(search, waiter);
	else if (record && record->holder_tid)
		choice.thread = index_get(&search->threads, record->holder_tid);
	if (choice.thread) {
		waiter->holder_is_exact = true;
		VECTOR_ADD(waiter->holders, choice.thread);
	} else if (locker && locker->threads.count &&
		   (!owners || pids_have(owners, (pid_t)record->holder_pid))) {
		add_holder_process(search, waiter, &choice, locker);
	} else if (record && wait->kind == KIND_CHILD) {
		add_children(search, waiter, &choice);
	} else if (record && wait->kind == KIND_SIGNAL && !wait->is_loop) {
		/* A supervisor such as timeout waits for SIGCHLD, but anybody could signal it. */
		add_children(search, waiter, &choice);
		choice.has_unknown = true;
	} else {
		for (size_t i = 0; owners && i < owners->count && i <= MOST_HOLDERS; i++)
			add_holder_process(
				search, waiter, &choice,
				index_get(&search->processes, (uint64_t)owners->items[i]));
	}
	/* Without a full list no deadlock can be proved. Anybody may open a pipe that has a name.
	 */
	if (choice.has_unknown || waiter->holders.count > MOST_HOLDERS ||
	    (wait->kind == KIND_PIPE && !(wait->object && text_starts_with(wait->object, "pipe:"))))
		waiter->holders.count = 0;
	return choice;
}

static bool may_be_remote(const struct wait *wait)
{
	const char *address = wait->object && wait->kind == KIND_SOCKET ? wait->object : "";

	return (text_starts_with(address, "tcp:") || text_starts_with(address, "udp:")) &&
	       !text_starts_with(address + 4, "127.") && !text_starts_with(address + 4, "[::1]");
}

static void charge_to(struct search *search, const struct charge *charge,
		      const struct thread *cause)
{
	if (!charge->node || !wait_leads_on(charge->node->wait))
		return;
	if (cause && cause->facts.who.task.id != charge->waiter) {
		process_numbered(search, cause->facts.global_pid)->is_reached = true;
		explain(search->tracker, charge, cause);
	} else if (!cause && may_be_remote(charge->node->wait)) {
		graph_add_edge(&search->tracker->graph, charge->node,
			       &(struct edge){ .activity = ACTIVITY_REMOTE, .ns = charge->ns });
	}
}

static void resolve_thread(struct search *search, struct thread *thread)
{
	struct choice choice = span_needs_holder(&thread->open) ? find_holder(search, thread)
								: (struct choice){ 0 };
	struct task_info holder =
		choice.thread ? process_of(&choice.thread->facts) : (struct task_info){ 0 };
	struct charge charge = { .node = thread->open_node,
				 .waiter = thread->facts.who.task.id,
				 .since = thread->open.since,
				 .until = search->end,
				 .ns = thread->open.ns,
				 .is_open = true,
				 .is_guess = choice.is_guess };

	thread->holder = choice.thread;
	charge_to(search, &charge, choice.thread);
	tracker_tally(search->tracker, thread, &thread->open, thread->open_node,
		      choice.thread ? &holder : NULL);
}

static void resolve_unowned(struct search *search, struct node *node)
{
	const struct pids *owners = owners_of(search->owners, node->peer_keys);
	struct choice choice = { 0 };

	for (size_t i = 0; owners && i < owners->count; i++)
		consider_process(search, &choice,
				 index_get(&search->processes, (uint64_t)owners->items[i]),
				 node->global_pid, 0);
	if (choice.thread)
		node->owner = process_of(&choice.thread->facts);
	else if (node->owner.id)
		return;
	charge_to(search,
		  &(struct charge){ .node = node,
				    .since = search->tracker->start,
				    .until = search->end,
				    .ns = node->unowned_ns,
				    .is_guess = choice.is_guess },
		  choice.thread);
}

/* Only what a target leads to is resolved, so no other process's memory is read. */
static bool resolve_reached(struct search *search)
{
	const struct graph *graph = &search->tracker->graph;
	struct thread *thread;
	bool has_resolved = false;

	for (size_t i = 0; i < graph->nodes.count; i++) {
		struct node *node = graph->nodes.items[i];

		if (!node->is_wanted && !process_numbered(search, node->global_pid)->is_reached)
			continue;
		if (node->unowned_ns)
			resolve_unowned(search, node);
		node->unowned_ns = 0;
		for (size_t e = 0; e < node->edges.count; e++) {
			struct process *cause =
				process_numbered(search, node->edges.items[e]->global_pid);

			has_resolved |= !cause->is_reached;
			cause->is_reached = true;
		}
	}
	for (size_t at = 0; (thread = tracker_next_thread(search->tracker, &at));) {
		if (thread->is_resolved || !thread->open.wait ||
		    (!thread->is_wanted &&
		     !process_numbered(search, thread->facts.global_pid)->is_reached))
			continue;
		resolve_thread(search, thread);
		has_resolved = thread->is_resolved = true;
	}
	return has_resolved;
}

void holders_resolve(struct tracker *tracker, const struct owners *owners, uint64_t end)
{
	struct search search = { .tracker = tracker, .owners = owners, .end = end };

	index_threads(&search);
	for (int pass = 0; pass < MOST_PASSES && resolve_reached(&search); pass++)
		;
	index_free(&search.processes, process_free);
	index_free(&search.threads, NULL);
	futex_owners_free(&search.futexes);
}
