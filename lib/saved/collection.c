#include "saved/collection.h"

#include <stdlib.h>
#include <string.h>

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

int collection_add(struct collection *collection, json_t *json, const char *host,
		   struct error *error)
{
	struct envelope envelope;

	if (envelope_read(json, host, &envelope, error))
		return -1;
	if (collection->only && strcmp(collection->only, envelope.command->name) != 0)
		return 0;

	struct merge *merge = merge_of(collection, envelope.command, error);

	return merge ? merge_add(merge, &envelope, error) : -1;
}

int collection_finish(struct collection *collection, struct error *error)
{
	for (size_t i = 0; i < collection->merges.count; i++)
		if (merge_finish(collection->merges.items[i], error))
			return -1;
	return 0;
}

void collection_free(struct collection *collection)
{
	if (!collection)
		return;
	for (size_t i = 0; i < collection->merges.count; i++)
		merge_free(collection->merges.items[i]);
	merge_free(collection->triage);
	free(collection->merges.items);
	free(collection);
}
