#include "saved/collection.h"

#include <stdlib.h>
#include <string.h>

#include "format/json.h"

struct collection *collection_new(const struct merge_request *request)
{
	struct collection *collection = xcalloc(1, sizeof(*collection));

	collection->settings = *request->settings;
	collection->request = *request;
	collection->request.settings = &collection->settings;
	collection->takes_many = request->settings->format == FORMAT_HTML;
	return collection;
}

static struct merge *merge_of(struct collection *collection, const struct command *command,
			      struct error *error)
{
	for (size_t i = 0; i < collection->merges.count; i++)
		if (collection->merges.items[i]->command == command)
			return collection->merges.items[i];
	if (collection->merges.count && !collection->takes_many) {
		fail(error, STATUS_USAGE, "a report of %s cannot be merged with those of %s",
		     command->name, collection->merges.items[0]->command->name);
		error_advise(error, "--command NAME picks one; --each and -f html show them all.");
		return NULL;
	}

	struct merge *merge = merge_new(command, &collection->request, error);

	if (merge)
		VECTOR_ADD(collection->merges, merge);
	return merge;
}

/* Keys and orders are those of the outer command, but for the host. */
static struct collection *parts_of(struct collection *collection)
{
	static char *host[] = { "host" };

	if (collection->parts)
		return collection->parts;

	struct collection *parts = collection_new(&collection->request);

	parts->request.by =
		(struct strings){ host, strings_have(&collection->request.by, *host), 0 };
	parts->settings.sort = NULL;
	parts->takes_many = parts->is_part = true;
	return collection->parts = parts;
}

static int add_parts(struct collection *into, json_t *parts, const char *host, struct error *error)
{
	const char *name;
	json_t *part;

	if (!json_is_object(parts))
		return fail(error, STATUS_USAGE, "'" PARTS_MEMBER "' is no object");
	json_object_foreach(parts, name, part) {
		if (json_object_get(part, PARTS_MEMBER))
			return fail(error, STATUS_USAGE,
				    "a report within another has no '" PARTS_MEMBER "'");
		if (collection_add(into, part, host, error))
			return error_prefix(error, PARTS_MEMBER ".%s", name);
	}
	return 0;
}

static int add_envelope(struct collection *collection, struct envelope *envelope, bool has_parts,
			struct error *error)
{
	struct merge *merge = merge_of(collection, envelope->command, error);

	if (!merge)
		return -1;
	merge->report.has_parts |= has_parts;
	if (envelope->live)
		merge->report.style = envelope->live->style;
	return merge_add(merge, envelope, error);
}

int collection_add(struct collection *collection, json_t *json, const char *host,
		   struct error *error)
{
	json_t *parts = json_object_get(json, PARTS_MEMBER);
	enum format format = collection->settings.format;
	bool keeps_parts = parts && (format == FORMAT_JSON || format == FORMAT_HTML);
	struct envelope envelope;

	if (envelope_read(json, host, &envelope, error))
		return -1;
	if (collection->only && strcmp(collection->only, envelope.command->name) != 0)
		return parts ? add_parts(collection, parts, host, error) : 0;
	if (add_envelope(collection, &envelope, keeps_parts, error))
		return -1;
	return keeps_parts ? add_parts(parts_of(collection), parts, host, error) : 0;
}

int collection_add_live(struct collection *collection, const struct report *report,
			struct error *error)
{
	struct envelope envelope;

	if (envelope_wrap(report, &envelope, error) ||
	    add_envelope(collection, &envelope, report->has_parts, error))
		return -1;
	for (size_t i = 0; i < report->parts.count; i++)
		if (collection_add_live(parts_of(collection), report->parts.items[i], error))
			return -1;
	return 0;
}

int collection_finish(struct collection *collection, struct error *error)
{
	struct collection *parts = collection->parts;
	size_t top = collection->settings.top ? collection->settings.top : SIZE_MAX;

	if (parts && collection_finish(parts, error))
		return -1;
	for (size_t i = 0; i < collection->merges.count; i++) {
		struct merge *merge = collection->merges.items[i];

		if (merge_finish(merge, error))
			return -1;
		if (collection->is_part)
			report_arrange(&merge->report, &merge->order, top);
		for (size_t n = 0; parts && merge->report.has_parts && n < parts->merges.count; n++)
			report_add_part(&merge->report, &parts->merges.items[n]->report);
	}
	return 0;
}

void collection_free(struct collection *collection)
{
	if (!collection)
		return;
	for (size_t i = 0; i < collection->merges.count; i++)
		merge_free(collection->merges.items[i]);
	collection_free(collection->parts);
	free(collection->merges.items);
	free(collection);
}
