/* --overhead: what a run's own programs cost, by the kernel's BPF statistics. */
#pragma once

#include "probe/probe.h"

/* After the probe has loaded its programs. Sets probe->overhead. */
int overhead_open(struct probe *probe, struct error *error);

/* These do nothing with NULL. */
void overhead_begin(struct overhead *overhead);
void overhead_read(struct overhead *overhead, struct report *report);
void overhead_free(struct overhead *overhead);
