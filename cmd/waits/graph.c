#include "cmd/waits/graph.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/waits/columns.h"

#define ITEMS_PER_NODE 4

struct task_info process_of(const struct thread_facts *thread)
{
	struct task_info process = thread->who.task;

	process.id = hash_word(process.started_ns, thread->global_pid) | 1;
	memcpy(process.comm, thread->process_comm, COMM_SIZE - 1);
	process.comm[COMM_SIZE - 1] = '\0';
	return process;
}

static bool has_room(struct graph *graph, const struct index *index, size_t per_node)
{
	bool is_full = index->count >= graph->most_nodes * per_node;

	graph->overflowed |= is_full;
	return !is_full;
}

/* A weighted majority vote, which needs no count for each candidate. */
static void vote(struct node *node, const struct wait *wait, uint64_t ns)
{
	if (node->wait == wait) {
		node->wait_lead_ns += ns;
	} else if (node->wait && node->wait_lead_ns >= ns) {
		node->wait_lead_ns -= ns;
	} else {
		node->wait = wait;
		node->wait_lead_ns = ns - node->wait_lead_ns;
	}
}

struct node *graph_add_wait(struct graph *graph, const struct thread_facts *thread,
			    const struct wait *wait, uint64_t ns)
{
	struct task_info process = process_of(thread);
	uint64_t id = hash_word(process.id, wait->group),
		 member = hash_word(id, thread->who.task.id);
	struct node *node = index_get(&graph->nodes_by_id, id);

	if (!node) {
		if (!has_room(graph, &graph->nodes_by_id, 1))
			return NULL;
		node = xcalloc(1, sizeof(*node));
		node->id = id;
		node->global_pid = thread->global_pid;
		index_put(&graph->nodes_by_id, id, node);
		VECTOR_ADD(graph->nodes, node);
	}
	if (!index_get(&graph->members, member) &&
	    has_room(graph, &graph->members, ITEMS_PER_NODE)) {
		index_put(&graph->members, member, node);
		node->threads++;
	}
	if (ns >= node->longest_ns)
		node->longest_ns = ns;
	else
		process.tid = node->process.tid;
	node->process = process;
	if (thread->process_threads > node->process_threads)
		node->process_threads = thread->process_threads;
	node->ns += ns;
	vote(node, wait, ns);
	return node;
}

void graph_add_edge(struct graph *graph, struct node *from, const struct edge *edge)
{
	uint64_t to = edge->node ? edge->node->id : hash_word(edge->process.id, edge->process.tid);
	uint64_t id = hash_word(hash_word(from->id, to), edge->activity);
	struct edge *known = index_get(&graph->edges, id);

	if (known) {
		known->process = edge->process;
		known->ns += edge->ns;
		known->guessed_ns += edge->guessed_ns;
	} else if (edge->ns && has_room(graph, &graph->edges, ITEMS_PER_NODE)) {
		known = xcalloc(1, sizeof(*known));
		*known = *edge;
		index_put(&graph->edges, id, known);
		VECTOR_ADD(from->edges, known);
	}
}

struct tally *graph_tally(struct graph *graph, unsigned int by, const struct tally *like)
{
	uint64_t id = hash_word(like->wait->id, like->node ? like->node->id : 0);

	if (by & (BY_PROCESS | BY_THREAD))
		id = hash_word(id, like->who.task.id);
	if (by & BY_COMM)
		id = hash_text(id, like->who.task.comm);
	if (by & BY_WAKER)
		id = hash_word(id, like->waker.id + like->is_unowned);
	id = hash_word(hash_word(id, like->who.cgroup), like->stack);

	struct tally *tally = index_get(&graph->tallies, id);

	if (!tally) {
		/* Tallies outlast the room for nodes, since without a node many merge. */
		if (graph->tallies.count >= graph->most_nodes * ITEMS_PER_NODE)
			return &graph->other;
		tally = xcalloc(1, sizeof(*tally));
		*tally = *like;
		index_put(&graph->tallies, id, tally);
	}
	tally->who = like->who;
	tally->waker = like->waker;
	return tally;
}

static void tally_free(void *tally)
{
	hist_free(&((struct tally *)tally)->blocked);
	free(tally);
}

void graph_clear(struct graph *graph)
{
	for (size_t i = 0; i < graph->nodes.count; i++)
		free(graph->nodes.items[i]->edges.items);
	free(graph->nodes.items);
	index_free(&graph->nodes_by_id, free);
	index_free(&graph->edges, free);
	index_free(&graph->members, NULL);
	index_free(&graph->tallies, tally_free);
	hist_free(&graph->other.blocked);
	*graph = (struct graph){ .most_nodes = graph->most_nodes };
}
