/* The head of a merged report: hosts, time, notes and losses. */
#include "saved/merge.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "kernel/overhead.h"
#include "saved/packed.h"

#define MOST_NOTES 64

/* Its entries have no keys, or the time is one. */
static bool is_log(const struct layout *layout)
{
	bool has_keys = false;

	for (int i = 0; i < added_column(layout, ADDED_HOST); i++) {
		if (layout->columns[i].role == ROLE_KEY && layout->columns[i].unit == UNIT_TIME)
			return true;
		has_keys |= layout->columns[i].role == ROLE_KEY;
	}
	return !has_keys;
}

static void add_table(struct merge *merge, struct sheet sheet)
{
	assert(merge->table_count < MAX_TABLES);
	if (merge->rules->prepare)
		merge->rules->prepare(sheet.layout);
	merge->tables[merge->table_count++] = (struct merged_table){
		.sheet = sheet,
		.table = table_new(sheet.layout),
		.is_log = sheet.table ? sheet.table != IN_ROWS : is_log(sheet.layout),
	};
}

struct merge *merge_new(const struct command *command, const struct merge_request *request,
			struct error *error)
{
	struct merge *merge = xcalloc(1, sizeof(*merge));

	merge->command = command;
	merge->rules = saved_rules_of(command->name);
	merge->request = request;
	merge->report.style = command->style;
	merge->grouping.prefers_names = request->prefers_names;
	merge->total = sheet_standard(command, IN_ROWS);
	if (merge->rules->prepare)
		merge->rules->prepare(merge->total.layout);
	add_table(merge, sheet_standard(command, IN_ROWS));
	for (const struct shape *const *shape = command->tables; shape && *shape; shape++)
		add_table(merge, sheet_of_shape(*shape));
	if (command->over_unit)
		add_table(merge, sheet_standard(command, IN_EVENTS));
	if (command->has_in_flight)
		add_table(merge, sheet_standard(command, IN_FLIGHT));
	add_table(merge, sheet_of_shape(&overhead_shape));
	if (!grouping_parse(&merge->grouping, command, &request->by, error))
		return merge;
	merge_free(merge);
	return NULL;
}

int fail_overflow(struct error *error)
{
	fail(error, STATUS_USAGE, "a merged sum would pass 2^64");
	return error_advise(error, "Merge fewer reports at a time.");
}

static struct host *cover(struct merge *merge, const char *name, const struct envelope *envelope,
			  struct error *error)
{
	char *clean = name ? text_clean(name) : NULL;
	struct host *host = hosts_add(&merge->hosts, clean);

	free(clean);
	if (!host_cover(host, envelope->start_ns, envelope->duration_ns) || merge->overlap)
		return host;
	merge->overlap =
		xasprintf("reports of %s overlap in time from %s, so what both saw counts twice",
			  name, show_timestamp(envelope->start_ns).text);
	if (!merge->request->settings->strict)
		return host;
	fail(error, STATUS_USAGE, "%s", merge->overlap);
	error_advise(error, "If two hosts share a name, put 'NAME: ' before the lines of each.");
	return NULL;
}

static void keep_if_same(char **kept, const char *text, bool is_first)
{
	char *clean = text ? text_clean(text) : NULL;

	if (is_first) {
		*kept = clean;
		return;
	}
	if (*kept && (!clean || strcmp(*kept, clean) != 0)) {
		free(*kept);
		*kept = NULL;
	}
	free(clean);
}

static void add_note(struct merge *merge, const char *text, const struct host *host)
{
	for (size_t i = 0; i < merge->notes.count; i++) {
		struct merged_note *note = &merge->notes.items[i];

		if (strcmp(note->text, text) == 0) {
			note->host = note->host == host ? host : NULL;
			note->count++;
			return;
		}
	}
	if (merge->notes.count < MOST_NOTES)
		VECTOR_ADD(merge->notes, (struct merged_note){ xstrdup(text), host, 1 });
	else if (merge->notes.count == MOST_NOTES)
		VECTOR_ADD(merge->notes,
			   (struct merged_note){ xstrdup("further notes are left out"), NULL, 0 });
}

