#include "saved/decode.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "bpf/abi/grid.h"
#include "saved/packed.h"

#define MOST_UNKNOWN 8
#define LARGEST_REAL 1e18
#define LAST_YEAR 2200 /* nanoseconds since 1970 must leave room for a duration */

json_t *decode_json(const char *text, size_t size, uint64_t *lines, struct error *error)
{
	json_error_t fault;
	char *packed = buckets_pack(text, &size);
	json_t *value = json_loadb(packed, size, JSON_REJECT_DUPLICATES, &fault);

	/* jq spells out in digits what rztool wrote as a real, past 2^63. */
	if (!value && json_error_code(&fault) == json_error_numeric_overflow)
		value = json_loadb(packed, size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL,
				   &fault);
	free(packed);
	if (value)
		return value;
	*lines = fault.line > 1 ? (uint64_t)fault.line - 1 : 0;
	fail(error, STATUS_USAGE, "not valid JSON: %s", fault.text);
	return NULL;
}

bool decode_number(const json_t *value, uint64_t *number)
{
	double real = json_number_value(value);

	if (!json_is_number(value) || real < 0 || real > 0x1p64 || real != floor(real))
		return false;
	*number = json_is_integer(value) ? (uint64_t)json_integer_value(value)
		  : real < 0x1p64        ? (uint64_t)real
					 : UINT64_MAX;
	return true;
}

/* Moves past the digits and the byte after them, which must be one of `ends`. */
static bool take_digits(const char **text, int count, const char *ends, int *value)
{
	for (*value = 0; count--; ++*text) {
		if (**text < '0' || **text > '9')
			return false;
		*value = *value * 10 + **text - '0';
	}
	return !ends || (**text && strchr(ends, *(*text)++));
}

/* Z, +05:30 or -0700. */
static bool take_zone(const char *text, time_t *seconds_east)
{
	int sign = (*text == '+') - (*text == '-'), hours, minutes;

	*seconds_east = 0;
	if (!sign)
		return strcmp(text, "Z") == 0;
	text++;
	if (!take_digits(&text, 2, NULL, &hours))
		return false;
	text += *text == ':';
	if (!take_digits(&text, 2, NULL, &minutes))
		return false;
	*seconds_east = (time_t)sign * (hours * 60 + minutes) * 60;
	return !*text;
}

bool decode_time(const json_t *value, uint64_t *unix_ns)
{
	const char *text = json_string_value(value);
	struct tm parts = { 0 };
	uint64_t fraction = 0, scale = NS_PER_S;

	if (!text || !take_digits(&text, 4, "-", &parts.tm_year) ||
	    !take_digits(&text, 2, "-", &parts.tm_mon) ||
	    !take_digits(&text, 2, "T ", &parts.tm_mday) ||
	    !take_digits(&text, 2, ":", &parts.tm_hour) ||
	    !take_digits(&text, 2, ":", &parts.tm_min) ||
	    !take_digits(&text, 2, NULL, &parts.tm_sec) || parts.tm_year > LAST_YEAR)
		return false;
	if (*text == '.')
		for (text++; *text >= '0' && *text <= '9'; text++)
			fraction += (uint64_t)(*text - '0') * (scale /= 10);
	parts.tm_year -= 1900;
	parts.tm_mon--;

	struct tm given = parts;
	time_t east;
	bool has_zone = take_zone(text, &east);
	time_t seconds = timegm(&parts) - east;

	*unix_ns = (uint64_t)seconds * NS_PER_S + fraction;
	return seconds >= 0 && parts.tm_mon == given.tm_mon && parts.tm_mday == given.tm_mday &&
	       parts.tm_min == given.tm_min && has_zone;
}

static int expected(struct error *error, const char *what)
{
	return fail(error, STATUS_USAGE, "expected %s", what);
}

static int decode_buckets(json_t *buckets, struct hist *hist, struct error *error)
{
	if (buckets_unpack(json_string_value(buckets), hist))
		return 0;
	if (!json_is_array(buckets))
		return expected(error, "an array of buckets");
	for (size_t i = 0; i < json_array_size(buckets); i++) {
		const json_t *bucket = json_array_get(buckets, i);
		uint64_t low, high, count;

		if (!decode_number(json_array_get(bucket, 0), &low) ||
		    !decode_number(json_array_get(bucket, 2), &count) || count > ~hist->count)
			return expected(error, "buckets like [low, high, count]");

		uint32_t index = grid_index(low);

		if (grid_low(index) != low ||
		    (index < GRID_LAST && (!decode_number(json_array_get(bucket, 1), &high) ||
					   high != grid_low(index + 1))))
			return fail(error, STATUS_USAGE, "bucket %zu is not on rztool's grid", i);
		hist_add_bucket(hist, index, count);
	}
	return 0;
}

