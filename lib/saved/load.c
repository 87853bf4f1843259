#include "saved/load.h"

#include <stdlib.h>

#include "saved/collection.h"

struct loaded {
	struct report report; /* a shallow copy of the merge's */
	struct collection *collection;
};

/* A merge of one report is that report. */
struct report *report_from_json(const char *text, size_t size, struct error *error)
{
	struct settings settings = { .format = FORMAT_JSON };
	struct collection *collection =
		collection_new(&(struct merge_request){ .settings = &settings });
	uint64_t lines;
	json_t *json = decode_json(text, size, &lines, error);
	bool has_failed = !json || collection_add(collection, json, NULL, error) ||
			  collection_finish(collection, error);

	json_decref(json);
	if (has_failed) {
		collection_free(collection);
		return NULL;
	}

	struct loaded *loaded = xcalloc(1, sizeof(*loaded));

	*loaded = (struct loaded){ collection->merges.items[0]->report, collection };
	return &loaded->report;
}

void report_from_json_free(struct report *report)
{
	struct loaded *loaded = (struct loaded *)report;

	if (loaded)
		collection_free(loaded->collection);
	free(loaded);
}
