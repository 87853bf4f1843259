/* Finding the cgroups that --cgroup names, and those that a thread is in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct cgroup {
	unsigned int hierarchy; /* as /proc/PID/cgroup numbers it; 0 for v2 */
	uint64_t id;            /* when it was named; one that is made again has another */
	char *path;             /* its mount's root, as /proc spells that, and then `inside` */
	char *directory;
	const char *inside;   /* the end of `directory`, past the mount point */
	char *namespace_root; /* see cgroup_namespace_root() */
};

struct cgroups {
	struct cgroup *items;
	size_t count;
	size_t capacity;
};

/*
 * Takes a directory, a path within the hierarchies, or a whole line of /proc/PID/cgroup. A path
 * that several hierarchies have adds them all.
 */
int cgroups_add(struct cgroups *cgroups, const char *name, struct error *error);

/* Whether the thread is in one of them, or below. */
bool cgroups_hold(const struct cgroups *cgroups, pid_t pid, pid_t tid);
void cgroups_free(struct cgroups *cgroups);
