/*
 * PROGRAM and its descendants. The kernel ends the perf events of one that runs a set-id program,
 * and its children then inherit none. Perf's own records of execs and exits show when that happens.
 *
 * For that, each task inherits one more perf event for each CPU, and each CPU has a ring.
 */
#pragma once

#include "bpf/abi/abi.h"
#include "base/index.h"
#include "base/memory.h"

/* What procfs knows of the whole family, whether perf counts it or not. */
struct family_totals {
	uint64_t cpu_ns;
	uint64_t minor_faults;
	uint64_t major_faults;
};

struct family_ring;

/* All zero is empty. */
struct family {
	VECTOR(struct family_ring) rings; /* one for each CPU */
	struct index counted;             /* the processes that have events */
	struct family_totals before;      /* at the report's start */
	char uncounted_name[COMM_SIZE];   /* of the latest program that lost its events */
	bool has_uncounted;               /* a process without events may be running */
	bool has_overflowed;
};

/* What became of the family in one report. */
struct family_news {
	bool has_uncounted;
	bool may_be_incomplete; /* records were lost, so there may have been such a process */
	bool has_totals;
	struct family_totals growth;
};

/* Before PROGRAM starts. Returns 0 or an errno. */
int family_open(struct family *family);
void family_collect(struct family *family);
struct family_news family_end_report(struct family *family);
void family_free(struct family *family);
