/* The rows of the next report, as they grow. */
#pragma once

#include "cmd/account/rows.h"
#include "cmd/account/spread.h"
#include "probe/probe.h"

struct group;

/* Set the probe, and zero the rest. */
struct groups {
	const struct probe *probe;
	struct index by_key;
	struct group *other; /* for what does not fit in --max-rows */
	struct spread spread;
};

void groups_add_thread(struct groups *groups, const struct owner *owner, const struct cost *cost);

/* The name may be NULL. */
void groups_add_action(struct groups *groups, const struct owner *owner, const char *name,
		       const struct cost *cost, uint64_t latency_ns);

/* For a thread, or for an action that has been added. */
void groups_add_work(struct groups *groups, const struct owner *owner, const char *name,
		     const struct work_time *work);

/* Moves them to the report. */
void groups_report(struct groups *groups, struct report *report);
void groups_clear(struct groups *groups);
