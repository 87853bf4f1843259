/* triage's own hooks, as a part that fills three tables of triage's report. */
#pragma once

#include "probe/probe.h"

extern const struct command own_probe_command;

/* Fills `failures`, `reclaim` and `bursts`. False if there was no room to record the bursts. */
bool own_probe_fill_tables(const struct probe *own, struct report *triage);

/* The share of the last report, 0 to 1, in which the hook on system calls was attached. */
double own_probe_watched_share(const struct probe *own);

/* The hooks of this other part, on the kernel's allocator, are then paused along with that one. */
void own_probe_pace_too(struct probe *own, struct probe *kmalloc);
