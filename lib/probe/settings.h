/* What the common options ask for. */
#pragma once

#include "base/clock.h"
#include "format/format.h"
#include "probe/target.h"

#define DEFAULT_DURATION_NS (10 * NS_PER_S)
#define DEFAULT_KEEP_NS (30 * NS_PER_S)
#define DEFAULT_MAX_ROWS 10000
#define DEFAULT_TEXT_ROWS 20

struct settings {
	uint64_t duration_ns; /* 0 if not given; may be FOREVER */
	uint64_t interval_ns; /* 0 for one report */
	struct target target;

	/* These mean something only to a command, and probe_configure() reads them. */
	struct strings by;
	const char *sort;
	const char *table;
	const char *over;
	struct strings fail_if;
	struct strings until;

	size_t top; /* 0 if not given */
	enum format format;
	const char *output;
	bool wide;
	bool strict;
	bool overhead;
	bool times_hooks;
	bool verbose;
	bool no_boost;
	bool is_part; /* of a command that loads several, so it must be sparing with memory */
	uint32_t max_rows;
	uint64_t keep_ns;   /* 0 if not given */
	uint64_t expire_ns; /* 0 if not given */
	int ready_fd;       /* -1 for none */
};

#define SETTINGS_DEFAULT ((struct settings){ .max_rows = DEFAULT_MAX_ROWS, .ready_fd = -1 })

static inline void settings_free(struct settings *settings)
{
	target_free(&settings->target);
	strings_free(&settings->by);
	strings_free(&settings->fail_if);
	strings_free(&settings->until);
}
