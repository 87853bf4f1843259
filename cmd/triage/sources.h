/* The probes that triage judges by. */
#pragma once

#include "probe/probe.h"

enum source {
	FROM_STALLS,
	FROM_RUNQLAT,
	FROM_BIOSIZE,
	FROM_TCPRETRANS,
	FROM_KMALLOC,
	FROM_COUNTERS,
	SOURCES,
};

/* All zero is closed. */
struct sources {
	struct probe *probes[SOURCES]; /* NULL for one that cannot run */
	struct error refusals[SOURCES];
	struct settings settings[SOURCES];
};

/* Opens those that can run, as parts of `triage`. Fails if none can, or under --strict if any. */
int sources_open(struct sources *sources, struct probe *triage, struct error *error);

/* Why the source has no report, or NULL if it has one. */
const struct error *sources_failure(const struct sources *sources, enum source source);

/* Gives triage's report the losses of the sources and, for JSON, their own reports. */
void sources_attach(const struct sources *sources, const struct probe *triage,
		    struct report *report);
void sources_close(struct sources *sources);
