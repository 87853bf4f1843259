/*
 * The names of containers and pods, from the files of their runtimes. No runtime is called, and
 * nothing but the names is kept, because those files hold secrets. A worker reads them, since they
 * may lie on the disk that has stalled. Only the main thread may call these.
 */
#pragma once

#include <stdbool.h>

/* Each is NULL if it is not known. */
struct runtime_names {
	char *container;
	char *pod;
	char *namespace;
};

/* Both return what stays valid until the next call of either, and never NULL. */
const struct runtime_names *container_names(const char *id);
const struct runtime_names *pod_names(const char *uid);

/* Whether names may be missing because a file has not answered. */
bool container_names_are_late(void);
