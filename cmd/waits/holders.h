/* When the window has ended: who could end the waits that no task has ended. */
#pragma once

#include "cmd/waits/owners.h"

/* Sets each thread's holders, and adds the open waits to the edges and the tallies. */
void holders_resolve(struct tracker *tracker, const struct owners *owners, uint64_t end);
