/* A moment in which ordinary tasks cannot preempt this thread. */
#pragma once

#include <stdbool.h>

/* False, with nothing changed, without the right to or under a policy that the user chose. */
bool realtime_begin(void);
void realtime_end(void);
