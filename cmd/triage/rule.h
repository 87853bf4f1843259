/*
 * A rule looks for one kind of finding, and is one file in cmd/triage/rules. It is a pure function
 * of the sources' reports: it opens no file and asks the kernel nothing, so it gives the same
 * findings for a saved report.
 */
#pragma once

#include <stdint.h>

#include "cmd/triage/sources.h"

struct diagnosis;

struct rule {
	const char *name;
	const char *help; /* what it looks for, with its thresholds */

	/* Adds candidates. Those of one program and subject are added up before they are judged. */
	void (*check)(struct diagnosis *diagnosis);
	unsigned int needs; /* SOURCE() bits. Without one of these, the kind is not checked. */
	unsigned int uses;  /* Without one of these it is checked in part, and says so. */

	/*
	 * A candidate stands if it is conclusive, or its lost_ns reaches this time and this share
	 * of the window, or its count reaches this number and this rate a second. With least_ns and
	 * least_count both 0, only conclusive ones stand.
	 */
	uint64_t least_ns;
	uint64_t least_pct;
	uint64_t least_count;
	uint64_t least_rate;
	/* Its loss adds up over many threads, so only a symptom can lift it above a refusal. */
	bool ranks_below_outages;

	/* The kinds that it can cause, ending with NULL; see finding_affects(). */
	const char *const *symptoms;
	/* It does not cause a wait whose chain ends in one of these activities. May be NULL. */
	const char *unrelated_roots;
};

/* The kinds in which a process waits for another. Whatever holds up a process can cause them. */
#define WAITS_FOR_A_PROCESS                                                                   \
	"slow_peer", "slow_reader", "lock_contention", "listen_overflow", "connect_failures", \
		"dns_timeout"

#define SOURCE(source) (1U << (source))

/* Every rule in cmd/triage/rules, by name. */
extern const struct rule *const rules[];
extern const size_t rule_count;
