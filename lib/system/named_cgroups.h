/*
 * The cgroups that --unit, --container and --pod name. A unit that restarts gets its old path,
 * which the hooks follow by themselves. A container or pod that is replaced gets a new one beside
 * the old, so the folders that held the first are looked at again during the run.
 */
#pragma once

#include "base/clock.h"
#include "system/cgroup.h"

#define FOLLOW_EVERY_NS (100 * NS_PER_MS)

/* Of successors that exist at one time, counted in each hierarchy. */
#define MOST_SUCCESSORS 1024

enum name_kind {
	NAME_OF_UNIT,
	NAME_OF_CONTAINER,
	NAME_OF_POD,
};

struct name_request {
	enum name_kind kind;
	char *name;
};

/* Copies of a `struct cgroups` share this, so that each sees the successors. */
struct named_cgroups {
	VECTOR(struct name_request) requests;
	struct strings parent_folders; /* in which a successor would appear */
	struct strings parent_paths;   /* of the same, in their hierarchies */
	struct cgroups successors;
};

/* Adds all that have the name now. It is an error if none has. */
int cgroups_add_named(struct cgroups *cgroups, enum name_kind kind, const char *name,
		      struct error *error);

bool cgroups_may_have_successors(const struct cgroups *cgroups);

/* Brings the successors up to date, and calls `tell` for each that has come or gone. */
void cgroups_follow(const struct cgroups *cgroups,
		    void (*tell)(void *context, const struct cgroup *cgroup, bool exists),
		    void *context);

/* Writes " unit NAME" and its like for each request. */
void cgroups_describe_names(const struct cgroups *cgroups, FILE *out);
void named_cgroups_free(struct named_cgroups *named);
