#include "saved/state.h"

#include <string.h>

#include "format/json.h"
#include "saved/rates.h"

static json_t *json_of_count(uint64_t count)
{
	return json_integer((json_int_t)(count & INT64_MAX));
}

/* Times count from the report's start, since jq rounds numbers above 2^53. */
static json_t *json_of_host(const struct merge *merge, const struct host *host, bool with_total)
{
	json_t *windows = json_array();

	for (size_t i = 0; i < host->periods.count; i++) {
		struct period period = host->periods.items[i];

		json_array_append_new(
			windows,
			json_pack("{so so}", "from_ns",
				  json_of_count(period.start_ns - merge->report.start_ns), "to_ns",
				  json_of_count(period.end_ns - merge->report.start_ns)));
	}

	json_t *json = json_pack("{ss so so}", "host", host->name, "measured_ns",
				 json_of_count(host->measured_ns), "windows", windows);

	if (with_total)
		json_object_set_new(json, "total", json_of_row(host->total, false));
	return json;
}

static bool has_host_totals(const struct merge *merge)
{
	for (size_t i = 0; i < merge->hosts.all.count; i++)
		if (!merge->hosts.all.items[i]->name != !merge->hosts.all.items[i]->total)
			return false;
	/* Without any rows, the keys are not known yet. */
	return merge_has_many_hosts(merge) &&
	       (grouping_keeps_host(&merge->grouping) || !merge->grouping.is_settled);
}

static json_t *json_of_notes(const struct merge *merge)
{
	json_t *notes = json_array();

	for (size_t i = 0; i < merge->notes.count; i++) {
		const struct merged_note *note = &merge->notes.items[i];

		if (strcmp(note->text, merge->report.style.nothing) != 0)
			json_array_append_new(
				notes,
				json_pack("{ss ss? so so}", "text", note->text, "host",
					  note->host ? note->host->name : NULL, "reports",
					  json_of_count(note->count), "rank",
					  json_of_count(note->rank - merge->report.start_ns)));
	}
	return notes;
}

static json_t *json_of_partly_measured(const struct schema *schema)
{
	json_t *names = json_array();

	for (int i = 0; i < schema->layout->count; i++)
		if (schema->valued & schema->nulled & bit_of(i) && schema->layout->is_shown[i] &&
		    schema->layout->columns[i].rule != GAUGE_DERIVED &&
		    !column_names_row(&schema->layout->columns[i]))
			json_array_append_new(names, json_string(schema->layout->columns[i].name));
	return names;
}

json_t *state_of(const struct merge *merge)
{
	json_t *hosts = json_array(), *remarks = json_array();
	bool with_totals = has_host_totals(merge);

	for (size_t i = 0; i < merge->hosts.all.count; i++)
		if (merge->hosts.all.items[i]->name)
			json_array_append_new(
				hosts, json_of_host(merge, merge->hosts.all.items[i], with_totals));
	for (size_t i = 0; i < merge->remarks.count; i++)
		json_array_append_new(remarks, json_of_text(merge->remarks.items[i]));
	return json_pack("{so so so so so so}", "hosts", hosts, "notes", json_of_notes(merge),
			 "remarks", remarks, "partly_measured",
			 json_of_partly_measured(&merge->total), "least_period_ns",
			 json_of_count(merge->periods_ns[0]), "most_period_ns",
			 json_of_count(merge->periods_ns[1]));
}

static const char *text_in(const json_t *object, const char *name)
{
	return json_string_value(json_object_get(object, name));
}

static bool has_number(const json_t *object, const char *name)
{
	uint64_t number;

	return decode_number(json_object_get(object, name), &number) &&
	       number <= LONGEST_DURATION_NS;
}

/* 0 if it has none. */
static uint64_t number_in(const json_t *object, const char *name)
{
	uint64_t number = 0;

	decode_number(json_object_get(object, name), &number);
	return number;
}

