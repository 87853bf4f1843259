/* The user's name, the program and the arguments of a sampled thread. */
#pragma once

#include "base/index.h"
#include "report/report.h"
#include "cmd/threads/snapshot.h"

/* All zero is empty. */
struct identities {
	struct index users;    /* by uid */
	struct index programs; /* by process */
	uint64_t expires;
	bool has_own_procfs;
	size_t stuck; /* readers that have not come back */
	bool was_stuck;
	bool was_refused;
	bool passwd_has_stalled;
};

/* Before each sample: a process can exec, or rewrite its arguments. */
void identities_age(struct identities *identities, uint64_t now);

/* Fills in those of BY_USER, BY_EXE and BY_CMDLINE that `details` has. */
void identities_fill(struct identities *identities, unsigned int details,
		     struct thread_snapshot *thread);

/* Adds notes on what the report lacks. */
void identities_report(struct identities *identities, struct report *report);
void identities_free(struct identities *identities);
