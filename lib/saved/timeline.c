#include "saved/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

static void widen(struct slot *slot, uint64_t start_ns, uint64_t end_ns, uint64_t measured_ns)
{
	slot->start_ns = start_ns < slot->start_ns ? start_ns : slot->start_ns;
	slot->end_ns = end_ns > slot->end_ns ? end_ns : slot->end_ns;
	slot->measured_ns += measured_ns;
}

static void double_length(struct timeline *timeline)
{
	struct slot *slots = timeline->slots.items;
	size_t kept = 0;

	timeline->length_ns *= 2;
	for (size_t i = 0; i < timeline->slots.count; i++) {
		struct slot slot = slots[i];

		slot.number >>= 1;
		if (!kept || slots[kept - 1].number != slot.number) {
			slots[kept++] = slot;
			continue;
		}
		widen(&slots[kept - 1], slot.start_ns, slot.end_ns, slot.measured_ns);
		for (size_t r = 0; r < slot.rows->rows.count; r++)
			fold_into_table(slots[kept - 1].rows, slot.rows->rows.items[r]);
		slot.rows->rows.count = 0;
		table_free(slot.rows);
	}
	timeline->slots.count = kept;
}

/* Rounds down, also before the origin. */
static int64_t number_at(const struct timeline *timeline, uint64_t time_ns)
{
	return time_ns >= timeline->origin_ns
		       ? (int64_t)((time_ns - timeline->origin_ns) / timeline->length_ns)
		       : -1 - (int64_t)((timeline->origin_ns - time_ns - 1) / timeline->length_ns);
}

struct slot *timeline_slot(struct timeline *timeline, const struct layout *layout,
			   uint64_t start_ns, uint64_t duration_ns)
{
	if (!timeline->length_ns) {
		/* Intervals are round numbers; a measured length would drift against them. */
		uint64_t step = duration_ns >= 100 * NS_PER_MS ? 10 * NS_PER_MS : NS_PER_MS;

		timeline->origin_ns = start_ns;
		timeline->length_ns =
			duration_ns < step ? step : (duration_ns + step / 2) / step * step;
	}
	while (timeline->slots.count > MOST_SLOTS)
		double_length(timeline);

	int64_t number = number_at(timeline, start_ns + duration_ns / 2);
	size_t at = timeline->slots.count;

	while (at && timeline->slots.items[at - 1].number >= number)
		at--;
	if (at == timeline->slots.count || timeline->slots.items[at].number != number) {
		VECTOR_ADD(timeline->slots, (struct slot){ 0 });

		struct slot *slot = &timeline->slots.items[at];

		memmove(slot + 1, slot, (timeline->slots.count - 1 - at) * sizeof(*slot));
		*slot = (struct slot){ number, start_ns, start_ns, 0, table_new(layout) };
	}
	widen(&timeline->slots.items[at], start_ns, start_ns + duration_ns, duration_ns);
	return &timeline->slots.items[at];
}

void timeline_free(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->slots.count; i++)
		table_free(timeline->slots.items[i].rows);
	free(timeline->slots.items);
}
