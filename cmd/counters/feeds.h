/* Opening a source's files and perf groups, for the machine or for a target. */
#pragma once

#include "cmd/counters/source.h"
#include "probe/target.h"

/* How a counter's reason begins if no capability would help. */
#define PERF_FORBIDDEN "perf events are not permitted: "

unsigned int scope_of(const struct target *target);

/* A counter that cannot be opened gets its reason in the source. Other caveats go to `notes`. */
void feeds_open(struct source *source, const struct target *target, struct strings *notes);

/* After a sample: follows a cgroup that was removed or made again, and CPUs that came online. */
void feeds_follow_places(struct source *source);

/* After a sample: attaches its perf events afresh to the target's tasks. */
void feeds_attach_again(struct source *source, const struct target *target, struct strings *notes);

/* Opens a process's file again, through a thread that lives. False if there is none. */
bool feeds_move_to_living_thread(const struct source *source, struct feed *feed);
