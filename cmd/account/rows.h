/* From costs to the rows of a report. */
#pragma once

#include "cmd/account/cost.h"
#include "report/table.h"

/* Whose cost it is. */
struct owner {
	struct task_info process;
	uint64_t thread; /* as in struct thread_record */
	uint32_t tid;
	char thread_comm[COMM_SIZE];
};

/* The slowest actions of a name, and those around its median. */
struct cohorts {
	struct cost tail;
	struct cost median;
};

struct owner owner_of_reading(const struct thread_record *reading);

/* The time in one of the parts of parts.h. */
uint64_t usage_part(const struct usage *usage, int part);

void row_set_owner(struct row *row, const struct owner *owner);

/* For a row that has its cost. */
void row_add_work(struct row *row, const struct work_time *work);

/* `unmeasured` is the probe's. `cohorts` may be NULL. */
void row_set_cost(struct row *row, const struct cost *cost, const struct cohorts *cohorts,
		  unsigned int unmeasured);
