#include "format/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "format/format.h"
#include "bpf/abi/grid.h"

#define JSON_STYLE (JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15))

const char *const format_names[] = { "text",   "json", "csv",   "prom",   "html",
				     "folded", "svg",  "pprof", "waybar", NULL };

static json_t *json_of_number(uint64_t number)
{
	return number <= INT64_MAX ? json_integer((json_int_t)number) : json_real((double)number);
}

json_t *json_of_text(const char *text)
{
	if (!text)
		return json_null();

	char *clean = text_clean(text);
	json_t *value = json_string(clean);

	free(clean);
	return value;
}

json_t *json_of_buckets(const struct hist *hist)
{
	json_t *buckets = json_array();

	for (size_t i = 0; i < hist->buckets.count; i++) {
		uint32_t index = hist->buckets.items[i].index;

		json_array_append_new(
			buckets, json_pack("[ooo]", json_of_number(grid_low(index)),
					   index < GRID_LAST ? json_of_number(grid_low(index + 1))
							     : json_null(),
					   json_of_number(hist->buckets.items[i].count)));
	}
	return buckets;
}

static json_t *json_of_hist(const struct hist *hist)
{
	json_t *object = json_object();

	for (size_t i = 0; i < SAVED_STATISTICS; i++) {
		uint64_t value;
		bool known = hist_statistic(hist, saved_statistics[i], &value);

		json_object_set_new(object, statistic_names[saved_statistics[i]],
				    known ? json_of_number(value) : json_null());
	}
	json_object_set_new(object, "buckets", json_of_buckets(hist));
	return object;
}

json_t *json_of_row(const struct row *row, bool with_names)
{
	column_set members = row_members(row, with_names);
	json_t *object = json_object();

	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];

		if (members & bit_of(number))
			json_object_set_new(object, row->layout->columns[number].name,
					    json_of_value(row, number));
	}
	return object;
}

static json_t *json_of_list(const struct table *list)
{
	json_t *array = json_array();

	for (size_t i = 0; i < list->rows.count; i++)
		json_array_append_new(array, json_of_row(list->rows.items[i], true));
	return array;
}

static json_t *json_of_stack(const char *frames)
{
	json_t *array = json_array();

	for (size_t length; *frames; frames += length + (frames[length] == ';')) {
		length = strcspn(frames, ";");
		json_array_append_new(array, json_stringn(frames, length));
	}
	return array;
}

static json_t *json_of_map(const struct table *map)
{
	json_t *object = json_object();

	for (size_t i = 0; i < map->rows.count; i++) {
		const struct row *item = map->rows.items[i];

		json_object_set_new(object, row_text(item, 0),
				    map->layout->count == 2 ? json_of_value(item, 1)
							    : json_of_row(item, false));
	}
	return object;
}

json_t *json_of_value(const struct row *row, int number)
{
	const struct column *column = &row->layout->columns[number];
	union value value = row->values[number];

	if (!row_has(row, number))
		return json_null();
	if (column->role == ROLE_DIST)
		return column->flags & BUCKETS_ONLY ? json_of_buckets(value.hist)
						    : json_of_hist(value.hist);
	if (column->flags & IS_OBJECT && value.table->rows.count)
		return json_of_row(value.table->rows.items[0], true);
	if (column_is_nested(column))
		return column->role == ROLE_MAP ? json_of_map(value.table)
						: json_of_list(value.table);
	switch (column->unit) {
	case UNIT_TEXT:
		return column->flags & IS_STACK ? json_of_stack(value.text)
						: json_string(value.text);
	case UNIT_BOOL:
		return json_boolean(value.number);
	case UNIT_TIME:
		return json_string(show_timestamp(value.number).text);
	case UNIT_PERCENT:
	case UNIT_REAL:
		return isfinite(value.real) ? json_real(round(value.real * 1000) / 1000)
					    : json_null();
	default:
		return column->flags & IS_SIGNED ? json_integer((json_int_t)value.number)
						 : json_of_number(value.number);
	}
}

char *json_to_text(json_t *value)
{
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	json_write(out, value);
	memory_stream_close(out);
	return text;
}

static void *allocate(size_t size)
{
	return xcalloc(1, size);
}

/* jansson would otherwise leave out, silently, what it has no memory for. */
__attribute__((constructor)) static void use_checked_memory(void)
{
	json_set_alloc_funcs(allocate, free);
}

void json_write(FILE *out, json_t *value)
{
	json_dumpf(value, out, JSON_STYLE);
	json_decref(value);
}

static void write_member(FILE *out, const char *name, json_t *value)
{
	fprintf(out, ",\"%s\":", name);
	json_write(out, value);
}

/* Row by row: a tree of the whole report would take ten times its size. */
static void write_table(FILE *out, const struct table *table)
{
	fprintf(out, ",\"%s\":[", table->layout->name);
	for (size_t i = 0; i < table->rows.count; i++) {
		if (i)
			fputc(',', out);
		json_write(out, json_of_row(table->rows.items[i], true));
	}
	fputc(']', out);
}

static void write_report(FILE *out, const struct report *report)
{
	json_t *omitted = json_object(), *lost = json_object(), *notes = json_array();

	fprintf(out, "{\"schema\":%d", REPORT_SCHEMA);
	write_member(out, "command", json_of_text(report->command));
	write_member(out, "host", json_of_text(report->host));
	write_member(out, "kernel", json_of_text(report->kernel));
	write_member(out, "start", json_string(show_timestamp(report->start_ns).text));
	write_member(out, "duration_ns", json_of_number(report->duration_ns));
	write_member(out, "ended", json_string(ending_names[report->ended]));
	write_member(out, "target", json_of_text(report->target));
	if (report->program != PROGRAM_NONE)
		write_member(out, "program_status",
			     report->program == PROGRAM_ENDED ? json_integer(report->program_status)
							      : json_null());
	if (report_has_comm_as_key(report))
		write_member(out, COMM_KEY_MEMBER, json_true());
	if (report->total)
		write_member(out, "total", json_of_row(report->total, false));
	for (size_t i = 0; i < report->table_count; i++) {
		const struct table *table = report->tables[i];

		write_table(out, table);
		json_object_set_new(omitted, table->layout->name, json_of_number(table->omitted));
	}
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			json_object_set_new(lost, loss_names[i], json_of_number(report->lost[i]));
	for (size_t i = 0; i < report->notes.count; i++)
		json_array_append_new(notes, json_string(report->notes.items[i]));
	for (void *at = json_object_iter(report->extra); at;
	     at = json_object_iter_next(report->extra, at)) {
		fputc(',', out);
		json_write(out, json_of_text(json_object_iter_key(at)));
		fputc(':', out);
		json_write(out, json_incref(json_object_iter_value(at)));
	}
	if (report->has_parts) {
		fputs(",\"" PARTS_MEMBER "\":{", out);
		for (size_t i = 0; i < report->parts.count; i++) {
			fprintf(out, "%s\"%s\":", i ? "," : "", report->parts.items[i]->command);
			write_report(out, report->parts.items[i]);
		}
		fputc('}', out);
	}
	write_member(out, "omitted", omitted);
	write_member(out, "lost", lost);
	write_member(out, "notes", notes);
	fputc('}', out);
}

void format_json(struct printer *printer, const struct report *report)
{
	write_report(printer->out, report);
	fputc('\n', printer->out);
}
