/* Opening and closing a probe, with its BPF programs if it has any. */
#pragma once

#include "probe/probe.h"

/* Loads and attaches a configured probe. Its hooks record nothing until the window opens. */
int probe_open(struct probe *probe, struct error *error);

/*
 * Until it is called with NULL, probe_open() does this work whenever it would wait for the kernel's
 * verifier. The work may open further probes, so that all are verified at the same time.
 */
void loader_while_verifying(void (*work)(void *context), void *context);

/* Closes a probe in any state, and frees it. NULL is ignored. */
void probe_free(struct probe *probe);
