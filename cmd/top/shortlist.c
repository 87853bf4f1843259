#include "cmd/top/shortlist.h"

#include <unistd.h>

#include "cmd/top/columns.h"

const struct shortlist_order leader_rankings[LEADER_RANKINGS] = {
	{ "cpu", { COL_CPU_NS, -1 }, 1 },
	{ "rss", { COL_RSS, -1 }, 1 },
	{ "io", { COL_IO, -1 }, 1 },
	{ "grow", { COL_RSS_CHANGE, -1 }, NOTABLE_GROWTH_BYTES },
	{ "quota", { COL_THROTTLED, -1 }, 1 },
	{ "stuck", { COL_DISK_THREADS, COL_ZOMBIES }, 1 },
};

uint64_t usage_value(const struct usage *usage, int column)
{
	switch (column) {
	case COL_THREADS:
		return usage_living_threads(usage);
	case COL_DISK_THREADS:
		return usage->threads[TOP_DISK];
	case COL_ZOMBIES:
		return usage->threads[TOP_ZOMBIE];
	case COL_EXITS:
		return usage->exits;
	case COL_CPU_PCT:
	case COL_CPU_NS:
		return usage->used[TOP_CPU_NS];
	case COL_EXITED_CPU_NS:
		return usage->exited_cpu_ns;
	case COL_RUNQ_NS:
		return usage->used[TOP_RUNQ_NS];
	case COL_RSS:
		return (uint64_t)usage->memory.rss_pages * (uint64_t)getpagesize();
	case COL_READ:
		return usage->used[TOP_READ_BYTES];
	case COL_WRITE:
		return usage->used[TOP_WRITE_BYTES];
	case COL_IO:
		return usage->used[TOP_READ_BYTES] + usage->used[TOP_WRITE_BYTES];
	case COL_THROTTLED:
		return usage->throttled_ns;
	case COL_RSS_CHANGE:
		return (uint64_t)(usage->growth.rss_pages * getpagesize());
	case COL_ANON:
		return (uint64_t)(usage->memory.anon_pages * getpagesize());
	case COL_ANON_CHANGE:
		return (uint64_t)(usage->growth.anon_pages * getpagesize());
	default:
		return 0;
	}
}

void shortlist_mark(struct ledger *ledger, const struct shortlist_order *ranking, size_t length)
{
	struct {
		int64_t weight;
		struct usage *row;
	} best[LONGEST_SHORTLIST + 1];
	size_t count = 0;

	for (size_t i = 0; i < ledger->rows.count; i++) {
		struct usage *row = &ledger->rows.items[i];
		int64_t weight = (int64_t)(usage_value(row, ranking->columns[0]) +
					   usage_value(row, ranking->columns[1]));
		size_t place = count;

		for (; place && best[place - 1].weight < weight; place--)
			best[place] = best[place - 1];
		best[place].weight = weight;
		best[place].row = row;
		count += count < length;
	}
	for (size_t i = 0; i < count; i++)
		best[i].row->is_shortlisted = true;
}
