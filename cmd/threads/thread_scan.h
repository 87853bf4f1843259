/* Takes the samples of `threads` from either source, and hands each to all that want it. */
#pragma once

#include <regex.h>

#include "cmd/threads/hangs.h"
#include "cmd/threads/identity.h"
#include "cmd/threads/iterator.h"
#include "cmd/threads/proc_walk.h"
#include "cmd/threads/recorder.h"
#include "cmd/threads/schedule.h"
#include "cmd/threads/tally.h"

struct thread_scan {
	/* Set before thread_scan_open(). */
	struct probe *probe;
	struct sample_request request; /* its states and details */
	struct schedule schedule;      /* its period */
	const regex_t *pattern;        /* NULL for every name */
	const char *folder;            /* to record in, or NULL */
	bool may_slow_down;

	struct iterator *iterator; /* NULL when it walks procfs */
	struct proc_walk walk;
	struct error why_no_bpf;
	struct identities identities;
	struct index matches; /* whether the pattern matched, by a hash of the name */

	struct tally tally;
	struct hangs hangs;
	const struct layout *hang_layout;
	struct table *listed;      /* NULL without --samples */
	struct recorder *recorder; /* NULL without a folder */

	uint64_t time_ns; /* of the sample being taken, by the wall clock */
	uint64_t weight_ns;
	uint64_t rests_until;
	bool has_slowed_down;
	uint64_t missed;
	uint64_t unlisted;
};

int thread_scan_open(struct thread_scan *scan, struct error *error);

/* Both set the probe's next tick. */
void thread_scan_begin(struct thread_scan *scan);
void thread_scan_tick(struct thread_scan *scan);

int thread_scan_report(struct thread_scan *scan, struct report *report, struct error *error);
void thread_scan_free(struct thread_scan *scan);
