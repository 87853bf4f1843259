/* Opening a source's files and perf groups, for the machine or for a target. */
#pragma once

#include "counters/source.h"
#include "run/target.h"

/* How a counter's reason begins if no capability would help. */
#define PERF_FORBIDDEN "perf events are not permitted: "

unsigned int scope_of(const struct target *target);

/* A counter that cannot be opened gets its reason in the source. Other caveats go to `notes`. */
void feeds_open(struct source *source, const struct target *target, struct strings *notes);
