/* What a file in cmd/ declares: tables for the command line and the manual, and a few callbacks. */
#pragma once

#include <stddef.h>

#include "probe/merge_rules.h"
#include "report/report.h"

struct probe;

/* What the shell should offer for an option's value. */
enum completion {
	COMPLETE_NOTHING,
	COMPLETE_CHOICES,
	COMPLETE_FILE,
	COMPLETE_DIRECTORY,
	COMPLETE_PID,
	COMPLETE_KEY,
	COMPLETE_COLUMN,
	COMPLETE_TABLE,
};

struct option_spec {
	const char *name;
	char letter;
	const char *value; /* its name in the help; NULL for a flag */
	const char *help;
	/*
	 * Stores the value at `offset` in the command's state, or in the settings for a common
	 * option. Without it, a flag sets a bool and a value is kept as a `const char *`.
	 */
	int (*parse)(void *field, const char *value, struct error *error);
	size_t offset;
	enum completion completion;
	const char *const *choices; /* ends with NULL */
};

/* The parser for a LIST, into `struct strings`. */
int option_list(void *field, const char *value, struct error *error);

struct key {
	const char *name;
	unsigned int bit;
};

/* For a command's list of keys. */
#define CGROUP_KEYS                                                                  \
	{ "cgroup", BY_CGROUP }, { "unit", BY_UNIT }, { "container", BY_CONTAINER }, \
	{                                                                            \
		"pod", BY_POD                                                        \
	}

/* A common option that the command cannot honour. */
struct refusal {
	const char *option;
	const char *reason;
};

struct example {
	const char *line;
	const char *help;
};

/* What a user wants to know. `rztool --help` lists each command under one question. */
enum question {
	QUESTION_OTHER,
	QUESTION_WHAT_IS_WRONG,
	QUESTION_WHAT_IS_BUSY,
	QUESTION_WHY_WAITING,
	QUESTION_STORAGE,
	QUESTION_NETWORK,
	QUESTION_KERNEL_WORK,
	QUESTIONS,
};

/* Each list ends with an entry of zeros, and may be NULL. */
struct command {
	const char *name;
	enum question question;
	const char *summary;     /* one line */
	const char *description; /* paragraphs, split by newlines */
	const char *limits;      /* the same, for the man page alone */
	const struct example *examples;
	/* Words that its output uses, each with its help, until one without a `line`; may be NULL.
	 */
	struct example (*term)(size_t position);
	const char *terms_title;
	const struct option_spec *options;
	const struct refusal *refusals;
	const char *operand;        /* in the synopsis, such as "[PID]" */
	const char *operand_option; /* the option that an operand stands for */

	struct text_style style;
	const struct key *keys;
	unsigned int default_by;
	const struct column *columns; /* indexed from COL_OWN */
	const char *default_sort;
	const char *default_table;         /* for CSV, if not `rows` */
	const struct shape *const *tables; /* further ones; see probe_add_table() */
	enum unit over_unit;               /* of --over; UNIT_TEXT (0) if it lists no events */
	bool parses_over;                  /* `configure` does: it takes more than one unit */
	bool needs_bpf;                    /* checked, with a remedy, before `open` */
	bool has_in_flight;
	bool without_total;
	const struct merge_rules *merge_rules; /* NULL if its columns say all */

	size_t state_size; /* zeroed, and filled by the options */

	/* All but `read` may be NULL. A probe never prints, exits or keeps globals. */
	int (*configure)(struct probe *probe,
			 struct error *error); /* checks options; needs no rights */
	/*
	 * Without a total, --fail-if names a row. This checks the name, sees that the row will be
	 * measured, and corrects the unit if the column's differs by row.
	 */
	int (*need_row)(struct probe *probe, const char *row, const struct column *column,
			enum unit *unit, struct error *error);
	int (*open)(struct probe *probe, struct error *error); /* loads and attaches */
	void (*begin)(struct probe *probe);                    /* the window has opened */
	void (*tick)(struct probe *probe);                     /* every probe->tick_ns */
	int (*read)(struct probe *probe, struct report *report, struct error *error);
	/*
	 * With -i, SIGRTMIN plus `number` ends the report early, and this is called before the next
	 * begins. It may change probe->interval_ns.
	 */
	void (*control)(struct probe *probe, int number);
	void (*close)(struct probe *probe); /* also after a failed `open`, or without one */

	/* For a command that measures nothing, in place of all that. Returns the exit status. */
	int (*run)(void *state, const struct strings *operands);
};

/* Every command in cmd/, by name, ending with NULL. */
extern const struct command *const commands[];

/* The bits of all its keys. */
unsigned int command_keys(const struct command *command);

const struct command *command_find(const char *name, struct error *error);
