/*
 * The table `limits`. Each source adds every limit that it knows, and limits.c picks those worth
 * listing. A reading takes many files, so frequent reports share one.
 */
#pragma once

#include "cmd/top/cgroup_tree.h"
#include "cmd/top/processes.h"
#include "report/report.h"

#define LISTED_FROM_PCT 50
#define MOST_LISTED_FILES 5

enum resource {
	RESOURCE_FILES,
	RESOURCE_TASKS,
	RESOURCE_MEMORY,
	RESOURCE_SPACE,
	RESOURCE_INODES,
	RESOURCE_PORTS,
	RESOURCE_CONNTRACK,
	RESOURCE_IO,
	RESOURCE_DIRTY,
	RESOURCES,
};

/* A count that may be unknown. */
struct amount {
	bool is_known;
	uint64_t value;
};

#define KNOWN(count) ((struct amount){ true, (count) })

struct limit {
	enum resource resource;
	const char *object;
	const char *setting;
	const char *unit; /* NULL for a count */
	const char *cgroup;
	const char *device;
	uint32_t namespace; /* 0 for rztool's own */
	uint64_t used;
	uint64_t limit;
	struct amount refusals;
	const struct process *holder;
	struct amount holder_used;
};

struct space;

struct limits {
	bool has_target;
	struct cgroup_tree cgroups;
	struct table *table; /* of the latest reading */
	struct strings notes;
	struct row *fullest[RESOURCES]; /* of those that are not in the table anyway */

	/* Only during a reading. */
	const struct processes *processes;
	const struct open_file *open_files;
	size_t open_file_count;
	uint64_t span_ns; /* since the reading before */

	uint64_t read_at;
	struct index counters[2]; /* of this reading, and of the one before */
	struct space *space;
};

/* Takes the first readings of the counters. */
void limits_begin(struct limits *limits, const struct layout *layout,
		  const struct processes *processes);

/* The caller has walked `cgroups`. `open_files` is what bpf/top/open_files.h wrote. */
void limits_read(struct limits *limits, const struct processes *processes,
		 const struct bytes *open_files);

/* Copies the latest reading. Its counts go to the first report alone. */
void limits_report(struct limits *limits, struct report *report);
void limits_free(struct limits *limits);

/* The rest is for the sources. */

/* Returns the row for further columns, or NULL if it will not be listed. */
struct row *limits_add(struct limits *limits, const struct limit *limit);

/* How much a counter grew since the reading before. `is_new` says that it began at 0 since then. */
struct amount limits_growth(struct limits *limits, uint64_t key, uint64_t count, bool is_new);

bool limits_concern(const struct limits *limits, const struct process *process);
void limits_note(struct limits *limits, const char *format, ...) PRINTF_LIKE(2);

/* The kernel's name of a block device, such as sda1, or else its numbers. */
struct word device_name(unsigned int major, unsigned int minor);

void cgroup_limits_read(struct limits *limits);
void process_limits_read(struct limits *limits);
void machine_limits_read(struct limits *limits);
void conntrack_limits_read(struct limits *limits);
void port_limits_read(struct limits *limits);
void space_limits_read(struct limits *limits);
void space_free(struct space *space);
