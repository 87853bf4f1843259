/* The threads that may be stuck at the latest sample, and for how long: `in_flight`. */
#pragma once

#include "report/report.h"
#include "cmd/threads/snapshot.h"

/* All zero is empty. */
struct hangs {
	struct index latest; /* the sleeps of one sample, by their `wait` */
	struct index earlier;
	uint64_t now;
};

void hangs_start_sample(struct hangs *hangs, uint64_t now);
void hangs_add(struct hangs *hangs, const struct layout *layout,
	       const struct thread_snapshot *thread);
void hangs_report(const struct hangs *hangs, struct table *in_flight);
void hangs_free(struct hangs *hangs);
