#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cmd/waits/columns.h"
#include "cmd/waits/tables.h"

/* A wait is significant if it took a hundredth of the window, or this long. */
#define SIGNIFICANT_NS (100 * NS_PER_MS)
#define MOST_CHAINS 1000
#define MOST_IDLE_CHAINS 100

static const char *const activity_names[] = {
	[ACTIVITY_CPU] = "cpu",
	[ACTIVITY_RUNQ] = "runq",
	[ACTIVITY_THROTTLED] = "throttled",
	[ACTIVITY_REMOTE] = "remote",
};

struct chain {
	struct path path;
	bool is_certain;
};

void node_fill(const struct node *node, const struct wait *wait, struct row *row, int first)
{
	wait_fill(wait, row, first);
	if (node && node->is_convoy)
		row_set_text(row, first + WHAT_REASON, "convoy");
}

static const char *activity_of(const struct wait *wait)
{
	if (wait->state >= SLEEP_STOPPED)
		return "stopped";
	return kind_names[wait_is_for_time(wait) ? KIND_TIMER : wait->kind];
}

static struct row *add_step(struct table *table, const struct task_info *process, double ns)
{
	struct row *row = row_new(table->layout);

	if (process->pid) {
		row_set(row, HOP_PID, process->pid);
		row_set(row, HOP_TID, process->tid);
	}
	if (process->id)
		row_set_text(row, HOP_COMM, process->comm);
	row_set(row, HOP_BLOCKED, (uint64_t)ns);
	table_append(table, row);
	return row;
}

static void fill_path(struct row *row, const struct path *path)
{
	const struct node *last = path->hops[path->count - 1];
	struct table *hops = row_list(row, CHAIN_HOPS);
	double lost = (double)path->hops[0]->ns;

	for (size_t i = 0; i < path->count; i++) {
		const struct node *node = path->hops[i];
		struct row *hop =
			add_step(hops, i ? &path->hops[i - 1]->next->process : &node->process,
				 lost * path->shares[i]);

		row_set_text(hop, HOP_WAIT, kind_names[node->wait->kind]);
		node_fill(node, node->wait, hop, HOP_WHAT);
	}

	const struct task_info *process = path->root ? &path->root->process
					  : path->count > 1
						  ? &path->hops[path->count - 2]->next->process
						  : &last->process;
	struct row *root = add_step(row_list(row, CHAIN_ROOT), process, lost * path->root_share);

	row_set_text(root, HOP_WAIT,
		     path->root ? activity_names[path->root->activity] : activity_of(last->wait));
	if (!path->root)
		node_fill(last, last->wait, root, HOP_WHAT);
	else if (path->root->activity == ACTIVITY_REMOTE)
		row_set_text(root, HOP_WHAT + WHAT_OBJECT, last->wait->object);
}

static struct row *chain_row(const struct table *table, const struct chain *chain,
			     uint64_t window_ns)
{
	const struct node *node = chain->path.hops[0];
	struct row *row = row_new(table->layout);
	uint64_t threads = node->threads ? node->threads : 1;
	double share = (double)node->ns / (double)threads / (double)window_ns;

	if (node->process.pid)
		row_set(row, CHAIN_PID, node->process.pid);
	row_set_text(row, CHAIN_COMM, node->process.comm);
	row_set(row, CHAIN_STARTED, node->process.started_ns);
	row_set_text(row, CHAIN_WAIT, kind_names[node->wait->kind]);
	row_set_text(row, CHAIN_OBJECT, node->wait->object);
	row_set(row, CHAIN_LOST, node->ns);
	row_set_real(row, CHAIN_LOST_PCT, share < 1 ? 100 * share : 100);
	row_set(row, CHAIN_COUNT, node->count);
	row_set(row, CHAIN_THREADS, threads);
	row_set(row, CHAIN_PROCESS_THREADS, node->process_threads);
	row_set(row, CHAIN_IDLE, !node->is_busy);
	row_set(row, CHAIN_CERTAIN, chain->is_certain);
	row_set(row, CHAIN_DEADLOCK, node->is_deadlocked);
	fill_path(row, &chain->path);
	return row;
}

