/* Finds the waits that can never end. */
#pragma once

#include "cmd/waits/tracker.h"

/* After holders_resolve(): sets is_stuck and is_in_cycle of threads, and is_deadlocked of nodes. */
void deadlocks_find(struct tracker *tracker);
