/* From a stream of bytes to reports as JSON. Every fault gets its file and line. */
#pragma once

#include <jansson.h>

#include "cmd/report/scan.h"

/* Returns 0 to go on, -1 on failure, and 1 to stop. `host` is pdsh's prefix, or NULL. */
typedef int take_report(void *context, json_t *json, const char *host, struct error *error);

struct reading {
	take_report *take;
	void *context;
	FILE *warnings;

	/* Over all streams so far. */
	uint64_t cut;     /* reports that are not whole, and streams with damage */
	uint64_t empty;   /* streams with no report */
	bool was_stopped; /* by `take` */
};

int reading_scan(struct reading *reading, const char *name, struct stream stream,
		 struct error *error);
