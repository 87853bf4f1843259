/*
 * Which disks and links carry traffic that others carry too, and so stay out of the machine's sum.
 *
 * Links are listed by netlink, so /sys need not be that of the network namespace. They are listed
 * again as soon as one appears, and within a second of any other change.
 */
#pragma once

#include <stdbool.h>

#include "base/index.h"

/* `disks` holds the hash_text() of every name in diskstats. */
bool disk_is_stacked(const char *name, const struct index *disks);

/* Adds a name to such an index. */
void disk_index_add(struct index *disks, const char *name);

/* The links of our network namespace. Netlink is asked, because /sys may show another's. */
struct links {
	int news;             /* a socket that hears of every change, or -1 */
	int cause;            /* the errno of the latest attempt to list them */
	struct index by_name; /* of struct link */
};

void links_open(struct links *links);

/*
 * Lists them again if any has changed, and returns whether one has. `has_changed` is what the
 * caller knows: a new link shows in /proc/net/dev before the kernel announces it.
 */
bool links_refresh(struct links *links, bool has_changed);

/* Leaves `*is_stacked` as it is for a link that has gone. */
void links_tell_stacked(const struct links *links, const char *name, bool *is_stacked);
void links_close(struct links *links);
