/* The mounts of a mount namespace. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

struct mount {
	int id;
	dev_t device;
	const char *root; /* the folder of the filesystem that is mounted */
	const char *point;
	const char *type;
	const char *source;
	const char *options; /* of the filesystem */
	char *line;          /* holds the texts above */
};

struct mounts {
	struct mount *items;
	size_t count;
	size_t capacity;
};

/* Reads a mountinfo file, skipping lines that it cannot parse. Returns -1 with errno. */
int mounts_read(struct mounts *mounts, const char *path);
void mounts_free(struct mounts *mounts);
