#include "cmd/account/cost.h"

#include <stdlib.h>

void cost_add_call(struct cost *cost, uint16_t key, uint64_t ns)
{
	for (size_t i = 0; i < cost->calls.count; i++)
		if (cost->calls.items[i].key == key) {
			cost->calls.items[i].ns += ns;
			return;
		}
	VECTOR_ADD(cost->calls, (struct call_time){ ns, key });
}

void cost_add_work(struct cost *cost, const struct work_time *work)
{
	for (size_t i = 0; i < cost->work.count; i++) {
		struct work_time *known = &cost->work.items[i];

		if (known->function == work->function) {
			known->count += work->count;
			known->run_ns += work->run_ns;
			known->wait_ns += work->wait_ns;
			return;
		}
	}
	VECTOR_ADD(cost->work, *work);
}

static uint64_t share(uint64_t value, uint64_t count, uint64_t whole)
{
	return count == whole ? value : (uint64_t)((unsigned __int128)value * count / whole);
}

void cost_add_share(struct cost *into, const struct cost *from, uint64_t count)
{
	into->count += count;
	for (int i = 0; i < ENTRIES; i++)
		into->usage.entries[i] += share(from->usage.entries[i], count, from->count);
	for (size_t i = 0; i < from->calls.count; i++)
		cost_add_call(into, from->calls.items[i].key,
			      share(from->calls.items[i].ns, count, from->count));
}

void cost_add(struct cost *into, const struct cost *from)
{
	cost_add_share(into, from, from->count);
	for (size_t i = 0; i < from->work.count; i++)
		cost_add_work(into, &from->work.items[i]);
}

uint64_t cost_of_call(const struct cost *cost, uint16_t key)
{
	for (size_t i = 0; i < cost->calls.count; i++)
		if (cost->calls.items[i].key == key)
			return cost->calls.items[i].ns;
	return 0;
}

void cost_free(struct cost *cost)
{
	free(cost->calls.items);
	free(cost->work.items);
	*cost = (struct cost){ 0 };
}

void usage_add_growth(struct usage *into, struct usage *before, const struct usage *now)
{
	/* A reading in mid-wait can give an entry a little that the hook later gives another. */
	for (int i = 0; i < ENTRIES; i++)
		if (now->entries[i] > before->entries[i]) {
			into->entries[i] += now->entries[i] - before->entries[i];
			before->entries[i] = now->entries[i];
		}
}

uint64_t usage_unaccounted(const struct usage *usage)
{
	uint64_t wall = usage->entries[ENTRY_WALL], accounted = 0;

	for (int i = 0; i < ENTRY_UNKNOWN; i++)
		accounted += usage->entries[i];
	return wall > accounted ? wall - accounted : 0;
}
