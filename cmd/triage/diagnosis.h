/* What the rules read, and the findings that they add. One lasts for one report. */
#pragma once

#include "cmd/triage/finding.h"
#include "cmd/triage/rule.h"
#include "cmd/triage/services.h"
#include "system/block_devices.h"

/* How one rule fared, apart from its findings. */
struct check {
	bool was_skipped;
	unsigned int missing; /* the SOURCE() bits that it lacked */
	char *remark;
};

struct diagnosis {
	/* The caller fills in this group, and then calls diagnosis_make(). */
	const struct report *reports[SOURCES];  /* NULL for a source without one */
	const struct block_devices *disks;      /* how they are stacked; may be NULL */
	char *(*name_cgroup)(const char *path); /* as its user knows it; may be NULL */
	const struct layout *evidence;
	uint64_t duration_ns;
	bool names_processes; /* the target is processes, and not just the cgroups around them */
	double watched_share; /* of the window, in which the paced hooks were attached */
	bool lacks_bursts;    /* there was no room to record them */
	bool runs_program;    /* so the target's pids end with the run */

	struct index processes;   /* top's rows, by pid */
	struct index members;     /* the same, of the target */
	struct row_groups chains; /* those of waits, by pid */
	struct services services;

	size_t rule;          /* the place in `rules` of the one that is being applied */
	struct check *checks; /* one for each rule */
	struct findings findings;
};

/* Applies every rule whose sources have reports. */
void diagnosis_make(struct diagnosis *diagnosis);
void diagnosis_free(struct diagnosis *diagnosis);

/* A table of a source's report, such as "rows". NULL if either is missing. */
const struct table *source_table(const struct diagnosis *diagnosis, enum source source,
				 const char *name);

/*
 * Adds a candidate of the current rule, which the caller completes. Candidates of one subject are
 * one incident, within a report and from one to the next. The victim may be nobody.
 */
struct finding *diagnosis_add(struct diagnosis *diagnosis, struct process_ref victim,
			      const char *subject_format, ...) PRINTF_LIKE(3);

/* Says what the current rule could not check or decide. The first remark stands. */
void diagnosis_remark(struct diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2);

/* For a rule that rests on paced hooks: makes a remark if they were not always attached. */
void diagnosis_remark_on_pacing(struct diagnosis *diagnosis, const char *what);

/* Whether the time is at least that share of the window. */
static inline bool is_share(const struct diagnosis *diagnosis, uint64_t ns, uint64_t pct)
{
	return ns >= diagnosis->duration_ns / 100 * pct;
}

static inline double share_pct(const struct diagnosis *diagnosis, uint64_t ns)
{
	return 100 * (double)ns / (double)diagnosis->duration_ns;
}

/* Whether that many events in the window pass the rule's count and rate. */
bool is_often(const struct diagnosis *diagnosis, const struct rule *rule, uint64_t count);

/* The process's row in top, or NULL. */
const struct row *top_row(const struct diagnosis *diagnosis, struct process_ref process);

/* The process of a row that may have a thread's name, with the process's own name. */
struct process_ref owner_of(const struct diagnosis *diagnosis, const struct row *row);

/* True of every process if there is no target. */
bool is_in_target(const struct diagnosis *diagnosis, struct process_ref process);
bool is_kernel_thread(const struct diagnosis *diagnosis, struct process_ref process);

/* The share of the window in which its threads ran, where 100 is one CPU. */
double cpu_pct_of(const struct diagnosis *diagnosis, struct process_ref process);

/* Equal for the workers of one service: processes of one name in one cgroup. */
uint64_t program_key(const struct diagnosis *diagnosis, struct process_ref process);
uint64_t program_key_in(const char *comm, const char *cgroup);
bool same_program(const struct diagnosis *diagnosis, struct process_ref a, struct process_ref b);

/* Whether the process is in the cgroup of a row of top's limits. */
bool is_under_limit(const struct diagnosis *diagnosis, struct process_ref process,
		    const struct row *limit);
