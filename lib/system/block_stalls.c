#include "system/block_stalls.h"

#include <stdlib.h>

uint64_t block_stalls_open(struct block_stalls *stalls, const struct block_devices *devices)
{
	uint64_t bios = 0;

	for (size_t i = 0; i < devices->count; i++) {
		const struct block_device *device = &devices->items[i];

		if (!device->chosen || !device->sectors)
			continue;

		const struct block_device *disk = block_device_named(devices, device->disk);
		struct block_activity now = block_activity_read(device->name);

		VECTOR_ADD(stalls->watched,
			   (struct watched_device){ xstrdup(device->name), now, now,
						    !device->takes_requests });
		if (!device->takes_requests && !(disk && disk->has_paths))
			bios += now.under_way[0] + now.under_way[1];
	}
	return bios;
}

void block_stalls_update(struct block_stalls *stalls, uint64_t window_ns)
{
	stalls->found.count = 0;
	for (size_t i = 0; i < stalls->watched.count; i++) {
		struct watched_device *device = &stalls->watched.items[i];
		struct block_activity now = block_activity_read(device->name);

		for (int side = 0; side < 2; side++) {
			uint64_t at_first = device->first.under_way[side];
			uint64_t ended = now.ended[side] - device->first.ended[side];
			uint64_t old = at_first > ended ? at_first - ended : 0;
			struct block_stall stall = { .device = device->name,
						     .writes = side,
						     .counts_pieces = device->counts_pieces };

			/* Fewer have ended than were under way at first, so the rest still are. */
			stall.count = old < now.under_way[side] ? old : now.under_way[side];
			stall.age_ns = window_ns;
			if (stall.count)
				VECTOR_ADD(stalls->found, stall);
			/* Nothing moves, so the newer ones are stuck too. */
			stall.count = now.under_way[side];
			stall.age_ns = 0;
			if (stall.count > old && now.ended[side] == device->last.ended[side])
				VECTOR_ADD(stalls->found, stall);
		}
		device->last = now;
	}
}

void block_stalls_free(struct block_stalls *stalls)
{
	for (size_t i = 0; i < stalls->watched.count; i++)
		free(stalls->watched.items[i].name);
	free(stalls->watched.items);
	free(stalls->found.items);
}
