/* The devices of a source: which of them have rows, and which are added up. */
#pragma once

#include "cmd/counters/source.h"

/* The time that one sample of the counter must span; 0 for a tick. */
uint64_t source_period_of(const struct source *source, const struct counter *counter);

/* NULL if no row is wanted. The device is "" for the machine or the target. */
struct series *source_new_series(const struct source *source, size_t pick, const char *device);

bool source_sums_devices(const struct source *source);

/* Whether it has rows beside those of its devices. */
bool source_has_own_rows(const struct source *source);

/* Whether a row depends on the device. */
bool source_watches(const struct source *source, const struct device *device);

/* Adds the device if it is new. */
struct device *source_find_device(struct source *source, const char *name);

/* A device's first reading adds nothing, so this can wait until the pass has met them all. */
void source_choose_devices_to_sum(struct source *source);

void device_free(struct device *device);
