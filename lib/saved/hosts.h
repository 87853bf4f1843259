/* The hosts that reports came from, and when each was measured. */
#pragma once

#include "base/period.h"
#include "report/table.h"

struct host {
	char *name;             /* NULL for a report that was itself merged from several hosts */
	struct periods periods; /* in order; the intervals of a run make one */
	uint64_t measured_ns;
	uint64_t arrived_ns; /* the part of that in the latest report to name it */
	struct row *total;
};

/* All zero is empty. */
struct hosts {
	VECTOR(struct host *) all;
	struct index by_name;
};

/* Adds the host unless it is there. One without a name is always new. */
struct host *hosts_add(struct hosts *hosts, const char *name);
struct host *hosts_find(const struct hosts *hosts, const char *name);
size_t hosts_count(const struct hosts *hosts);
void hosts_sort(struct hosts *hosts);
void hosts_free(struct hosts *hosts);

/* Records a window in which it was measured. Returns how much of that was covered already. */
uint64_t host_cover(struct host *host, uint64_t start_ns, uint64_t duration_ns);