static int decode_hist(json_t *value, struct hist *hist, struct error *error)
{
	uint64_t count;

	if (!decode_number(json_object_get(value, "count"), &count) ||
	    !decode_number(json_object_get(value, "sum"), &hist->sum) ||
	    (count && !decode_number(json_object_get(value, "max"), &hist->max)))
		return expected(error, "a distribution, with count, sum, max and buckets");
	if (decode_buckets(json_object_get(value, "buckets"), hist, error))
		return -1;
	if (hist->count != count)
		return fail(error, STATUS_USAGE, "its buckets do not add up to its count");
	return 0;
}

static int decode_stack(json_t *frames, struct row *row, int number, struct error *error)
{
	bool is_valid = json_is_array(frames);
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 0; is_valid && i < json_array_size(frames); i++) {
		const char *frame = json_string_value(json_array_get(frames, i));

		is_valid = frame;
		fprintf(out, "%s%s", i ? ";" : "", frame ? frame : "");
	}
	memory_stream_close(out);
	row_set_text(row, number, text);
	free(text);
	return is_valid ? 0 : expected(error, "an array of names");
}

static int decode_plain(json_t *value, struct row *row, int number, struct error *error)
{
	enum unit unit = row->layout->columns[number].unit;
	uint64_t whole = json_is_true(value);

	if (unit == UNIT_TEXT) {
		row_set_text(row, number, json_string_value(value));
		return json_is_string(value) ? 0 : expected(error, "a string");
	}
	if (unit_is_real(unit)) {
		row_set_real(row, number, json_number_value(value));
		return json_is_number(value) && fabs(json_number_value(value)) < LARGEST_REAL
			       ? 0
			       : expected(error, "a number");
	}
	if (row->layout->columns[number].flags & IS_SIGNED) {
		row_set(row, number, (uint64_t)json_integer_value(value));
		return json_is_integer(value) ? 0 : expected(error, "a whole number of 64 bits");
	}
	if (unit == UNIT_BOOL && !json_is_boolean(value))
		return expected(error, "true or false");
	if (unit == UNIT_TIME && !decode_time(value, &whole))
		return expected(error, "a time like 2026-12-25T03:52:23.120Z");
	if (unit != UNIT_BOOL && unit != UNIT_TIME && !decode_number(value, &whole))
		return expected(error, "a whole number, not below 0");
	row_set(row, number, whole);
	return 0;
}

static int decode_value(const struct decoding *decoding, json_t *value, struct row *row, int number,
			struct error *error);

static void add_item(const struct decoding *decoding, struct table *list, struct row *item,
		     bool is_whole)
{
	int host = added_column(list->layout, ADDED_HOST);

	if (!row_has(item, host) && layout_has_pids(list->layout))
		row_set_text(item, host, decoding->host);
	(is_whole ? table_append : table_add)(list, item);
}

static int decode_item(const struct decoding *decoding, json_t *object, struct table *list,
		       bool is_whole, struct error *error)
{
	struct schema items = { .layout = (struct layout *)list->layout };
	struct row *item = decode_row(decoding, &items, object, error);

	if (item)
		add_item(decoding, list, item, is_whole);
	return item ? 0 : -1;
}

static int decode_list(const struct decoding *decoding, json_t *array, struct table *list,
		       bool is_whole, struct error *error)
{
	if (!json_is_array(array))
		return expected(error, "an array");
	for (size_t i = 0; i < json_array_size(array); i++)
		if (decode_item(decoding, json_array_get(array, i), list, is_whole, error))
			return -1;
	return 0;
}

static int decode_map(const struct decoding *decoding, json_t *object, struct table *map,
		      struct error *error)
{
	struct schema items = { .layout = (struct layout *)map->layout };
	bool is_flat = map->layout->count == 2;
	const char *name;
	json_t *value;

