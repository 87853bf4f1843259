#include "loader/raw_events.h"

#include "loader/internal.h"

void kernel_take_events(struct kernel *kernel,
			void (*visit)(void *context, const struct event_head *event), void *context)
{
	size_t size = sizeof(struct event_head) + kernel->plan.key_size;

	kernel_collect(kernel);
	for (size_t i = 0; i < kernel->in_flight.count; i++)
		visit(context, (const struct event_head *)(kernel->in_flight.bytes + i * size));
	kernel->in_flight.count = 0;
}

void kernel_read_losses(struct kernel *kernel, struct report *report)
{
	losses_read(kernel, report->lost);
}
