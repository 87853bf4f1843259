/* The probes whose reports triage judges by. */
#pragma once

#include "probe/probe.h"

enum source {
	FROM_TARGET,    /* top, for the list of the target's processes; see sources.c */
	FROM_OWN_HOOKS, /* its tables are in triage's own report */
	FROM_RUNQLAT,
	FROM_WAITS,
	FROM_SOCKETS,
	FROM_TOP,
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

/* The command that a source runs. */
const char *source_command(enum source source);

/* Opens one probe, with a command line that ends with NULL. The settings must outlast it. */
struct probe *source_open(const struct command *command, struct settings *settings,
			  const char *const *line, struct error *error);

/* Opens those that can run, as parts of `triage`. Fails if none can, or under --strict if any. */
int sources_open(struct sources *sources, struct probe *triage, struct error *error);

static inline bool source_watches_more(const struct sources *sources, enum source source)
{
	return sources->probes[FROM_TARGET] &&
	       target_is_everything(&sources->settings[source].target);
}

/* NULL if the source has none. */
struct report *sources_report(const struct sources *sources, enum source source);

/* Why it has none. */
const struct error *sources_failure(const struct sources *sources, enum source source);

/* Gives triage's report the losses of the sources and their own reports. */
void sources_attach(const struct sources *sources, const struct probe *triage,
		    struct report *report);
void sources_close(struct sources *sources);
