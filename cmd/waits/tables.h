/* From the judged graph to the tables of a report. */
#pragma once

#include "probe/probe.h"
#include "cmd/waits/judge.h"
#include "cmd/waits/waiter_stacks.h"

/* `rows`, `events` and `in_flight`. */
void tables_fill(struct probe *probe, struct report *report, struct tracker *tracker,
		 struct waiter_stacks *stacks, uint64_t end);

void chains_fill(struct report *report, const struct tracker *tracker, uint64_t window_ns);

/* The node's chain as the frames of a stack. The caller frees it. */
char *chain_frames(const struct node *node, const struct wait *wait);

/* As wait_fill(), with what the node adds. The node may be NULL. */
void node_fill(const struct node *node, const struct wait *wait, struct row *row, int first);
