#include "cmd/top/sensors.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "system/file.h"
#include "cmd/top/columns.h"

/* Firmware can take milliseconds to answer, so quicker reports repeat the last reading. */
#define SHORTEST_PERIOD_NS (250 * NS_PER_MS)

/* What drivers give for a sensor that is switched off lies outside these. */
#define COLDEST_CELSIUS (-100)
#define HOTTEST_CELSIUS 200

static void add_sensors(struct sensors *sensors, enum sensor_kind kind, const char *folder,
			const char *pattern)
{
	struct strings paths = { 0 };

	file_list(&paths, "%s/%s", folder, pattern);
	for (size_t i = 0; i < paths.count; i++)
		VECTOR_ADD(sensors->found, (struct sensor){ kind, paths.items[i], NAN });
	free(paths.items);
}

/* Only the CPUs' chips: asking a disk for its temperature can wake it. */
static void add_cpu_thermometers(struct sensors *sensors)
{
	static const char *const drivers[] = { "coretemp\n", "k10temp\n", "zenpower\n",
					       "cpu_thermal\n" };
	struct strings chips = { 0 };
	char name[32];

	file_list(&chips, "/sys/class/hwmon/hwmon*");
	for (size_t i = 0; i < chips.count; i++) {
		file_read(name, sizeof(name), "%s/name", chips.items[i]);
		for (size_t d = 0; d < COUNT_OF(drivers); d++)
			if (strcmp(name, drivers[d]) == 0)
				add_sensors(sensors, SENSOR_TEMPERATURE, chips.items[i],
					    "temp*_input");
	}
	strings_free(&chips);
}

void sensors_find(struct sensors *sensors)
{
	add_cpu_thermometers(sensors);
	if (!sensors->found.count)
		add_sensors(sensors, SENSOR_TEMPERATURE, "/sys/class/thermal",
			    "thermal_zone*/temp");
	add_sensors(sensors, SENSOR_FREQUENCY, "/sys/devices/system/cpu/cpufreq",
		    "policy*/scaling_cur_freq");
	/* amdgpu gives a load, and i915 the time that it has slept. */
	add_sensors(sensors, SENSOR_GPU_BUSY, "/sys/class/drm", "card*/device/gpu_busy_percent");
	add_sensors(sensors, SENSOR_GPU_ASLEEP, "/sys/class/drm", "card*/power/rc6_residency_ms");
	add_sensors(sensors, SENSOR_PROFILE, "/sys/firmware/acpi", "platform_profile");
}

static double number_in(const struct sensor *sensor)
{
	long long number = file_number(LLONG_MIN, "%s", sensor->path);

	return number == LLONG_MIN ? NAN : (double)number;
}

void sensors_begin(struct sensors *sensors)
{
	sensors->read_at = monotonic_ns();
	for (size_t i = 0; i < sensors->found.count; i++)
		if (sensors->found.items[i].kind == SENSOR_GPU_ASLEEP)
			sensors->found.items[i].before = number_in(&sensors->found.items[i]);
}

static double share_awake(struct sensor *sensor, double asleep_ms, uint64_t span_ns)
{
	double slept_ns = (asleep_ms - sensor->before) * NS_PER_MS;

	sensor->before = asleep_ms;
	return slept_ns >= 0 ? fmax(0, 100 * (1 - slept_ns / (double)span_ns)) : NAN;
}

/* fmax() passes over NAN, and so over a sensor that did not answer. */
static struct sensor_values read_all(struct sensors *sensors, uint64_t span_ns)
{
	struct sensor_values values = { NAN, NAN, NAN, "" };
	double kilohertz = 0, policies = 0;

	for (size_t i = 0; i < sensors->found.count; i++) {
		struct sensor *sensor = &sensors->found.items[i];

		if (sensor->kind == SENSOR_PROFILE) {
			file_read(values.profile, sizeof(values.profile), "%s", sensor->path);
			values.profile[strcspn(values.profile, "\n")] = '\0';
			continue;
		}

		double number = number_in(sensor);

		if (sensor->kind == SENSOR_TEMPERATURE && number > 1000 * COLDEST_CELSIUS &&
		    number < 1000 * HOTTEST_CELSIUS) {
			values.celsius = fmax(values.celsius, number / 1000);
		} else if (sensor->kind == SENSOR_FREQUENCY && number > 0 && number <= UINT32_MAX) {
			kilohertz += number;
			values.hertz = 1000 * kilohertz / ++policies;
		} else if (sensor->kind == SENSOR_GPU_BUSY && number >= 0 && number <= 100) {
			values.gpu_busy_pct = fmax(values.gpu_busy_pct, number);
		} else if (sensor->kind == SENSOR_GPU_ASLEEP) {
			values.gpu_busy_pct =
				fmax(values.gpu_busy_pct, share_awake(sensor, number, span_ns));
		}
	}
	return values;
}

void sensors_read(struct sensors *sensors, struct report *report)
{
	const struct sensor_values *values = &sensors->latest;
	uint64_t now = monotonic_ns();

	if (!sensors->has_reported || now - sensors->read_at >= SHORTEST_PERIOD_NS) {
		sensors->latest = read_all(sensors, now - sensors->read_at);
		sensors->read_at = now;
		sensors->has_reported = true;
	}
	if (!isnan(values->celsius))
		row_set_real(report->total, COL_TEMPERATURE, values->celsius);
	if (!isnan(values->hertz))
		row_set(report->total, COL_FREQUENCY, (uint64_t)values->hertz);
	if (!isnan(values->gpu_busy_pct))
		row_set_real(report->total, COL_GPU_BUSY, values->gpu_busy_pct);
	if (values->profile[0])
		row_set_text(report->total, COL_POWER_PROFILE, values->profile);
}

void sensors_note_missing(struct report *report)
{
	char names[128] = "";
	size_t length = 0;

	for (int column = COL_TEMPERATURE; column <= COL_POWER_PROFILE; column++)
		if (!row_has(report->total, column))
			length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%s",
						   length ? ", " : "", top_columns[column].name);
	if (length)
		report_note(report, "sysfs has no sensor for %s", names);
}

void sensors_free(struct sensors *sensors)
{
	for (size_t i = 0; i < sensors->found.count; i++)
		free(sensors->found.items[i].path);
	free(sensors->found.items);
}
