/* For a command that keeps its own books, in place of kernel_read(). */
#pragma once

#include "loader/kernel.h"

/* Hands over, oldest first, what `scan` wrote and what came through the ring `finished`. */
void kernel_take_events(struct kernel *kernel,
			void (*visit)(void *context, const struct event_head *event),
			void *context);

/* Adds what was lost since the last report. */
void kernel_read_losses(struct kernel *kernel, struct report *report);
