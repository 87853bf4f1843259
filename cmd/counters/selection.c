#include "cmd/counters/selection.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"

#define LONGEST_PATTERN 128

bool pattern_has_name(const char *pattern, const char *name)
{
	char glob[LONGEST_PATTERN];
	size_t length = strcspn(pattern, ":");

	if (length >= sizeof(glob))
		return false;
	snprintf(glob, sizeof(glob), "%.*s", (int)length, pattern);
	return fnmatch(glob, name, 0) == 0 ||
	       (strncmp(glob, name, length) == 0 && name[length] == '.');
}

const char *pattern_device(const char *pattern)
{
	const char *colon = strchr(pattern, ':');

	return colon ? colon + 1 : NULL;
}

const struct counter *pattern_find(const char *pattern, unsigned int scope)
{
	for (const struct origin *origin = origins; origin->counters; origin++)
		for (const struct counter *counter = origin->counters; counter->name; counter++)
			if (origin_serves(origin, scope) &&
			    pattern_has_name(pattern, counter->name))
				return counter;
	return NULL;
}

int fail_unknown_counter(const char *pattern, unsigned int scope, struct error *error)
{
	struct strings names = { 0 }, groups = { 0 };
	char *typed = xstrndup(pattern, strcspn(pattern, ":")), *choices;
	size_t size, group_length = strcspn(typed, ".");
	FILE *out = memory_stream(&choices, &size);

	for (const struct origin *origin = origins; origin->counters; origin++)
		for (const struct counter *counter = origin->counters; counter->name; counter++)
			if (origin_serves(origin, scope) && !strings_have(&names, counter->name))
				strings_add(&names, counter->name);

	const char *nearest = suggest(typed, &names);

	if (nearest)
		fprintf(out, "Did you mean '%s'? ", nearest);
	fputs("Choose from:", out);
	/* All the names would fill a screen, so only the group that was typed is spelled out. */
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		char *group = xstrndup(name, strcspn(name, "."));

		if (strlen(group) == group_length && strncmp(group, typed, group_length) == 0)
			fprintf(out, " %s,", name);
		else if (!strings_have(&groups, group))
			fprintf(out, " %s.*,", group);
		strings_add(&groups, group);
		free(group);
	}
	memory_stream_close(out);
	fail(error, STATUS_USAGE, "unknown counter '%s'", typed);
	error_advise(error, "%s which `rztool counters --list` describes.", choices);
	strings_free(&names);
	strings_free(&groups);
	free(choices);
	free(typed);
	return -1;
}

static bool any_names(const struct strings *patterns, const char *name)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (pattern_has_name(patterns->items[i], name))
			return true;
	return false;
}

static bool is_default(const struct selection *selection, const struct counter *counter)
{
	return !selection->patterns.count && !(counter->flags & ON_REQUEST);
}

bool selection_has_counter(const struct selection *selection, const struct counter *counter)
{
	return is_default(selection, counter) || any_names(&selection->patterns, counter->name) ||
	       any_names(&selection->needed, counter->name);
}

static bool any_has_row(const struct strings *patterns, const char *name, const char *device,
			bool bare_has_devices)
{
	for (size_t i = 0; i < patterns->count; i++) {
		const char *glob = pattern_device(patterns->items[i]);

		if (pattern_has_name(patterns->items[i], name) &&
		    (glob ? *device && fnmatch(glob, device, 0) == 0
			  : !*device || bare_has_devices))
			return true;
	}
	return false;
}

bool selection_has_row(const struct selection *selection, const struct counter *counter,
		       const char *device)
{
	if (*device && !selection->by_device)
		return false;
	return is_default(selection, counter) ||
	       any_has_row(&selection->patterns, counter->name, device, true) ||
	       any_has_row(&selection->needed, counter->name, device, false);
}
