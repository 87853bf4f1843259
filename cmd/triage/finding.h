/* One finding or lead, as a rule builds it. */
#pragma once

#include "cmd/triage/process_ref.h"
#include "cmd/triage/tables.h"

struct diagnosis;
struct rule;

/* Things that link a cause to a symptom. Processes match before their programs do. */
struct links {
	struct index exact;
	struct index programs;
	struct index names; /* of disks, endpoints and cgroups */
};

struct finding {
	const struct diagnosis *diagnosis;
	const struct rule *rule;
	char *subject;
	struct process_ref victim;
	struct row *evidence;

	/* The rule fills in those of this group that apply. */
	struct process_ref culprit;
	uint64_t scope; /* keeps equal subjects apart; see finding_set_endpoint() */
	uint64_t lost_ns;
	uint64_t count;         /* for the rule's least_count */
	bool is_conclusive;     /* it stands whatever the rule's least_ns and least_count say */
	bool is_lead;           /* it is true, but the kernel cannot tell whether it hurts */
	bool is_untimed;        /* no loss of time can be measured */
	bool is_outage;         /* work is refused or killed, which ranks as a whole window */
	bool is_self_inflicted; /* so any other victim speaks for the incident */
	bool is_in_target;      /* the ranking adds those whose victim is */
	bool gives_way;         /* to any other finding that names its culprit's program */
	bool awaits_others;     /* so what slows its victim does not explain it */
	const char *const *symptoms; /* the rule's, unless it changes them */
	const struct row *chain;     /* in the report of waits */
	struct phrase waiter;        /* who waits where, for the summary of its cause */
	pid_t sampled_tid;           /* follow_up.h then names the function that the thread is in */
	bool samples_sleep;          /* the one in which it sleeps, not the one that it runs */
	pid_t titled_pid;            /* and lists the titles of this server's workers */

	char *summary;
	char *next;
	struct links affected;
	struct links awaited;

	/* The ranking fills in the rest. */
	uint64_t worst_ns;   /* the part of lost_ns that the summary speaks of */
	uint64_t program_ns; /* the part that the victim's program lost */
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

void finding_free(struct finding *finding);

/* Equal for the findings of one incident, from one interval to the next. */
uint64_t finding_incident_key(const struct finding *finding);

static inline size_t finding_other_victims(const struct finding *finding)
{
	return finding->victims.count ? finding->victims.count - 1 : 0;
}

/*
 * A finding is a symptom of another if that one's `symptoms` list its kind, and that one affects
 * something that it awaits. Every finding affects its victim and, without `awaits_others`, awaits
 * it too.
 */
void finding_affects(struct finding *finding, struct process_ref process);
void finding_awaits(struct finding *finding, struct process_ref process);

/* The same for a disk, an endpoint or a cgroup. A NULL name is ignored. */
void finding_affects_named(struct finding *finding, const char *name);
void finding_awaits_named(struct finding *finding, const char *name);

/* Both add to the end of the text: the summary, and the command to run next. */
void finding_say(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void finding_advise(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);

/* Says "job (81) and 11 more of that name". */
void finding_say_program(struct finding *finding, struct process_ref process, size_t processes);

/* Says the name that users know the cgroup by, and records it as evidence. */
void finding_say_cgroup(struct finding *finding, const char *cgroup);

/* Adds an option and its value, quoted for a shell, to the next command. */
void finding_advise_option(struct finding *finding, const char *option, const char *value);

/* Adds the option that chooses the process: by its pid if that will still be there. */
void finding_advise_target(struct finding *finding, struct process_ref process);

/* Advises the command that lists the failed calls of the process. */
void finding_advise_failures(struct finding *finding, struct process_ref process);

/* Records a column of another report's row as evidence, if the row has a value there. */
void finding_cite(struct finding *finding, enum evidence field, const struct row *row,
		  const char *column);

/* "s", unless the count is 1. */
static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static inline const char *or_else(const char *text, const char *otherwise)
{
	return text ? text : otherwise;
}
