/*
 * The kernel counts throttled time for a cgroup and not for its threads. Following each thread
 * would take work at every switch, so the cgroup's time is divided by how long each waited.
 */
#pragma once

#include "cmd/top/ledger.h"

/* After a walk of the tree: notes which cgroups have a CPU quota. */
void throttling_find_quotas(struct cgroup_tree *tree);

/* Reads how long each was throttled since the last call, and charges that to the ledger's rows. */
void throttling_charge(struct cgroup_tree *tree, struct ledger *ledger);