static bool is_certain(const struct path *path)
{
	bool is_held_up = path->root && path->root->activity == ACTIVITY_THROTTLED;

	/* A job may have been stopped on purpose, so that counts only for those who wait for it. */
	for (size_t i = 0; i < path->count; i++)
		is_held_up |= path->hops[i]->is_certain ||
			      (i && path->hops[i]->wait->state >= SLEEP_STOPPED);
	return is_held_up && path->hops[0]->is_busy;
}

/* An idle wait is worth a chain if it leads somewhere, and is not just a pool's wait for work. */
static bool is_worth_a_chain(const struct node *node, bool has_target)
{
	if (node->is_busy || node->wait->need == NEED_REPLY)
		return true;
	return node->next && (has_target || node->wait->kind != KIND_FUTEX);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct chain *a = left, *b = right;
	const struct node *one = a->path.hops[0], *other = b->path.hops[0];
	int order = COMPARE(other->is_deadlocked, one->is_deadlocked);

	if (!order)
		order = COMPARE(other->is_busy, one->is_busy);
	if (!order)
		order = COMPARE(b->is_certain, a->is_certain);
	if (!order && !one->is_busy)
		order = COMPARE(other->wait->need == NEED_REPLY, one->wait->need == NEED_REPLY);
	if (!order)
		order = COMPARE(other->ns, one->ns);
	return order ? order : COMPARE(one->id, other->id);
}

void chains_fill(struct report *report, const struct tracker *tracker, uint64_t window_ns)
{
	struct table *table = report_table(report, chains_shape.name);
	uint64_t least_ns = window_ns / 100 < SIGNIFICANT_NS ? window_ns / 100 : SIGNIFICANT_NS;
	VECTOR(struct chain) chains = { 0 };
	size_t idle = 0;

	for (size_t i = 0; i < tracker->graph.nodes.count; i++) {
		const struct node *node = tracker->graph.nodes.items[i];

		if (!node->is_wanted || node->ns <= least_ns ||
		    !is_worth_a_chain(node, tracker->has_target))
			continue;

		struct chain chain = { .path = path_from(node) };

		chain.is_certain = is_certain(&chain.path);
		VECTOR_ADD(chains, chain);
	}
	sort_items(chains.items, chains.count, sizeof(*chains.items), most_telling_first);
	for (size_t i = 0; i < chains.count; i++) {
		idle += !chains.items[i].path.hops[0]->is_busy;
		if (i < MOST_CHAINS && idle <= MOST_IDLE_CHAINS)
			table_append(table, chain_row(table, &chains.items[i], window_ns));
		else
			table->omitted++;
	}
	free(chains.items);
}

static void write_frame(FILE *out, const char *before, const char *text)
{
	fputs(before, out);
	for (; *text; text++)
		fputc(*text == ';' ? ':' : *text, out);
}

static void write_wait_frame(FILE *out, const char *before, const struct wait *wait)
{
	write_frame(out, before, kind_names[wait->kind]);
	if (wait->object && wait->kind != KIND_FUTEX)
		write_frame(out, " ", wait->object);
}

char *chain_frames(const struct node *node, const struct wait *wait)
{
	struct path path = node ? path_from(node) : (struct path){ 0 };
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	write_wait_frame(out, "", wait);
	for (size_t i = 1; i < path.count; i++) {
		write_frame(out, ";", path.hops[i]->process.comm);
		write_wait_frame(out, ";", path.hops[i]->wait);
	}
	if (path.root && path.root->process.id)
		write_frame(out, ";", path.root->process.comm);
	if (path.root)
		write_frame(out, ";", activity_names[path.root->activity]);
	memory_stream_close(out);
	return text;
}
