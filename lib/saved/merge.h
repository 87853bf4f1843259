/* The saved reports of one command, merged as they arrive. Only the merged rows are kept. */
#pragma once

#include "saved/envelope.h"
#include "saved/grouping.h"
#include "saved/hosts.h"
#include "saved/rules.h"
#include "saved/timeline.h"

#define MOST_LISTED 100000 /* events, and the entries of other tables without keys */

struct merge_request {
	const struct settings *settings; /* for the format, the order and --strict */
	struct strings by;
	bool with_idle;     /* text keeps idle waits among the other rows */
	bool prefers_names; /* see struct grouping */
};

struct merged_table {
	struct sheet sheet;
	struct table *table;
	bool was_saved;
	bool is_log; /* its entries stay apart */
};

struct merged_note {
	char *text;
	const struct host *host; /* NULL once several have made it */
	uint64_t count;
};

struct merge {
	const struct command *command;
	const struct saved_rules *rules;
	const struct merge_request *request;
	struct grouping grouping;
	struct merged_table tables[MAX_TABLES]; /* the first is `rows` */
	size_t table_count;
	struct sheet total;
	struct row *busy_total; /* without the idle rows */
	bool has_idle_rows;
	bool has_parts; /* see struct collection */
	char *overlap;  /* the first report that covers the time of another, in words */
	struct hosts hosts;
	struct timeline timeline; /* only for HTML */
	uint64_t inputs;          /* reports read */
	uint64_t reports;         /* that those were merged from */
	uint64_t latest_ns;
	char *kernel; /* these two are NULL if the reports differ */
	char *target;
	VECTOR(struct merged_note) notes;
	struct strings unknown;  /* members of rows */
	struct strings unmerged; /* members of reports */

	/* Its head grows with each report; merge_finish() completes it. */
	struct report report;
	struct field ranking; /* what makes a row matter */
	struct field order;   /* the same, or no column to keep the saved order */
	char *title_words;
};

struct merge *merge_new(const struct command *command, const struct merge_request *request,
			struct error *error);

/* After a failure, the merge is fit only to be freed. */
int merge_add(struct merge *merge, const struct envelope *envelope, struct error *error);

/* Once, after the last report: fills in `report` and `order`. */
int merge_finish(struct merge *merge, struct error *error);
void merge_free(struct merge *merge);

/* For merge.c and its neighbours. */
int merge_tables(struct merge *merge, const struct envelope *envelope, struct host *host,
		 struct error *error);
void merge_trim_log(struct merged_table *merged, bool is_last);
int fail_overflow(struct error *error);
