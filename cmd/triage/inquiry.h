/* What the checks read, and the findings that they add. */
#pragma once

#include "base/units.h"
#include "cmd/triage/rules.h"
#include "cmd/triage/tables.h"

/* The name is NULL for nobody, and belongs to a report or to the inquiry. */
struct party {
	pid_t pid; /* 0 outside our pid namespace */
	const char *comm;
	uint64_t started_ns; /* 0 if unknown */
	bool is_thread;      /* the name is that of one of its threads */
};

struct finding {
	enum finding_kind kind;
	struct party victim;
	struct party culprit;
	uint64_t lost_ns;
	uint64_t count;  /* for the rule's least_count */
	bool is_untimed; /* no loss can be measured */
	bool is_certain; /* whatever the thresholds say */
	char *subject;   /* findings of one kind and subject become one */
	char *disk;
	char *summary;
	char *next;
	struct row *evidence;

	/* The ranking fills these in. */
	uint64_t first_ns; /* the part of lost_ns that the summary speaks of */
	struct index victims;
	struct finding *cause;
	uint64_t weight_ns;
	size_t rank;
};

struct findings {
	struct finding **items;
	size_t count;
	size_t capacity;
};

struct inquiry {
	const struct report *reports[SOURCES]; /* NULL for a source without one */
	const struct history *history;         /* NULL without FROM_STALLS */
	const struct target *target;
	const struct layout *evidence;
	uint64_t start_ns;
	uint64_t duration_ns;

	struct findings findings;
	char *remarks[FINDING_KINDS];
	bool gave_up[FINDING_KINDS];
	struct strings kept;
};

/* The subject may be NULL. The caller completes the result, which the inquiry owns. */
struct finding *inquiry_add(struct inquiry *inquiry, enum finding_kind kind, const char *subject);
void inquiry_free(struct inquiry *inquiry);

/* A clean copy of a name, which lasts as long as the inquiry. */
const char *inquiry_keep(struct inquiry *inquiry, const char *name);

/* In memory.c: whether the counters know how long tasks waited for memory. */
bool inquiry_has_pressure(const struct inquiry *inquiry);

/* Whether that many events in the window pass the rule's count and rate. */
bool inquiry_is_often(const struct inquiry *inquiry, const struct rule *rule, uint64_t count);

static inline size_t finding_other_victims(const struct finding *finding)
{
	return finding->victims.count ? finding->victims.count - 1 : 0;
}

/* Both add to the end of the text. */
void finding_say(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

/* Says "job (81) and 11 more of that name". */
void finding_say_program(struct finding *finding, struct party party, size_t processes);

/* Adds an option and its value, quoted for a shell, to the next command. */
void finding_advise_option(struct finding *finding, const char *option, const char *value);

/* Adds the option that chooses the process: by its pid if that will still be there. */
void finding_advise_target(const struct inquiry *inquiry, struct finding *finding,
			   struct party party);

struct phrase {
	char text[128];
};

/* "api (8183)" */
struct phrase show_party(struct party party);
bool party_is(struct party a, struct party b);

/* The reports of other commands are read by the names of their columns, which never change. */
struct party party_of(const struct row *row);
uint64_t number_in(const struct row *row, const char *column);
const char *text_in(const struct row *row, const char *column);
const struct hist *hist_in(const struct row *row, const char *column); /* empty for null */

/* The item of a list that weighs most, or NULL. */
const struct row *heaviest_in(const struct row *row, const char *list);

/* The values from `least` up: how many, and their sum to within the width of a bucket. */
struct tail {
	uint64_t count;
	uint64_t sum;
};

struct tail tail_of(const struct hist *hist, uint64_t least);

/* Calls `visit` for each row of the table, but not for the "other" row, which names nobody. */
void inquiry_visit(struct inquiry *inquiry, const struct rule *rule, const struct table *table,
		   void (*visit)(struct inquiry *, const struct rule *, const struct row *));
