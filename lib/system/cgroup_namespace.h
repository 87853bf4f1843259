/*
 * In a cgroup namespace the kernel spells paths from the namespace's root, with "/.." for each step
 * above it. A hierarchy that was mounted outside shows more, and its root is spelled "/../..".
 */
#pragma once

#include <stdbool.h>

#include "system/mounts.h"

bool in_cgroup_namespace(void);

/*
 * Where the namespace's root lies in such a mount, such as "/system.slice/box.scope". `own_path` is
 * rztool's cgroup in that hierarchy. NULL for any other mount. The caller frees it.
 */
char *cgroup_namespace_root(const struct mount *mount, const char *own_path);

/* Joins such a root and a path that the kernel spelled. NULL if that leads out of the mount. */
char *cgroup_namespace_resolve(const char *root, const char *path);
