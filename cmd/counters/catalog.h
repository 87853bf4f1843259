/* Every counter that rztool knows, and where each is read. */
#pragma once

#include "base/clock.h"
#include "system/procfs.h"

/* procfs gives CPU time in these, whatever the kernel's own tick is. */
#define USER_TICK_NS (10 * NS_PER_MS)

/* Over this long, less the timer's slack, rounding to ticks is under a quarter of a CPU. */
#define TICKS_PERIOD_NS (100 * NS_PER_MS)

enum counter_kind {
	KIND_EVENTS, /* these three only grow, and a sample is how fast */
	KIND_BYTES,
	KIND_TIME,
	KIND_LEVEL, /* these two are read as they stand */
	KIND_SIZE,
	KIND_RATIO, /* the second counter of its source, over the first */
	KINDS,
};

extern const char *const kind_units[KINDS];

enum {
	HEADLINE = 1 << 0,   /* text shows it first */
	TROUBLE = 1 << 1,    /* even a few are a burst */
	ON_REQUEST = 1 << 2, /* costs too much, or says too little, for the default set */
	IN_TICKS = 1 << 3,
	IN_PAGES = 1 << 4,
	IS_REST = 1 << 5,     /* the time that its columns do not account for */
	COUNTS_US = 1 << 6,   /* the reader is always one of them */
	KERNEL_ONLY = 1 << 7, /* perf would count none in user mode */
};

struct counter {
	const char *name;
	enum counter_kind kind;
	unsigned int flags;
	struct pick pick; /* for perf, `columns` is the event's config */
	uint64_t factor;  /* to bytes or nanoseconds */
	const char *help;
};

enum scope {
	SCOPE_MACHINE = 1 << 0,
	SCOPE_PROCESS = 1 << 1,
	SCOPE_THREAD = 1 << 2,
	SCOPE_PROGRAM = 1 << 3,
	SCOPE_CGROUP = 1 << 4,
};

enum devices {
	DEVICES_NONE,
	DEVICES_CPUS, /* the file has the machine's figure too */
	DEVICES_DISKS,
	DEVICES_LINKS,
	DEVICES_PERF,
};

/* What one read gives: a file, or a group of perf events. */
struct origin {
	const char *file; /* below /proc, the task's folder or the cgroup's; NULL for perf */
	enum syntax syntax;
	uint32_t perf_type;
	unsigned int scopes;
	enum devices devices;
	const char *controller; /* of a cgroup's file, if it is of v1 */
	uint64_t period_ns;     /* the shortest that it is true over */
	uint64_t spared_ns; /* its period in a run with default options, if it is costly to read */
	bool has_children;  /* a process's file includes those that it has waited for */
	const struct counter *counters;
};

/* Ends with an entry without counters. Of two counters with one name, the later is the fallback. */
extern const struct origin origins[];

static inline bool kind_grows(enum counter_kind kind)
{
	return kind <= KIND_TIME;
}

static inline bool kind_is_level(enum counter_kind kind)
{
	return kind == KIND_LEVEL || kind == KIND_SIZE;
}

static inline bool origin_serves(const struct origin *origin, unsigned int scope)
{
	return (origin->scopes & scope) == scope;
}
