/* The one place where a cgroup enters a row of the standard tables. */
#pragma once

#include "report/table.h"

/* Sets those of its path, unit, container and pod that the row shows. NULL is no cgroup. */
void row_set_cgroup(struct row *row, const char *path);

/* A hash of what such a row would show: equal for two cgroups whose rows merge. */
uint64_t cgroup_row_key(const struct layout *layout, const char *path);
