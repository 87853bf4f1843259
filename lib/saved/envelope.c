#include "saved/envelope.h"

#include <inttypes.h>
#include <string.h>

#include "format/json.h"
#include "saved/long_tables.h"

#define MOST_STATUS 255

bool envelope_has_member(const char *name)
{
	static const char *const names[] = {
		"schema",      "command",    "host",          "kernel",         "start",
		"duration_ns", "ended",      "target",        "program_status", "total",
		"omitted",     "lost",       "notes",         HOSTS_MEMBER,     MERGED_MEMBER,
		PARTS_MEMBER,  STATE_MEMBER, COMM_KEY_MEMBER,
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(names[i], name) == 0)
			return true;
	return false;
}

int fail_no_report(struct error *error)
{
	fail(error, STATUS_USAGE, "this JSON is no report: it lacks a schema and a command");
	return error_advise(error, "Save one with --json: rztool runqlat --json -o FILE");
}

static int read_command(json_t *json, struct envelope *envelope, struct error *error)
{
	const char *name = json_string_value(json_object_get(json, "command"));
	uint64_t schema;

	if (!decode_number(json_object_get(json, "schema"), &schema) || !schema || !name)
		return fail_no_report(error);
	if (schema > REPORT_SCHEMA) {
		fail(error, STATUS_USAGE,
		     "the report has schema %" PRIu64 ", and this rztool reads %d", schema,
		     REPORT_SCHEMA);
		return error_advise(error, "Read it with the newer rztool that wrote it.");
	}
	envelope->command = command_find(name, error);
	if (!envelope->command && strcmp(name, "diff") != 0) {
		fail(error, STATUS_USAGE, "this rztool has no command '%s'", name);
		return error_advise(error, "Read it with the rztool that wrote it.");
	}
	if (!envelope->command || !envelope->command->columns)
		return fail(error, STATUS_USAGE, "the output of %s is no measurement", name);
	return 0;
}

static bool is_list_of_texts(const json_t *array)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (!json_is_string(json_array_get(array, i)))
			return false;
	return json_is_array(array);
}

int fail_member(struct error *error, const char *name)
{
	return fail(error, STATUS_USAGE, "'%s' is missing or not as rztool writes it", name);
}

static int read_outcome(json_t *json, struct envelope *envelope, struct error *error)
{
	const char *ended = json_string_value(json_object_get(json, "ended"));
	json_t *status = json_object_get(json, "program_status"),
	       *lost = json_object_get(json, "lost");
	json_t *notes = json_object_get(json, "notes");
	uint64_t number = 0;
	size_t known = 0;

	while (ended && envelope->ended < ENDINGS &&
	       strcmp(ended, ending_names[envelope->ended]) != 0)
		envelope->ended++;
	if (!ended || envelope->ended == ENDINGS)
		return fail_member(error, "ended");
	if (status && !json_is_null(status) &&
	    (!decode_number(status, &number) || number > MOST_STATUS))
		return fail_member(error, "program_status");
	envelope->program = !status                ? PROGRAM_NONE
			    : json_is_null(status) ? PROGRAM_RUNNING
						   : PROGRAM_ENDED;
	envelope->program_status = (int)number;
	for (int i = 0; i < LOSS_REASONS; i++)
		known += decode_number(json_object_get(lost, loss_names[i]), &envelope->lost[i]);
	/* To pass over a reason would be to call the report complete. */
	if (lost && (!json_is_object(lost) || known != json_object_size(lost)))
		return fail_member(error, "lost");
	return notes && !is_list_of_texts(notes) ? fail_member(error, "notes") : 0;
}

