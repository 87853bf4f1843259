#include "saved/long_tables.h"

#include <stdlib.h>
#include <string.h>

#include "saved/decode.h"

#define LARGE_BYTES (4U << 20)

static const char *const names[] = { "rows", "events", "samples" };

/* Where the string or the brackets that open here end, or NULL. */
static const char *pass_value(const char *at, const char *end)
{
	bool in_string = false;

	for (int depth = 0; at < end; at++) {
		if (in_string && *at == '\\' && at + 1 < end)
			at++;
		else if (*at == '"')
			in_string = !in_string;
		else if (!in_string)
			depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
		if (!depth && !in_string)
			return at + 1;
	}
	return NULL;
}

/* The name, if this is the key of a long table that is spelled as rztool spells it. */
static const char *name_at(const char *at, const char *end)
{
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		char opening[32];
		size_t size = (size_t)snprintf(opening, sizeof(opening), "\"%s\":[{", names[i]);

		if ((size_t)(end - at) >= size && memcmp(at, opening, size) == 0)
			return names[i];
	}
	return NULL;
}

/* Each is parsed once here, so that a report with damage is left out before any of it counts. */
static const char *take_entries(const char *at, const char *end, json_t *table)
{
	while (at < end && *at == '{') {
		const char *next = pass_value(at, end);
		struct error ignored;
		uint64_t lines;
		json_t *entry =
			next ? decode_json(at, (size_t)(next - at), &lines, &ignored) : NULL;

		json_decref(entry);
		if (!entry || next == end)
			return NULL;
		json_array_append_new(table, json_stringn_nocheck(at, (size_t)(next - at)));
		if (*next != ',')
			return *next == ']' ? next + 1 : NULL;
		at = next + 1;
	}
	return NULL;
}

/* Writes the report with its long tables empty. False if anything is not as expected. */
static bool split(const char *at, const char *end, FILE *rest, json_t *tables)
{
	for (fputc(*at++, rest); at && at < end;) {
		const char *name = name_at(at, end);
		const char *next =
			*at == '"' || *at == '{' || *at == '[' ? pass_value(at, end) : at + 1;

		if (name) {
			json_object_set_new(tables, name, json_array());
			fprintf(rest, "\"%s\":[]", name);
			next = take_entries(next + strlen(":["), end,
					    json_object_get(tables, name));
		} else if (next) {
			fwrite(at, 1, (size_t)(next - at), rest);
		}
		at = next;
	}
	return at;
}

json_t *long_tables_parse(const char *text, size_t size, uint64_t *lines, struct error *error)
{
	if (size < LARGE_BYTES || text[1] != '"')
		return decode_json(text, size, lines, error);

	char *rest;
	size_t rest_size;
	FILE *out = memory_stream(&rest, &rest_size);
	json_t *tables = json_object();
	bool was_split = split(text, text + size, out, tables);

	memory_stream_close(out);

	json_t *report = was_split ? decode_json(rest, rest_size, lines, error) : NULL;

	json_object_update(report, tables);
	json_decref(tables);
	free(rest);
	return was_split ? report : decode_json(text, size, lines, error);
}

json_t *long_tables_entry(const json_t *table, size_t position)
{
	json_t *entry = json_array_get(table, position);
	struct error ignored;
	uint64_t lines;

	if (!json_is_string(entry))
		return json_incref(entry);
	return decode_json(json_string_value(entry), json_string_length(entry), &lines, &ignored);
}
