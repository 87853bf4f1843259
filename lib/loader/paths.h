/* The paths and mounts that bpf/track/path.h and bpf/track/mount.h saved in one epoch, by id. */
#pragma once

#include "loader/loader.h"
#include "bpf/abi/path.h"

struct mount_name {
	const char *point; /* NULL if it could not be saved */
	char fstype[sizeof(struct fstype_name)];
	uint32_t namespace; /* 0 if rztool sees the same folder at the same point */
};

/* All zero is empty. */
struct paths {
	struct index texts;
	struct index mounts;
};

/* Sizes the maps before loading, for this many ordinary paths in one epoch. */
void paths_configure(const struct probe *probe, struct bpf_object *object,
		     struct path_globals *globals, uint32_t most_paths);

/* Replaces the contents with those of the ended epoch. Call it before loader_read(). */
int paths_read(struct paths *paths, const struct probe *probe, struct bpf_object *object,
	       struct path_globals *globals, struct error *error);

/* Both return NULL for an id that was not saved. */
const char *paths_text(const struct paths *paths, uint64_t id);
const struct mount_name *paths_mount(const struct paths *paths, uint64_t id);

void paths_free(struct paths *paths);
