/* Loads the hooks, and feeds their records to the tracker in the order of time. */
#pragma once

#include "probe/probe.h"
#include "cmd/waits/tracker.h"
#include "cmd/waits/waiter_stacks.h"

/* All zero is closed. */
struct feed {
	struct tracker tracker;
	struct waits_bpf *skel;
	struct ring_buffer *ring;
	struct bpf_link *closing_scan; /* these two are NULL until the first report */
	struct bpf_link *owners;
	struct error scan_failure;
	struct waiter_stacks stacks;

	uint64_t boundary;    /* records from this time on belong to the next window */
	struct bytes later;   /* and wait here */
	struct bytes scanned; /* the records of the scan that closed the window */
	size_t budget;        /* of bytes, for one emptying of the ring */

	uint64_t paced_at;
	uint64_t records_since_pacing;
	uint64_t longest_brief_ns; /* the highest limit for brief waits in this window */
};

/* `scan` must call feed_scan(), which takes the place of the loader's scan at the end of a window.
 */
int feed_open(struct feed *feed, struct probe *probe, bool (*scan)(struct probe *probe),
	      struct error *error);
bool feed_scan(struct feed *feed, const struct probe *probe);
void feed_begin(struct feed *feed, struct probe *probe);
void feed_tick(struct feed *feed, struct probe *probe);

/* Takes all that belongs to the window that ended at `end`, and finds the holders of open waits. */
int feed_end_window(struct feed *feed, uint64_t end, struct error *error);

/* After the report has been filled. */
void feed_next_window(struct feed *feed, uint64_t start);

/* Whether the window had so many waits that more than the usual ones counted as brief. */
bool feed_was_paced(const struct feed *feed);
void feed_close(struct feed *feed);
