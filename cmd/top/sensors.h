/* Temperature, frequency, GPU load and power profile, where sysfs has them. */
#pragma once

#include "report/report.h"

enum sensor_kind {
	SENSOR_TEMPERATURE,
	SENSOR_FREQUENCY,
	SENSOR_GPU_BUSY,
	SENSOR_GPU_ASLEEP,
	SENSOR_PROFILE,
};

struct sensor {
	enum sensor_kind kind;
	char *path;    /* opened for each reading: hundreds of CPUs would use up the descriptors */
	double before; /* of one that counts; NAN if unknown */
};

/* Each number is NAN, and the profile empty, if no sensor gave it. */
struct sensor_values {
	double celsius;
	double hertz;
	double gpu_busy_pct;
	char profile[32];
};

struct sensors {
	VECTOR(struct sensor) found;
	struct sensor_values latest;
	uint64_t read_at;
	bool has_reported;
};

void sensors_find(struct sensors *sensors);
void sensors_begin(struct sensors *sensors);

/* Sets their fields of the total. */
void sensors_read(struct sensors *sensors, struct report *report);
void sensors_note_missing(struct report *report);
void sensors_free(struct sensors *sensors);
