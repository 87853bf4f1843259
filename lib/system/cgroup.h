/* Finding the cgroups that --cgroup names, and those that a thread is in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

struct cgroup {
	unsigned int hierarchy; /* as /proc/PID/cgroup numbers it; 0 for v2 */
	uint64_t id;            /* when it was named; one that is made again has another */
	char *path;             /* its mount's root, as /proc spells that, and then `inside` */
	char *directory;
	char *options;        /* of its mount; in v1 they name the controllers */
	const char *inside;   /* the end of `directory`, past the mount point */
	char *namespace_root; /* see cgroup_namespace_root() */
	bool is_named;        /* it was chosen as a unit, container or pod */
};

struct cgroups {
	struct cgroup *items;
	size_t count;
	size_t capacity;
	struct named_cgroups *named; /* see system/named_cgroups.h; may be NULL */
};

/*
 * Takes a directory, a path within the hierarchies, or a whole line of /proc/PID/cgroup. A path
 * that several hierarchies have adds them all.
 */
int cgroups_add(struct cgroups *cgroups, const char *name, struct error *error);

/* Whether the thread is in one of them, or below. */
bool cgroups_hold(const struct cgroups *cgroups, pid_t pid, pid_t tid);

/*
 * Lists the folder of each cgroup that no other holds, in a controller's v1 hierarchy or, for NULL,
 * in v2. Returns false, and no folder, if any of them is not in that hierarchy.
 */
bool cgroups_list_folders(const struct cgroups *cgroups, const char *controller,
			  struct strings *folders);
void cgroup_free(struct cgroup *cgroup);
void cgroups_free(struct cgroups *cgroups);

/*
 * The path of a thread's cgroup for a controller, in v1 or v2. For NULL it is the one that rows
 * show, as bpf/core/task_identity.h chooses it. Returns NULL if the thread has gone; otherwise the
 * caller frees it.
 */
char *cgroup_of_thread(pid_t pid, pid_t tid, const char *controller);
