#include "cmd/account/groups.h"

#include <stdlib.h>
#include <string.h>

#include "cmd/account/columns.h"
#include "bpf/abi/grid.h"

struct group {
	struct owner owner;
	char *action;
	struct cost cost;
	struct hist latency;
	/* A cost for each bucket of the latency, since the tail is not known until the end. */
	struct index by_bucket;
};

static struct group *group_of(struct groups *groups, const struct owner *owner, const char *action)
{
	unsigned int by = groups->probe->by;
	uint64_t key = by & BY_THREAD ? owner->thread : by & BY_PROCESS ? owner->process.id : 0;

	key = action ? hash_text(key, action) : key;

	struct group *group = index_get(&groups->by_key, key);

	if (!group && groups->by_key.count >= groups->probe->settings->max_rows) {
		if (!groups->other)
			groups->other = xcalloc(1, sizeof(*group));
		return groups->other;
	}
	if (!group) {
		group = xcalloc(1, sizeof(*group));
		group->action = action ? xstrdup(action) : NULL;
		group->owner = *owner;
		index_put(&groups->by_key, key, group);
	}
	return group;
}

void groups_add_thread(struct groups *groups, const struct owner *owner, const struct cost *cost)
{
	struct group *group = group_of(groups, owner, NULL);

	group->owner = *owner;
	cost_add(&group->cost, cost);
}

void groups_add_action(struct groups *groups, const struct owner *owner, const char *name,
		       const struct cost *cost, uint64_t latency_ns)
{
	struct group *group = group_of(groups, owner, name);
	uint32_t bucket = grid_index(latency_ns);
	struct cost *alike = index_get(&group->by_bucket, bucket);

	if (!alike) {
		alike = xcalloc(1, sizeof(*alike));
		index_put(&group->by_bucket, bucket, alike);
	}
	group->owner = *owner;
	cost_add(alike, cost);
	cost_add(&group->cost, cost);
	hist_add(&group->latency, latency_ns);
	spread_add(&groups->spread, name, &cost->usage, latency_ns,
		   groups->probe->settings->max_rows);
}

void groups_add_work(struct groups *groups, const struct owner *owner, const char *name,
		     const struct work_time *work)
{
	cost_add_work(&group_of(groups, owner, name)->cost, work);
}

/* Adds `count` actions from rank `first` on, where 0 is the fastest. */
static void add_ranks(struct cost *into, const struct group *group, uint64_t first, uint64_t count)
{
	uint64_t below = 0;

	for (size_t i = 0; i < group->latency.buckets.count; i++) {
		const struct bucket *bucket = &group->latency.buckets.items[i];
		uint64_t from = below > first ? below : first, to = below + bucket->count;

		below = to;
		to = to < first + count ? to : first + count;
		if (to > from)
			cost_add_share(into, index_get(&group->by_bucket, bucket->index),
				       to - from);
	}
}

static void report_group(const struct groups *groups, const struct group *group,
			 struct report *report)
{
	struct row *row = probe_new_row(groups->probe);
	uint64_t count = group->latency.count, in_tail = (count + 99) / 100,
		 in_middle = (count + 9) / 10;
	struct cohorts cohorts = { 0 };

	if (group == groups->other) {
		row_set(row, COL_OTHER, true);
		report_note(report, "the table was full, so some time is in the row \"other\"; the "
				    "totals are exact, and a larger --max-rows names more");
	} else {
		row_set_owner(row, &group->owner);
		row_set_text(row, COL_ACTION, group->action);
	}
	add_ranks(&cohorts.tail, group, count - in_tail, in_tail);
	add_ranks(&cohorts.median, group, (count - in_middle) / 2, in_middle);
	row_set_cost(row, &group->cost, count ? &cohorts : NULL, groups->probe->unmeasured);
	row_set_hist(row, COL_LATENCY, &group->latency);
	report_add_row(report, row, false);
	cost_free(&cohorts.tail);
	cost_free(&cohorts.median);
}

void groups_report(struct groups *groups, struct report *report)
{
	for (size_t i = 0; i < groups->by_key.size; i++)
		if (groups->by_key.slots[i].value)
			report_group(groups, groups->by_key.slots[i].value, report);
	if (groups->other)
		report_group(groups, groups->other, report);
	spread_report(&groups->spread, report_table(report, SPREAD_TABLE));
	groups_clear(groups);
}

static void free_cost(void *cost)
{
	cost_free(cost);
	free(cost);
}

static void free_group(void *value)
{
	struct group *group = value;

	index_free(&group->by_bucket, free_cost);
	hist_free(&group->latency);
	cost_free(&group->cost);
	free(group->action);
	free(group);
}

void groups_clear(struct groups *groups)
{
	index_free(&groups->by_key, free_group);
	if (groups->other)
		free_group(groups->other);
	groups->other = NULL;
	spread_clear(&groups->spread);
}
