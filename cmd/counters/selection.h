/* Which counters and devices were asked for. A pattern is NAME or NAME:DEVICE, with wildcards. */
#pragma once

#include "base/memory.h"
#include "cmd/counters/catalog.h"

struct selection {
	struct strings patterns; /* none for the default set */
	struct strings needed;   /* by limits; without a device, these mean the machine's row */
	bool by_device;
	bool is_default; /* no counters, rate or limits were asked for */
};

/* Whether it names the counter, or a group that the counter is in, as `net` does. */
bool pattern_has_name(const char *pattern, const char *name);

/* The part after the colon, or NULL. */
const char *pattern_device(const char *pattern);

/* The first counter that the pattern names, in this scope or, for 0, in any. */
const struct counter *pattern_find(const char *pattern, unsigned int scope);

/* Status 2, with the counters of the scope. */
int fail_unknown_counter(const char *pattern, unsigned int scope, struct error *error);

bool selection_has_counter(const struct selection *selection, const struct counter *counter);

/* `device` is empty for the row of the machine or the target. */
bool selection_has_row(const struct selection *selection, const struct counter *counter,
		       const char *device);
