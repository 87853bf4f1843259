/* --mount and --fstype, for the filter of bpf/track/mount.h. */
#pragma once

#include "loader/loader.h"
#include "bpf/abi/path.h"
#include "system/mounts.h"

/* All zero chooses everything. */
struct mount_filter {
	struct strings paths; /* these two are for the options to fill */
	struct strings fstypes;
	struct strings path_fstypes; /* the type of each of `paths` */
	VECTOR(uint32_t) devices;
	struct mounts mounts;
	bool has_foreign_mount; /* one of another mount namespace */
};

/* The parser for --mount, into `struct strings`. Not a LIST: a path may hold commas and spaces. */
int option_mount(void *field, const char *value, struct error *error);

/* Whether it is built in, or its module is loaded. */
bool kernel_has_fstype(const char *fstype);

/* Finds the mounts and checks the types. Needs no rights. */
int mount_filter_resolve(struct mount_filter *filter, struct error *error);

/* Before loading, and after it. */
void mount_filter_configure(const struct mount_filter *filter, struct bpf_object *object,
			    struct mount_choice *choice);
int mount_filter_fill(const struct mount_filter *filter, struct bpf_object *object,
		      struct error *error);

/* Whether a mount point that is too long for the hooks is chosen, or not, unlike the one above it.
 */
bool mount_filter_misjudges_paths(const struct mount_filter *filter);

void mount_filter_free(struct mount_filter *filter);
