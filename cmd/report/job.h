/* What `rztool report` does with the reports that it reads, whatever they are read from. */
#pragma once

#include "run/runner.h"
#include "saved/collection.h"

/* Fill in the first group, and zero the rest. */
struct job {
	struct merge_request request;
	const char *only; /* --command */
	bool prints_each;
	bool is_diff;
	struct printer printer;
	/* Gets the output piece by piece. Standard error gets notes unless `is_quiet`. */
	enum delivery (*write)(void *context, const char *bytes, size_t size, struct error *error);
	void *context;
	bool is_quiet;

	struct collection *collection;
	struct collection *before; /* of a diff */
	uint64_t printed;          /* reports, after merging */
	char *csv_header;          /* the one that was written, or is held back */
	bool has_csv_rows;
	struct strings notes_shown;
	struct strings compared; /* the limits that found something to test */
	bool tripped;
	bool lost;
	bool reader_is_gone;
};

/* A take_report for `struct reading`. */
int job_take(void *context, json_t *json, const char *host, struct error *error);

/* In a diff: what was read so far is the side before. */
int job_turn(struct job *job, const char *name, struct error *error);

/* After the last report: writes what is left. `name` says what was read, for an error. */
int job_finish(struct job *job, const char *name, struct error *error);
void job_clear(struct job *job);

/* For job.c: tests a finished merge against --fail-if. */
int job_check_conditions(struct job *job, struct merge *merge, struct error *error);
