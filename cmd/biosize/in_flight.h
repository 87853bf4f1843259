/* For operations in flight that belong to no waiting task, and so outnumber a scan's buffer. */
#pragma once

#include "loader/kernel.h"

/* Before kernel_read(): adds `struct event`s, end to end, to those that the scan wrote. */
void kernel_add_in_flight(struct kernel *kernel, const void *events, size_t count);
