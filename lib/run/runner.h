/* The runner owns time: it drives any number of open probes through one window. */
#pragma once

#include "probe/probe.h"
#include "run/program.h"

enum delivery {
	DELIVERED,
	READER_GONE, /* ends the run quietly */
	DELIVERY_FAILED,
};

struct run {
	const struct settings *settings;
	struct probe **probes;
	size_t probe_count;
	uint64_t interval_ns;
	struct signals *signals;
	int reader_fd; /* a pipe whose closing ends the run, or -1 */

	/* Gets one report per probe, all of the same span. The runner frees them afterwards. */
	enum delivery (*deliver)(void *context, struct report *reports, struct error *error);
	void *context;

	struct program program; /* filled in by the run */
};

int run_window(struct run *run, struct error *error);
