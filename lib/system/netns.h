/* Network namespaces, and how many TCP segments each has sent. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct netns {
	uint32_t inode;
	pid_t pid;   /* a process in it, or 0 */
	char *mount; /* where it is mounted, or NULL */

	/* For a meter. */
	bool has_segments;
	bool has_growth;
	uint64_t segments; /* OutSegs plus RetransSegs */
	uint64_t growth;   /* since the reading before */
	uint64_t resent;   /* RetransSegs alone */
};

struct netns_list {
	struct netns *items;
	size_t count;
	size_t capacity;
};

/* Those that a visible process is in, or that are mounted. It keeps none of them alive. */
void netns_list_read(struct netns_list *list);
struct netns *netns_list_find(const struct netns_list *list, uint32_t inode);
void netns_list_free(struct netns_list *list);

/* Takes a name of `ip netns`, a path, or an inode number, bare or as net:[NUMBER]. */
int netns_resolve(const char *name, uint32_t *inode, struct error *error);

struct netns_meter {
	struct netns_list namespaces;
	uint64_t resent; /* since the reading before, in namespaces that were read both times */
	size_t missed;   /* how many ended since the reading before, or could not be read */
};

/* Reads the chosen namespaces, or all if none is. One without a process takes CAP_SYS_ADMIN. */
void netns_meter_read(struct netns_meter *meter, const uint32_t *chosen, size_t chosen_count);

/* From /proc/net/snmp: OutSegs plus RetransSegs, and the latter. False if it is malformed or cut.
 */
bool snmp_parse_tcp_segments(const char *text, uint64_t *segments, uint64_t *resent);
