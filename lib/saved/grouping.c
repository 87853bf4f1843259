#include "saved/grouping.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"

static int add_key(struct grouping *grouping, const struct command *command, const char *name,
		   struct error *error)
{
	struct strings known = { 0 };

	strings_add(&known, "host");
	grouping->by_host |= strcmp(name, "host") == 0;
	for (const struct key *key = command->keys; key && key->name; key++) {
		strings_add(&known, key->name);
		grouping->by |= strcmp(key->name, name) == 0 ? key->bit : 0;
		/* Saved processes can be grouped by name, whether or not the command offers it. */
		if (key->bit & BY_PROCESS && strcmp(name, "comm") == 0) {
			strings_add(&known, name);
			grouping->by |= BY_COMM;
		}
	}
	if (!strings_have(&known, name)) {
		fail_unknown(error, "key", name, &known);
		return error_prefix(error, "--by");
	}
	strings_free(&known);
	return 0;
}

int grouping_parse(struct grouping *grouping, const struct command *command,
		   const struct strings *names, struct error *error)
{
	for (size_t i = 0; i < names->count; i++)
		if (add_key(grouping, command, names->items[i], error))
			return -1;
	grouping->is_asked = names->count;
	if (!grouping->is_asked)
		grouping->by = command->default_by;
	return 0;
}

/* As --by would spell them. The caller frees the result. */
static char *key_names(const struct command *command, unsigned int by)
{
	char *names;
	size_t size;
	FILE *out = memory_stream(&names, &size);

	for (const struct key *key = command->keys; key && key->name; key++)
		if (!(key->bit & ~by)) {
			fprintf(out, "%s%s", ftell(out) ? "," : "", key->name);
			by &= ~key->bit;
		}
	if (!ftell(out))
		fputs(by & BY_COMM ? "comm" : "host", out);
	memory_stream_close(out);
	return names;
}

static int refuse(const struct grouping *grouping, const struct command *command,
		  unsigned int saved_by, struct error *error)
{
	char *saved = key_names(command, saved_by);
	char *other = key_names(command, grouping->is_asked ? grouping->by : grouping->saved_by);

	if (grouping->is_asked) {
		fail(error, STATUS_USAGE, "its rows were saved by %s, and cannot be split by %s",
		     saved, other);
		error_advise(error, "Measure with --by %s; rows can only be joined afterwards.",
			     other);
	} else {
		fail(error, STATUS_USAGE, "its rows are by %s, and those before it by %s", saved,
		     other);
		error_advise(error, "Give --by with keys that all reports have, such as host.");
	}
	free(other);
	free(saved);
	return -1;
}

static void settle(struct grouping *grouping, struct schema *rows, unsigned int saved_by)
{
	const unsigned int of_pids = BY_PROCESS | BY_THREAD;

	grouping->is_settled = true;
	grouping->saved_by = saved_by;
	if (!grouping->is_asked)
		grouping->by = grouping->prefers_names && saved_by & of_pids
				       ? (saved_by & ~of_pids) | BY_COMM
				       : saved_by;
	grouping->dropped = schema_key_columns(rows, ~0U) & ~schema_key_columns(rows, grouping->by);
	if (grouping->by & BY_COMM)
		rows->layout->columns[COL_COMM].role = ROLE_KEY;
}

int grouping_admit(struct grouping *grouping, const struct command *command, struct schema *rows,
		   column_set members, struct error *error)
{
	unsigned int possible = schema_possible_by(rows, members);
	unsigned int saved_by = schema_least_by(rows, possible);

	if (!grouping->is_settled)
		settle(grouping, rows, saved_by);
	if (grouping->is_asked
		    ? schema_key_columns(rows, grouping->by) & ~schema_key_columns(rows, possible)
		    : saved_by != grouping->saved_by)
		return refuse(grouping, command, saved_by, error);
	/* Saved by host; beside pids, the host is only what tells them apart. */
	if (!grouping->is_asked && !(saved_by & (BY_PROCESS | BY_THREAD)) &&
	    members & bit_of(added_column(rows->layout, ADDED_HOST)))
		grouping->by_host = true;
	return 0;
}
