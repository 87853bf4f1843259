/* From the ledger to the table `rows`. */
#pragma once

#include "cmd/top/ledger.h"
#include "probe/probe.h"

/* Also sets the tasks' part of the total. It may reorder the ledger's rows. */
void top_add_rows(struct probe *probe, struct ledger *ledger, const struct cgroup_tree *cgroups,
		  struct report *report);
