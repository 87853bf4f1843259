/* Which functions of which filesystems bpf/fslat/fs_layer.h is attached to. */
#pragma once

#include "bpf/fslat/abi.h"
#include "cmd/fslat/fentry.h"
#include "cmd/fslat/mount_filter.h"

/* All zero is empty. */
struct fs_layer {
	bool is_named[MOST_FILESYSTEMS]; /* by --mount or --fstype */
	bool names_any;
	uint32_t magics[MOST_FILESYSTEMS]; /* of those that are timed, up to a 0 */
	struct strings notes;
	struct fentry_hooks hooks;
};

/* Refuses a chosen mount or type that this layer does not know. Needs no rights. */
int fs_layer_choose(struct fs_layer *layer, const struct mount_filter *filter, struct error *error);

/* Finds the functions of the wanted operations. Then come fentry_prepare() and loader_load(). */
int fs_layer_find(struct fs_layer *layer, const bool wants[OPS], struct error *error);
int fs_layer_attach(struct fs_layer *layer, bool verbose, struct error *error);

/* Adds what was lost, and what is not covered, to a report. */
void fs_layer_read(struct fs_layer *layer, struct report *report);

void fs_layer_free(struct fs_layer *layer);
