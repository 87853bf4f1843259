/* From JSON back to typed values. Nothing in a file is trusted. */
#pragma once

#include <jansson.h>

#include "saved/schema.h"

/* What the rows of one report have in common. */
struct decoding {
	const char *host;        /* for the processes in lists; may be NULL */
	struct strings *unknown; /* collects members that this release has no column for */
};

/* NULL on failure. Records in the schema which members the row had. */
struct row *decode_row(const struct decoding *decoding, struct schema *schema, json_t *object,
		       struct error *error);

/* The same for a row of a live report, whose columns have the same numbers. */
struct row *import_row(const struct decoding *decoding, struct schema *schema,
		       const struct row *from, bool with_names);

/* The columns that an object has members for, as bits. */
column_set decode_members(const struct layout *layout, json_t *object);

/* Both are false if the value is something else. */
bool decode_number(const json_t *value, uint64_t *number);
bool decode_time(const json_t *value, uint64_t *unix_ns);

/* Takes one whole JSON value. NULL on failure, with `*lines` set to those before the fault. */
json_t *decode_json(const char *text, size_t size, uint64_t *lines, struct error *error);