	if (!json_is_object(object))
		return expected(error, "an object");
	json_object_foreach(object, name, value) {
		struct row *item =
			is_flat ? row_new(map->layout) : decode_row(decoding, &items, value, error);

		if (!item || (is_flat && decode_value(decoding, value, item, 1, error))) {
			row_free(item);
			return error_prefix(error, "%s", name);
		}
		row_set_text(item, 0, name);
		table_add(map, item);
	}
	return 0;
}

static int decode_value(const struct decoding *decoding, json_t *value, struct row *row, int number,
			struct error *error)
{
	const struct column *column = &row->layout->columns[number];

	if (json_is_null(value))
		return 0;
	if (column->flags & IS_OBJECT)
		return decode_item(decoding, value, row_list(row, number), true, error);
	if (column->role == ROLE_LIST)
		return decode_list(decoding, value, row_list(row, number),
				   column_is_whole_list(column), error);
	if (column->role == ROLE_MAP)
		return decode_map(decoding, value, row_list(row, number), error);
	if (column->flags & IS_STACK)
		return decode_stack(value, row, number, error);
	if (column->role != ROLE_DIST)
		return decode_plain(value, row, number, error);
	row_set_hist(row, number, &(struct hist){ 0 });
	return column->flags & BUCKETS_ONLY ? decode_buckets(value, row->values[number].hist, error)
					    : decode_hist(value, row->values[number].hist, error);
}

static int column_of(const struct layout *layout, const char *member)
{
	for (int i = 0; i < layout->count; i++)
		if (layout->is_shown[i] && strcmp(layout->columns[i].name, member) == 0)
			return layout->columns[i].flags & TEXT_ONLY ? -1 : i;
	return -1;
}

column_set decode_members(const struct layout *layout, json_t *object)
{
	column_set members = 0;

	for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
		members |= bit_of(column_of(layout, json_object_iter_key(at)));
	return members;
}

static struct row *record_members(struct schema *schema, struct row *row, column_set members)
{
	schema->present |= members;
	schema->absent |= ~members;
	schema->valued |= row->set;
	schema->nulled |= members & ~row->set;
	return row;
}

struct row *decode_row(const struct decoding *decoding, struct schema *schema, json_t *object,
		       struct error *error)
{
	column_set members = 0;
	const char *name;
	json_t *value;

	if (!json_is_object(object)) {
		expected(error, "an object");
		return NULL;
	}

	struct row *row = row_new(schema->layout);

	json_object_foreach(object, name, value) {
		int number = column_of(schema->layout, name);

		members |= bit_of(number);
		if (number < 0 && decoding->unknown->count < MOST_UNKNOWN &&
		    !strings_have(decoding->unknown, name))
			strings_add(decoding->unknown, name);
		if (number >= 0 && decode_value(decoding, value, row, number, error)) {
			error_prefix(error, "%s", name);
			row_free(row);
			return NULL;
		}
	}
	return record_members(schema, row, members);
}

static void import_items(const struct decoding *decoding, const struct table *from,
			 struct table *list, const struct column *column)
{
	struct schema items = { .layout = (struct layout *)list->layout };

	for (size_t i = 0; i < from->rows.count; i++) {
		struct row *item = import_row(decoding, &items, from->rows.items[i], true);

		if (column->role == ROLE_MAP)
			table_add(list, item);
		else
			add_item(decoding, list, item, column_is_whole_list(column));
	}
}

struct row *import_row(const struct decoding *decoding, struct schema *schema,
		       const struct row *from, bool with_names)
{
	column_set members = row_members(from, with_names);
	struct row *row = row_new(schema->layout);

	for (int i = 0; i < from->layout->count; i++) {
		const struct column *column = &row->layout->columns[i];

		if (!(members & from->set & bit_of(i)) || !row->layout->is_shown[i])
			continue;
		if (column_is_nested(column))
			import_items(decoding, from->values[i].table, row_list(row, i), column);
		else if (column->role == ROLE_DIST)
			row_set_hist(row, i, from->values[i].hist);
		else if (column->unit == UNIT_TEXT)
			row_set_text(row, i, row_text(from, i));
		else if (!unit_is_real(column->unit))
			row_set(row, i, row_number(from, i));
		else if (isfinite(row_real(from, i)))
			row_set_real(row, i, row_real(from, i));
	}
	return record_members(schema, row, members);
}
