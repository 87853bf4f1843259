/* What one command measured in one window: all that a format needs. */
#pragma once

#include "bpf/abi/abi.h"
#include "base/memory.h"
#include "report/field.h"

#define REPORT_SCHEMA 1
#define MAX_TABLES 8
#define MAX_IN_FLIGHT 100

enum ending {
	ENDED_INTERVAL,
	ENDED_DURATION,
	ENDED_SIGNAL,
	ENDED_EXIT,
	ENDED_UNTIL,
	ENDINGS,
};

enum program_state {
	PROGRAM_NONE,
	PROGRAM_RUNNING,
	PROGRAM_ENDED,
};

struct json_t;
struct printer;
struct report;

enum health {
	HEALTH_NORMAL,
	HEALTH_WARNING,
	HEALTH_CRITICAL,
};

/* A report in a few words, for a status bar. */
struct status_line {
	char *text; /* the receiver frees it */
	enum health health;
	int percentage;
};

/* How text presents a command's reports. */
struct text_style {
	const char *title;     /* what was measured */
	const char *nothing;   /* what an empty report says */
	const char *details;   /* the title above the lists of the rows */
	const char *idle_hint; /* how to see the idle waits that text sets aside */
	const char *drawn;     /* the distribution to draw; NULL for the first */
	const char *weight;    /* of folded stacks; NULL for the first sum that was measured */
	bool line_per_report;  /* rows carry the time, and the header is printed once */
	/* Adds plots of its own to the HTML page, from the report alone; see html/plot.h. */
	void (*plot)(FILE *out, const struct report *report);
	bool redraws;      /* on a terminal, each report is drawn over the last */
	size_t leaders;    /* if set, `rows` is not cut: print_body picks this many at a time */
	const char *uncut; /* a further table that is not cut either, for the same reason */
	/* In place of the total and `rows`; may be NULL. */
	void (*print_body)(const struct printer *printer, const struct report *report);
	/* For -f waybar, which a command without it refuses. */
	void (*summarize)(const struct report *report, struct status_line *line);
	/* In place of the table of `events`; may be NULL. */
	void (*print_events)(const struct printer *printer, const struct table *events);
};

struct report {
	const char *command;
	const char *host;
	const char *kernel;
	const char *target; /* in words, for the title */
	struct text_style style;
	uint64_t start_ns; /* wall clock */
	uint64_t duration_ns;
	enum ending ended;
	enum program_state program;
	int program_status;

	struct row *total;                /* NULL if the command has none */
	struct table *tables[MAX_TABLES]; /* in the order written; the first is `rows` */
	size_t table_count;
	struct table *rows;
	struct table *events; /* these two are NULL if the run has none */
	struct table *in_flight;

	bool rows_are_hosts; /* each is then a total too, which --fail-if tests */

	/* Only for text that sets idle waits aside: they, and the total without them. */
	struct table *idle_rows;
	struct row *busy_total;

	uint64_t lost[LOSS_REASONS];
	struct strings notes;
	/* The reports of other commands that this one was judged by. They are only borrowed. */
	VECTOR(struct report *) parts;
	bool has_parts;       /* JSON then writes them as `reports`, even if there are none */
	struct json_t *extra; /* an object of further members for JSON, or NULL; the report's own */
};

extern const char *const ending_names[ENDINGS];
extern const char *const loss_names[LOSS_REASONS];

struct table *report_add_table(struct report *report, const struct layout *layout);
struct table *report_table(const struct report *report, const char *name);

void report_add_part(struct report *report, struct report *part);

/* The part that is of that command, or NULL. */
struct report *report_part(const struct report *report, const char *command);

/* Takes a row of `rows`, and adds it to the total. */
void report_add_row(struct report *report, struct row *row, bool idle);

/* Adds the note, unless it is there. */
void report_note(struct report *report, const char *format, ...) PRINTF_LIKE(2);

/* The first column of `rows` that is a sum; if possible, one that was measured. -1 for none. */
int report_first_sum(const struct report *report);

bool report_has_losses(const struct report *report);

/* Whether a process has a row for each of its names, which the rows alone may not show. */
bool report_has_comm_as_key(const struct report *report);

/*
 * Sorts `rows` by the field, unless its column is -1, and other tables by their own order, and
 * keeps the top of each.
 */
void report_arrange(struct report *report, const struct field *order, size_t top);

/* Frees what it holds. */
void report_clear(struct report *report);