static bool is_table(const struct merge *merge, const char *name)
{
	for (size_t i = 0; i < merge->table_count; i++)
		if (strcmp(merge->tables[i].sheet.layout->name, name) == 0)
			return true;
	return false;
}

static void drop_member(struct merge *merge, const char *name)
{
	if (merge->unmerged.count < MOST_NOTES && !strings_have(&merge->unmerged, name))
		strings_add(&merge->unmerged, name);
}

/* Members of unknown meaning stay for as long as every report agrees on them. */
static void add_extra(struct merge *merge, json_t *json)
{
	const char *name;
	json_t *value;
	void *next;

	if (!merge->inputs)
		merge->report.extra = json_object();
	json_object_foreach(json, name, value) {
		if (envelope_has_member(name) || is_table(merge, name))
			continue;
		buckets_restore(value);
		if (!merge->inputs)
			json_object_set(merge->report.extra, name, value);
		else if (!json_object_get(merge->report.extra, name))
			drop_member(merge, name);
	}
	json_object_foreach_safe(merge->report.extra, next, name,
				 value) if (!json_equal(value, json_object_get(json, name)))
	{
		drop_member(merge, name);
		json_object_del(merge->report.extra, name);
	}
}

static int add_head(struct merge *merge, const struct envelope *envelope, const struct host *host,
		    struct error *error)
{
	const json_t *notes = json_object_get(envelope->json, "notes");
	uint64_t end_ns = envelope->start_ns + envelope->duration_ns;
	struct report *report = &merge->report;

	if (!merge->inputs || envelope->start_ns < report->start_ns)
		report->start_ns = envelope->start_ns;
	if (end_ns >= merge->latest_ns) {
		merge->latest_ns = end_ns;
		report->ended = envelope->ended;
	}
	/* Of several programs, the worst status stands. */
	if (envelope->program > report->program)
		report->program = envelope->program;
	if (envelope->program_status > report->program_status)
		report->program_status = envelope->program_status;
	keep_if_same(&merge->kernel, envelope->kernel, !merge->inputs);
	keep_if_same(&merge->target, envelope->target, !merge->inputs);
	for (size_t i = 0; i < json_array_size(notes); i++)
		add_note(merge, json_string_value(json_array_get(notes, i)), host);
	add_extra(merge, envelope->json);
	merge->inputs++;
	merge->reports += envelope->reports;
	for (int i = 0; i < LOSS_REASONS; i++)
		if (__builtin_add_overflow(report->lost[i], envelope->lost[i], &report->lost[i]))
			return fail_overflow(error);
	return 0;
}

int merge_add(struct merge *merge, const struct envelope *envelope, struct error *error)
{
	struct host *host = cover(merge, envelope->host, envelope, error);

	for (size_t i = 0; host && i < json_array_size(envelope->hosts); i++)
		if (!cover(merge, json_string_value(json_array_get(envelope->hosts, i)), envelope,
			   error))
			return -1;
	if (!host || merge_tables(merge, envelope, host, error))
		return -1;
	return add_head(merge, envelope, host, error);
}

void merge_free(struct merge *merge)
{
	if (!merge)
		return;
	/* The report only borrows the tables. */
	merge->report.table_count = 0;
	report_clear(&merge->report);
	row_free(merge->busy_total);
	hosts_free(&merge->hosts);
	timeline_free(&merge->timeline);
	for (size_t i = 0; i < merge->table_count; i++) {
		table_free(merge->tables[i].table);
		layout_free(merge->tables[i].sheet.layout);
	}
	layout_free(merge->total.layout);
	for (size_t i = 0; i < merge->notes.count; i++)
		free(merge->notes.items[i].text);
	free(merge->notes.items);
	strings_free(&merge->unknown);
	strings_free(&merge->unmerged);
	free(merge->overlap);
	free(merge->title_words);
	free(merge->kernel);
	free(merge->target);
	free(merge);
}
