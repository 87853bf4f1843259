/* When the window has ended: who could end the waits that no task has ended. */
#pragma once

#include "system/process.h"
#include "cmd/waits/tracker.h"

/* Adds an empty `struct pids` under each key whose owners holders_resolve() needs. */
void holders_list_keys(const struct tracker *tracker, struct index *owners);

/*
 * `owners` now has the processes for those keys, numbered globally. This sets each thread's
 * holders, and adds the open waits to the edges and the tallies.
 */
void holders_resolve(struct tracker *tracker, const struct index *owners, uint64_t end);
