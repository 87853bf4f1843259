#include "cmd/top/throttling.h"

#include <string.h>

#include "base/clock.h"
#include "system/file.h"
#include "system/procfs.h"

void throttling_find_quotas(struct cgroup_tree *tree)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		struct cgroup_node *node = tree->nodes.items[i];

		if (node->controller != TOP_CPU)
			continue;
		/* One whose quota was lifted may have been throttled until then. */
		node->has_quota |= file_number(-1, "%s/%s", node->folder,
					       node->is_v2 ? "cpu.max" : "cpu.cfs_quota_us") > 0;
		node->has_throttled_total |= node->is_new;
	}
}

static void read_throttled_time(struct cgroup_node *node)
{
	static const struct parser parser = {
		.syntax = SYNTAX_NAMED,
		.picks = { { "throttled_time", AT(0) }, { "throttled_usec", AT(0) } },
		.pick_count = 2,
	};
	char text[1024];
	struct record record;

	file_read(text, sizeof(text), "%s/cpu.stat", node->folder);
	procfs_parse(&parser, text, strlen(text), &record);

	uint64_t total = record.values[0] + record.values[1] * NS_PER_US;

	if (node->has_throttled_total && total > node->throttled_total_ns)
		node->throttled_ns = total - node->throttled_total_ns;
	node->throttled_total_ns = total;
	node->has_throttled_total = record.present;
}

static double throttled_share(const struct cgroup_node *node)
{
	double share = 0;

	for (; node; node = node->parent)
		if (node->throttled_ns)
			share += (double)node->throttled_ns / (double)node->waited_ns;
	return share < 1 ? share : 1;
}

void throttling_charge(struct cgroup_tree *tree, struct ledger *ledger)
{
	for (size_t i = 0; i < tree->nodes.count; i++) {
		struct cgroup_node *node = tree->nodes.items[i];

		node->throttled_ns = node->waited_ns = 0;
		if (node->has_quota)
			read_throttled_time(node);
	}
	for (size_t i = 0; i < ledger->waits.count; i++)
		for (struct cgroup_node *node =
			     cgroup_tree_find(tree, TOP_CPU, ledger->waits.items[i].cgroup);
		     node; node = node->parent)
			node->waited_ns += ledger->waits.items[i].runq_ns;
	for (size_t i = 0; i < ledger->waits.count; i++) {
		const struct cpu_wait *wait = &ledger->waits.items[i];
		struct usage *row = ledger_row_of_wait(ledger, wait);
		double share = throttled_share(cgroup_tree_find(tree, TOP_CPU, wait->cgroup));
		uint64_t throttled_ns = (uint64_t)(share * (double)wait->runq_ns);

		if (!row)
			continue;
		row->throttled_ns += throttled_ns;
		ledger->total.throttled_ns += throttled_ns;
	}
}
