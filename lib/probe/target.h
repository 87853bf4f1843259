/* Which tasks to measure. Pids and tids add up; the other kinds narrow the choice. */
#pragma once

#include "base/memory.h"
#include "system/cgroup.h"
#include "system/process.h"

struct target {
	struct pids pids;
	struct pids tids;
	struct strings comms;
	struct cgroups cgroups;
	char **program; /* NULL without one */
};

/* Both check that each task exists. */
int target_add_pids(struct target *target, const char *list, struct error *error);
int target_add_tids(struct target *target, const char *list, struct error *error);
int target_add_comm(struct target *target, const char *pattern, struct error *error);

bool target_is_everything(const struct target *target);

/* Whether the user chose processes or threads, and not just the cgroups around them. */
static inline bool target_names_processes(const struct target *target)
{
	return target->pids.count || target->tids.count || target->comms.count || target->program;
}

/* How many leading bytes of a name a --comm pattern fixes, counting the NUL of a whole name. */
size_t comm_pattern_length(const char *pattern);
bool target_wants_comm(const struct target *target, const char *comm);

/* For the title of a report. The caller frees it. */
char *target_describe(const struct target *target);
void target_free(struct target *target);
