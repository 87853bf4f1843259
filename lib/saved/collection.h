/* Saved reports of any commands: one merge for each. */
#pragma once

#include "saved/merge.h"

struct collection {
	struct settings settings; /* a copy, which owns nothing */
	struct merge_request request;
	const char *only; /* the one command to take, or NULL */
	bool takes_many;  /* different commands, as a page does */

	VECTOR(struct merge *) merges;
	struct collection *parts; /* the reports within those of triage; NULL without any */
	bool is_part;
};

struct collection *collection_new(const struct merge_request *request);

/* Takes a report; `host`, unless NULL, replaces the name that it gives. */
int collection_add(struct collection *collection, json_t *json, const char *host,
		   struct error *error);

/* The same for a report that a run has just made, whose style the merge takes over. */
int collection_add_live(struct collection *collection, const struct report *report,
			struct error *error);

/* Once, after the last report. */
int collection_finish(struct collection *collection, struct error *error);
void collection_free(struct collection *collection);

static inline bool collection_is_empty(const struct collection *collection)
{
	return !collection->merges.count;
}
