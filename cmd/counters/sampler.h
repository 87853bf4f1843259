/*
 * All the sources of one run.
 *
 * Files and perf events stay open. A sample is the difference between two readings, over the time
 * measured between them. Every report ends with a reading, so intervals add up to the whole run.
 * Hardware events are opened in pairs.
 */
#pragma once

#include "cmd/counters/chosen_tasks.h"
#include "cmd/counters/family.h"
#include "cmd/counters/source.h"
#include "probe/target.h"

struct sampler {
	struct selection selection;
	unsigned int scope;
	uint64_t tick_ns;

	VECTOR(struct source *) sources;
	struct strings caveats;
	struct chosen_tasks chosen;
	struct family family;
	uint64_t began_ns;
	uint64_t wall_offset_ns;
	uint64_t ticks;

	/* Of the current report. */
	uint64_t ticks_missed;
	bool may_have_uncounted; /* processes of PROGRAM */
	uint64_t own_cpu_ns;     /* at its start */
};

/* Fails only for a device that does not exist, or for a needed counter that cannot be measured. */
int sampler_open(struct sampler *sampler, const struct target *target, struct error *error);
void sampler_find_limitation(const struct sampler *sampler, struct error *limitation);
void sampler_begin(struct sampler *sampler);
void sampler_tick(struct sampler *sampler);

/* Reads every source, so that totals end where the report does. */
void sampler_end_report(struct sampler *sampler);
void sampler_start_report(struct sampler *sampler);

/* False for a counter whose row comes from another source. */
bool sampler_reports(const struct sampler *sampler, const struct source *source, size_t pick);
void sampler_free(struct sampler *sampler);
