/* Counts snapshots by the keys of --by, from one report to the next. */
#pragma once

#include "probe/probe.h"
#include "cmd/threads/snapshot.h"

/* All zero is empty. */
struct tally {
	struct table *rows;
	struct index shortcuts; /* from a hash of a snapshot's keys to its row */
	uint64_t passes;
};

void tally_add(struct tally *tally, const struct probe *probe,
	       const struct thread_snapshot *thread);

/* Moves the rows to the report, and starts again. */
void tally_report(struct tally *tally, struct report *report);
void tally_free(struct tally *tally);
