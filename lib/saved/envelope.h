/*
 * One report on its way into a merge: the members that every report has, checked, and access to its
 * rows. It is either saved JSON or a report that a run has just made.
 */
#pragma once

#include "base/clock.h"
#include "saved/decode.h"

/* Its texts belong to the JSON or the report. */
struct envelope {
	json_t *json; /* one of these two is NULL */
	const struct report *live;
	const struct command *command;
	const char *host; /* NULL if it was merged from several, which `hosts` names */
	json_t *hosts;
	const char *kernel;
	const char *target;
	uint64_t start_ns;
	uint64_t duration_ns;
	uint64_t end_ns;
	json_t *state;    /* of a merged report, if it has one: see state.h */
	uint64_t reports; /* more than 1 if it was merged */
	enum ending ended;
	enum program_state program;
	int program_status;
	uint64_t lost[LOSS_REASONS];
	bool comm_is_key;
};

/* A table of that report, or one row such as its total. */
struct entries {
	json_t *json; /* an array, or the one row */
	struct row *const *rows;
	size_t count;
	uint64_t omitted;
	bool is_table; /* false for one row, and for a table that the report lacks */
};

#define LONGEST_DURATION_NS (NS_PER_S * 3600 * 24 * 365 * 50)

#define HOSTS_MEMBER "hosts"
#define MERGED_MEMBER "merged_reports"
#define STATE_MEMBER "merge_state"

/* `host`, unless NULL, replaces the name that the report gives. */
int envelope_read(json_t *json, const char *host, struct envelope *envelope, struct error *error);
int envelope_wrap(const struct report *live, struct envelope *envelope, struct error *error);

/* NULL past the last. */
const char *envelope_note(const struct envelope *envelope, size_t position);
struct entries envelope_total(const struct envelope *envelope);
int envelope_table(const struct envelope *envelope, const char *name, struct entries *entries,
		   struct error *error);

/* A new row in the schema's layout, or NULL on failure. */
struct row *entries_read(const struct entries *entries, size_t position,
			 const struct decoding *decoding, struct schema *schema,
			 struct error *error);

/* The columns that the first entry has members for, as bits. False without such an entry. */
bool entries_members(const struct entries *entries, const struct layout *layout,
		     column_set *members);

bool envelope_has_member(const char *name);
int fail_no_report(struct error *error);
int fail_member(struct error *error, const char *name);
