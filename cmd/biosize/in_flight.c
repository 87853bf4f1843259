#include "cmd/biosize/in_flight.h"

#include <string.h>

#include "loader/internal.h"

void kernel_add_in_flight(struct kernel *kernel, const void *events, size_t count)
{
	struct event_list *list = &kernel->in_flight;
	size_t size = sizeof(struct event_head) + kernel->plan.key_size;

	if (!count)
		return;
	list->bytes = vector_reserve(list->bytes, &list->capacity, list->count + count, size);
	memcpy(list->bytes + list->count * size, events, count * size);
	list->count += count;
}
