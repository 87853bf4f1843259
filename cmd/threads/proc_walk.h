/* Samples threads through procfs, for a caller who may not load BPF. */
#pragma once

#include "report/report.h"
#include "probe/target.h"
#include "cmd/threads/snapshot.h"

/* All zero but for the first two, to begin with. */
struct proc_walk {
	const struct target *target;
	const struct sample_request *request;
	struct index runnables;         /* the threads that wanted a CPU in this pass */
	struct index earlier_runnables; /* and in the one before */
	struct index files;             /* the names of what the sleepers of this pass wait on */
	struct index earlier_files;
	bool was_refused;
};

void proc_walk_sample(struct proc_walk *walk);

/* Adds notes on what the report lacks. */
void proc_walk_report(struct proc_walk *walk, struct report *report);
void proc_walk_free(struct proc_walk *walk);
