#include "cmd/counters/devices.h"

#include <stdlib.h>
#include <string.h>

uint64_t source_period_of(const struct source *source, const struct counter *counter)
{
	/* Each file of a sum is rounded by itself. */
	if (counter->flags & IN_TICKS)
		return TICKS_PERIOD_NS * (source->feeds.count ? source->feeds.count : 1);
	return source_is_spared(source) ? source->origin->spared_ns : source->origin->period_ns;
}

struct series *source_new_series(const struct source *source, size_t pick, const char *device)
{
	const struct counter *counter = source->counters[pick];

	if (!selection_has_row(source->selection, counter, device))
		return NULL;

	struct series *series = xcalloc(1, sizeof(*series));

	series_init(series, counter, source_period_of(source, counter), source->tick_ns);
	series->cpus = source->scope == SCOPE_MACHINE;
	series_start_report(series, source->report_start_ns);
	return series;
}

bool source_sums_devices(const struct source *source)
{
	return source->origin->devices != DEVICES_CPUS;
}

static struct device *new_device(struct source *source, const char *name)
{
	struct device *device = xcalloc(1, sizeof(*device));

	snprintf(device->last.device, sizeof(device->last.device), "%s", name);
	device->is_in_sum = source_sums_devices(source);
	source->has_new_devices = true;
	for (size_t i = 0; i < source->parser.pick_count; i++) {
		if (source_measures(source, i) && !source->counters[i]->pick.key)
			device->series[i] = source_new_series(source, i, name);
		device->has_rows |= device->series[i] != NULL;
	}
	VECTOR_ADD(source->devices, device);
	return device;
}

bool source_has_own_rows(const struct source *source)
{
	for (size_t i = 0; i < source->parser.pick_count; i++)
		if (source->series[i])
			return true;
	return false;
}

bool source_watches(const struct source *source, const struct device *device)
{
	return device->has_rows || (device->is_in_sum && source_has_own_rows(source));
}

static void choose_links_to_sum(struct source *source)
{
	for (size_t i = 0; i < source->devices.count; i++) {
		struct device *device = source->devices.items[i];
		bool is_stacked = !device->is_in_sum;

		links_tell_stacked(source->links, device->last.device, &is_stacked);
		device->is_in_sum = !is_stacked;
	}
}

static void choose_disks_to_sum(struct source *source)
{
	struct index disks = { 0 };

	for (size_t i = 0; i < source->devices.count; i++)
		disk_index_add(&disks, source->devices.items[i]->last.device);
	for (size_t i = 0; i < source->devices.count; i++) {
		struct device *device = source->devices.items[i];

		if (device->is_in_sum && disk_is_stacked(device->last.device, &disks))
			device->is_in_sum = false;
	}
	index_free(&disks, NULL);
}

void source_choose_devices_to_sum(struct source *source)
{
	if (source->links && (source->has_new_devices || source->now_ns >= source->next_check_ns)) {
		source->next_check_ns = source->now_ns + DEVICE_CHECK_NS;
		if (links_refresh(source->links, source->has_new_devices))
			choose_links_to_sum(source);
	}
	if (source->origin->devices == DEVICES_DISKS && source->has_new_devices)
		choose_disks_to_sum(source);
	source->has_new_devices = false;
}

struct device *source_find_device(struct source *source, const char *name)
{
	for (size_t i = 0; i < source->devices.count; i++) {
		size_t at = (source->next_device + i) % source->devices.count;

		if (strcmp(source->devices.items[at]->last.device, name) == 0) {
			source->next_device = at + 1;
			return source->devices.items[at];
		}
	}
	return new_device(source, name);
}

void device_free(struct device *device)
{
	for (size_t i = 0; i < MOST_PICKS; i++)
		series_free(device->series[i]);
	free(device);
}
