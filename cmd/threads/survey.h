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

struct survey {
	/* Set before survey_open(). */
	struct probe *probe;
	struct sight sight;       /* its states and details */
	struct schedule schedule; /* its period */
	const regex_t *pattern;   /* NULL for every name */
	const char *folder;       /* to record in, or NULL */
	bool may_slow_down;

	struct iterator *iterator; /* NULL when it walks procfs */
	struct proc_walk walk;
	struct error why_no_bpf;
	struct identities identities;
	struct index verdicts; /* of the pattern, by a hash of the name */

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

int survey_open(struct survey *survey, struct error *error);

/* Both set the probe's next tick. */
void survey_begin(struct survey *survey);
void survey_tick(struct survey *survey);

int survey_report(struct survey *survey, struct report *report, struct error *error);
void survey_free(struct survey *survey);
