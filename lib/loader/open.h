/* Opening and closing a probe, with its BPF programs if it has any. */
#pragma once

#include "probe/probe.h"

/* Loads and attaches a configured probe. Its hooks record nothing until the window opens. */
int probe_open(struct probe *probe, struct error *error);

/* Closes a probe in any state, and frees it. NULL is ignored. */
void probe_free(struct probe *probe);
