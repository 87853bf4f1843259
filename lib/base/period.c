#include "base/period.h"

static int earliest_first(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return COMPARE(a->start_ns, b->start_ns);
}

void periods_unite(struct periods *periods)
{
	struct period *items = periods->items;
	size_t kept = 0;

	sort_items(items, periods->count, sizeof(*items), earliest_first);
	for (size_t i = 0; i < periods->count; i++)
		if (!kept || items[i].start_ns > items[kept - 1].end_ns + PERIOD_SLACK_NS)
			items[kept++] = items[i];
		else if (items[i].end_ns > items[kept - 1].end_ns)
			items[kept - 1].end_ns = items[i].end_ns;
	periods->count = kept;
}
