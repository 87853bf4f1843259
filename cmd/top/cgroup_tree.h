/* The cgroups of the controllers that set limits, in v1 or v2, as their folders show them. */
#pragma once

#include "base/index.h"
#include "base/memory.h"
#include "bpf/top/abi.h"

/* A cgroup under one controller. In v2 a folder has a node for each that is enabled in it. */
struct cgroup_node {
	enum top_controller controller;
	uint32_t id;
	bool is_v2;
	bool is_new;       /* it was made since the walk before, so its counters began at 0 */
	bool holds_target; /* or has held it during the run */
	struct cgroup_node *parent;
	char *folder;
	char *path;
	uint32_t walk; /* that last found it */

	/* These are for cgroup_limits.c and throttling.c to fill in. */
	uint64_t memory_limit; /* 0 for none */
	uint64_t memory_used;  /* without the page cache */
	bool has_quota;
	bool has_throttled_total;
	uint64_t throttled_total_ns;
	uint64_t throttled_ns; /* in this report */
	uint64_t waited_ns;    /* by all threads at or below it, in this report */
};

struct cgroup_tree {
	VECTOR(struct cgroup_node *) nodes; /* parents come first */
	struct index by_id;
	struct index wanted;
	uint32_t walk;
	bool counts_refusals_at_forker; /* v2 is mounted with pids_localevents */
};

/* Finds the cgroups that exist now. Those that it knew keep their nodes. */
void cgroup_tree_walk(struct cgroup_tree *tree);

/* NULL if there is none. `id` is the low half of the cgroup's. */
struct cgroup_node *cgroup_tree_find(const struct cgroup_tree *tree, enum top_controller controller,
				     uint32_t id);

/* Notes the cgroups of a thread of the target, which a later walk may be the first to find. */
void cgroup_tree_want(struct cgroup_tree *tree, const __u32 ids[TOP_CONTROLLERS]);

/* Sets holds_target in those that were noted since the last call, and in their ancestors. */
void cgroup_tree_mark_wanted(struct cgroup_tree *tree);

/* The node at or above this one that has the lowest memory limit, or NULL. */
const struct cgroup_node *cgroup_lowest_memory_limit(const struct cgroup_node *node);

void cgroup_tree_free(struct cgroup_tree *tree);
