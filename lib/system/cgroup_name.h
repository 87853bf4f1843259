/* The one place that turns a cgroup's path into the names that a user knows. */
#pragma once

#define CONTAINER_ID_DIGITS 64
#define SHORT_ID_DIGITS 12

/* Each is NULL where the cgroup is in no such thing. The texts are not cleaned for a terminal. */
struct cgroup_name {
	char *unit;         /* the innermost of systemd's, such as nginx.service */
	char *container;    /* its first 12 digits if no runtime has a name for it */
	char *container_id; /* NULL for LXC, which has none */
	char *pod;          /* its uid if no runtime has a name for it */
	char *namespace;
};

/* From the path alone, which gives only the unit. The caller frees the result. */
char *cgroup_unit(const char *path);

/* This may read a runtime's files, within a deadline; see system/container_names.h. */
struct cgroup_name cgroup_name_of(const char *path);
void cgroup_name_free(struct cgroup_name *name);

/*
 * The cgroup as a sentence would name it: "container api of pod shop/api-7d9f", "pod
 * shop/api-7d9f", "container web", "nginx.service", or else its path. The caller frees the result.
 */
char *cgroup_title(const char *path);

/* Spells a unit's \x2d and its like as the characters that they stand for. The caller frees it. */
char *unit_unescape(const char *name);
