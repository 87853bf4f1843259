/* Follows the graph's edges, and decides which waits hold up work and which are idle. */
#pragma once

#include "cmd/waits/tracker.h"

#define MOST_HOPS 8

/* A node's way to its root. */
struct path {
	const struct node *hops[MOST_HOPS];
	double shares[MOST_HOPS]; /* of the first hop's time */
	size_t count;
	const struct edge *root; /* NULL if the last hop is the root */
	double root_share;
};

/* Sets the last fields of each node. */
void judge(struct tracker *tracker);

/* After judge(). */
struct path path_from(const struct node *node);

/* Also for a wait without a node. */
bool is_idle(const struct node *node, const struct wait *wait);
