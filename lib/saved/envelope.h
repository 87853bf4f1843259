/* The members that every saved report has, checked. */
#pragma once

#include "base/clock.h"
#include "saved/decode.h"

/* Its texts belong to the JSON. */
struct envelope {
	json_t *json;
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
};

#define LONGEST_DURATION_NS (NS_PER_S * 3600 * 24 * 365 * 50)

#define HOSTS_MEMBER "hosts"
#define MERGED_MEMBER "merged_reports"
#define STATE_MEMBER "merge_state"
#define PARTS_MEMBER "reports" /* of other commands, within that of triage */

/* `host`, unless NULL, replaces the name that the report gives. */
int envelope_read(json_t *json, const char *host, struct envelope *envelope, struct error *error);
bool envelope_has_member(const char *name);
int fail_no_report(struct error *error);
int fail_member(struct error *error, const char *name);
