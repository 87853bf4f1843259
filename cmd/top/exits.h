/* The table `exits`: the processes that ended, by name, cgroup and cause. */
#pragma once

#include "cmd/top/cgroup_tree.h"
#include "loader/loader.h"

struct exits {
	size_t max_rows;
	uint32_t latest_epoch; /* in which any process ended, and its hook saved a cgroup's path */
	struct index groups;   /* of the ended epoch and the live one */
	struct index output;   /* by process: what its exited threads wrote */
	/* The processes that ended lately, with the keys of their groups. The first is the newer.
	 */
	struct index ended[2];
};

/* Takes the exit of any thread. */
void exits_enter(struct exits *exits, const struct event_head *event);

/* Moves those of the ended epoch into the table. */
void exits_read(struct exits *exits, struct loader *loader, const struct cgroup_tree *cgroups,
		struct table *table);
void exits_free(struct exits *exits);