int envelope_read(json_t *json, const char *host, struct envelope *envelope, struct error *error)
{
	json_t *merged = json_object_get(json, MERGED_MEMBER);

	*envelope = (struct envelope){
		.json = json,
		.host = json_string_value(json_object_get(json, "host")),
		.kernel = json_string_value(json_object_get(json, "kernel")),
		.target = json_string_value(json_object_get(json, "target")),
		.reports = 1,
		.comm_is_key = json_is_true(json_object_get(json, COMM_KEY_MEMBER)),
	};
	if (read_command(json, envelope, error))
		return -1;
	if (!envelope->host) {
		envelope->hosts = json_object_get(json, HOSTS_MEMBER);
		if (!is_list_of_texts(envelope->hosts) || !json_array_size(envelope->hosts))
			return fail_member(error, "host");
	} else if (host) {
		envelope->host = host;
	}
	if (!decode_time(json_object_get(json, "start"), &envelope->start_ns))
		return fail_member(error, "start");
	if (!decode_number(json_object_get(json, "duration_ns"), &envelope->duration_ns) ||
	    envelope->duration_ns > LONGEST_DURATION_NS)
		return fail_member(error, "duration_ns");
	if (merged && !decode_number(merged, &envelope->reports))
		return fail_member(error, MERGED_MEMBER);
	envelope->end_ns = envelope->start_ns + envelope->duration_ns;
	envelope->state = json_object_get(json, STATE_MEMBER);
	return read_outcome(json, envelope, error);
}

int envelope_wrap(const struct report *live, struct envelope *envelope, struct error *error)
{
	*envelope = (struct envelope){
		.live = live,
		.command = command_find(live->command, error),
		.host = live->host,
		.kernel = live->kernel,
		.target = live->target,
		.start_ns = live->start_ns,
		.duration_ns = live->duration_ns,
		.end_ns = live->start_ns + live->duration_ns,
		.reports = 1,
		.ended = live->ended,
		.program = live->program,
		.program_status = live->program == PROGRAM_ENDED ? live->program_status : 0,
		.comm_is_key = report_has_comm_as_key(live),
	};
	memcpy(envelope->lost, live->lost, sizeof(live->lost));
	return envelope->command ? 0 : -1;
}

const char *envelope_note(const struct envelope *envelope, size_t position)
{
	const struct report *live = envelope->live;

	if (live)
		return position < live->notes.count ? live->notes.items[position] : NULL;
	return json_string_value(
		json_array_get(json_object_get(envelope->json, "notes"), position));
}

struct entries envelope_total(const struct envelope *envelope)
{
	return (struct entries){ .json = json_object_get(envelope->json, "total"),
				 .rows = envelope->live ? &envelope->live->total : NULL };
}

int envelope_table(const struct envelope *envelope, const char *name, struct entries *entries,
		   struct error *error)
{
	const struct table *table = envelope->live ? report_table(envelope->live, name) : NULL;
	json_t *array = json_object_get(envelope->json, name);

	if (table) {
		*entries = (struct entries){ NULL, table->rows.items, table->rows.count,
					     table->omitted, true };
		return 0;
	}
	*entries = (struct entries){ array, NULL, json_array_size(array), 0, array };
	decode_number(json_object_get(json_object_get(envelope->json, "omitted"), name),
		      &entries->omitted);
	if (!json_is_array(array) && strcmp(name, "rows") == 0)
		return fail(error, STATUS_USAGE, "'rows' is missing, or is no array");
	return !array || json_is_array(array) ? 0
					      : fail(error, STATUS_USAGE, "'%s' is no array", name);
}

struct row *entries_read(const struct entries *entries, size_t position,
			 const struct decoding *decoding, struct schema *schema,
			 struct error *error)
{
	if (entries->rows)
		return import_row(decoding, schema, entries->rows[position], entries->is_table);

	json_t *entry = entries->is_table ? long_tables_entry(entries->json, position)
					  : json_incref(entries->json);
	struct row *row = decode_row(decoding, schema, entry, error);

	json_decref(entry);
	return row;
}

bool entries_members(const struct entries *entries, const struct layout *layout,
		     column_set *members)
{
	if (entries->rows && entries->count) {
		*members = row_members(entries->rows[0], true);
		return true;
	}

	json_t *first = long_tables_entry(entries->json, 0);
	bool is_row = json_is_object(first);

	*members = decode_members(layout, first);
	json_decref(first);
	return is_row;
}
