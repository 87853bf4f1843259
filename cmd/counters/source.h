/* One origin at work: its open files or perf groups, its devices, and their series. */
#pragma once

#include "cmd/counters/own_io.h"
#include "cmd/counters/perf.h"
#include "cmd/counters/selection.h"
#include "cmd/counters/series.h"
#include "cmd/counters/stacking.h"

#define DEVICE_CHECK_NS NS_PER_S

/* The last reading of a device, or of a whole file. */
struct device {
	struct record last;
	struct series *series[MOST_PICKS]; /* NULL where no row is wanted */
	uint64_t pass;                     /* in which it was last seen */
	bool is_in_sum;
	bool has_rows;
};

/* One descriptor to read. A source has one for each task, cgroup or CPU that it adds up. */
struct feed {
	int fd; /* -1 for perf */
	struct perf_group group;
	struct bytes text;
	size_t enough; /* its beginning holds all that is wanted; 0 to read it whole */
	int cause;     /* the errno of the latest read */
	bool was_read;
	uint64_t enabled_ns; /* of its perf events, at the latest reading */
	bool has_ended;      /* it is closed, because what it counted has gone */
	struct device whole;

	/* What it is of, so that it can be opened again. */
	size_t place;        /* among the source's places */
	int cpu;             /* of perf events; -1 for a task's */
	pid_t process;       /* of a whole process's file; otherwise 0 */
	uint64_t started_ns; /* of that process */
	struct own_io *own_io;
};

/* A cgroup that a source reads or, without a folder, the machine that it counts on each CPU. */
struct source_place {
	char *folder;
	ino_t inode; /* 0 while the cgroup does not exist */
};

/* What the devices and feeds of one pass add up to. */
struct pass_sum {
	int64_t amounts[MOST_PICKS];
	uint32_t present;
	unsigned int devices;
};

struct source {
	const struct origin *origin;
	const struct selection *selection;
	unsigned int scope;
	uint64_t tick_ns;
	char *label; /* for notes */

	const struct counter *counters[MOST_PICKS]; /* by pick */
	char *absences[MOST_PICKS];                 /* why one could not be opened, or NULL */
	struct series *series[MOST_PICKS];          /* of the machine or the target */
	struct parser parser;
	VECTOR(struct feed) feeds;
	VECTOR(struct source_place) places;
	uint64_t next_check_ns; /* for CPUs that have come online, or links that have changed */
	VECTOR(struct device *) devices;
	struct links *links; /* NULL unless the devices are links, and are added up */
	bool has_new_devices;
	size_t next_device; /* files keep their order, so this is nearly always the one */

	uint64_t pass;
	uint64_t least_ns; /* between two passes */
	uint64_t quickest_ns;
	uint64_t before_ns, now_ns;
	unsigned int cpus;
	struct pass_sum sum;
	bool user_only;
	bool is_multiplexed;

	/* Of the current report. */
	uint64_t report_start_ns;
	uint64_t dropped;
	uint64_t missed; /* samples lost otherwise, for which `gap`, `cause` or `unread` accounts */
	const char *gap; /* a note on what is missing from its figures, or NULL */
	char *why_unknown;   /* why it has no figures, or NULL */
	uint64_t enabled_ns; /* of its perf events */
	uint32_t unread;     /* as bits: picks that some pass did not find */
	bool was_damaged;
	int cause;
};

static inline bool source_measures(const struct source *source, size_t pick)
{
	return !source->absences[pick];
}

void source_add_counter(struct source *source, const struct counter *counter);

/* Whether it is read less often than it could be, to save CPU time. */
bool source_is_spared(const struct source *source);

/* Once the feeds are open: makes the series, and takes a first reading. */
void source_prepare(struct source *source);

/* Why the latest reading lacks the counter, or NULL if it has it. The caller frees it. */
char *source_why_absent(const struct source *source, size_t pick);

/* Reads it, if it is due or `must`. */
void source_sample(struct source *source, bool must);

/* Adds a feed whose counts began after the latest pass, so that its first reading counts whole. */
void source_add_new_feed(struct source *source, struct feed feed);

/* Takes the reason. The current report then has no figures from this source. */
void source_forget_report(struct source *source, char *reason);

/* After the report's last sample: forgets it if the source has failed, or had no turn on the PMU.
 */
void source_end_report(struct source *source);

/* Makes the next pass the first, against which all is counted. */
void source_rewind(struct source *source);

/* Also forgets the devices that have gone. */
void source_start_report(struct source *source);

/* It stays among the feeds, and adds nothing more. */
void feed_end(struct feed *feed);
void source_close_feeds(struct source *source);
void source_free(struct source *source);