json_t *state_host(const struct envelope *envelope, size_t position)
{
	return json_array_get(json_object_get(envelope->state, "hosts"), position);
}

const char *state_host_name(const struct envelope *envelope, size_t position)
{
	return json_string_value(json_array_get(envelope->hosts, position));
}

uint64_t state_measured_ns(const json_t *host)
{
	return number_in(host, "measured_ns");
}

json_t *state_total(const json_t *host)
{
	return json_object_get(host, "total");
}

bool state_window(const struct envelope *envelope, const json_t *host, size_t position,
		  struct period *window)
{
	json_t *json = json_array_get(json_object_get(host, "windows"), position);

	window->start_ns = envelope->start_ns + number_in(json, "from_ns");
	window->end_ns = envelope->start_ns + number_in(json, "to_ns");
	return json;
}

static bool check_host(const struct envelope *envelope, const json_t *host, uint64_t *end_ns)
{
	json_t *windows = json_object_get(host, "windows");

	for (size_t i = 0; i < json_array_size(windows); i++) {
		json_t *window = json_array_get(windows, i);
		uint64_t to_ns = number_in(window, "to_ns");

		if (!has_number(window, "from_ns") || !has_number(window, "to_ns") ||
		    to_ns < number_in(window, "from_ns"))
			return false;
		if (envelope->start_ns + to_ns > *end_ns)
			*end_ns = envelope->start_ns + to_ns;
	}
	return json_array_size(windows) && has_number(host, "measured_ns") &&
	       !state_total(host) == !state_total(state_host(envelope, 0));
}

int state_check(struct envelope *envelope, struct error *error)
{
	size_t count = json_array_size(json_object_get(envelope->state, "hosts"));
	json_t *notes = json_object_get(envelope->state, "notes");
	uint64_t end_ns = 0;

	/* Someone has given a fleet one name, so it now stands for one host. */
	if (envelope->host && count > 1)
		envelope->state = NULL;
	if (!envelope->state)
		return 0;

	bool is_valid = count == (envelope->host ? 1 : json_array_size(envelope->hosts));

	for (size_t i = 0; is_valid && i < count; i++)
		is_valid = check_host(envelope, state_host(envelope, i), &end_ns);
	for (size_t i = 0; is_valid && i < json_array_size(notes); i++)
		is_valid = text_in(json_array_get(notes, i), "text") &&
			   has_number(json_array_get(notes, i), "reports") &&
			   has_number(json_array_get(notes, i), "rank");
	envelope->end_ns = end_ns;
	return is_valid ? 0 : fail_member(error, STATE_MEMBER);
}

static void resume_partly_measured(struct schema *schema, const json_t *names)
{
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		column_set column = name ? bit_of(layout_find(schema->layout, name)) : 0;

		schema->valued |= column;
		schema->nulled |= column;
	}
}

void state_resume(struct merge *merge, const struct envelope *envelope)
{
	const json_t *state = envelope->state, *notes = json_object_get(state, "notes");
	const json_t *remarks = json_object_get(state, "remarks");

	for (size_t i = 0; i < json_array_size(notes); i++) {
		const json_t *note = json_array_get(notes, i);
		const char *host = envelope->host ? envelope->host : text_in(note, "host");

		merge_add_note(merge, text_in(note, "text"),
			       (struct merged_note){ .host = hosts_find(&merge->hosts, host),
						     .count = number_in(note, "reports"),
						     .rank = envelope->start_ns +
							     number_in(note, "rank") });
	}
	for (size_t i = 0; i < json_array_size(remarks); i++)
		if (json_is_string(json_array_get(remarks, i)))
			merge_remark(merge, "%s", json_string_value(json_array_get(remarks, i)));
	resume_partly_measured(&merge->total, json_object_get(state, "partly_measured"));
	rates_see_period(merge, number_in(state, "least_period_ns"));
	rates_see_period(merge, number_in(state, "most_period_ns"));
}
