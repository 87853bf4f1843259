/* The runner owns time: it drives an open probe and its parts through one window. */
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
	struct probe *probe;
	uint64_t interval_ns;
	struct signals *signals;
	int reader_fd; /* a pipe whose closing ends the run, or -1 */

	/* Gets each report of the probe. The runner clears it and its parts afterwards. */
	enum delivery (*deliver)(void *context, struct report *report, struct error *error);
	/* May be NULL. Sees each report first, and returns whether that is to end the run. */
	bool (*is_last)(void *context, struct report *report);
	void *context;

	struct program program; /* filled in by the run */
};

int run_window(struct run *run, struct error *error);
