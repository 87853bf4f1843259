/* A process, as a finding names it. */
#pragma once

#include <sys/param.h>
#include <sys/types.h>

#include "cmd/triage/cells.h"

struct process_ref {
	pid_t pid;           /* 0 outside our pid namespace */
	const char *comm;    /* NULL for nobody; it belongs to a report */
	uint64_t started_ns; /* 0 if unknown */
};

/* Returned by value, like a `struct word`. */
struct phrase {
	char text[256];
};

/* From the columns pid, comm and started_ns. NULL gives nobody. */
struct process_ref row_process(const struct row *row);

/* From the columns ROLE_pid and ROLE_comm. */
struct process_ref role_process(const struct row *row, const char *role);

/* "api (8183)" */
struct phrase show_process(struct process_ref process);

bool same_process(struct process_ref a, struct process_ref b);
bool same_name(struct process_ref a, struct process_ref b);
