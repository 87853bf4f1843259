/* The saved reports of one command, merged as they arrive. Only the merged rows are kept. */
#pragma once

#include "saved/envelope.h"
#include "saved/grouping.h"
#include "saved/hosts.h"
#include "saved/incidents.h"
#include "saved/timeline.h"

/* Of events, and the entries of other tables without keys. No single report has more. */
#define MOST_LISTED 300000

struct merge_request {
	const struct settings *settings; /* for the format, the order and --strict */
	struct strings by;
	bool with_idle;     /* text keeps idle waits among the other rows */
	bool prefers_names; /* see struct grouping; for a diff */
	size_t most_rows;   /* of a table, for a run that may never end; 0 for all */
};

struct merged_table {
	struct schema schema;
	struct table *table;
	bool was_saved;
	bool is_log;       /* its entries stay apart */
	size_t most_saved; /* rows in one report */
	bool was_cut;      /* to bound the memory */
};

struct merged_note {
	char *text;
	const struct host *host; /* NULL once several have made it */
	uint64_t count;
	uint64_t rank; /* when it was first made, and its place in that report */
};

struct merge {
	const struct command *command;
	const struct merge_rules *rules;
	const struct merge_request *request;
	struct grouping grouping;
	struct merged_table tables[MAX_TABLES]; /* the first is `rows` */
	size_t table_count;
	struct schema total;
	struct row *busy_total; /* without the idle rows */
	bool has_idle_rows;
	char *overlap; /* the first report that covers the time of another, in words */
	struct hosts hosts;
	struct timeline timeline; /* only for HTML */
	uint64_t inputs;          /* reports read */
	uint64_t reports;         /* that those were merged from */
	uint64_t latest_ns;
	char *kernel; /* these two are NULL if the reports differ */
	char *target;
	VECTOR(struct merged_note) notes;
	struct strings remarks; /* notes on the merging itself, which a later merge passes on */
	bool has_cut_lists;
	bool has_unparted_levels; /* of several hosts, from a release that did not keep them apart
				   */
	bool has_mixed_rates;
	uint64_t
		periods_ns[2]; /* between samples that percentiles are of: the least and the most */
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
int merge_add(struct merge *merge, struct envelope *envelope, struct error *error);

/* Once, after the last report: fills in `report` and `order`. */
int merge_finish(struct merge *merge, struct error *error);
void merge_free(struct merge *merge);

/* For merge.c and its neighbours. */
int merge_tables(struct merge *merge, const struct envelope *envelope, struct host *host,
		 struct error *error);
bool merge_add_entries(struct merge *merge, struct merged_table *merged, struct table *entries,
		       const struct envelope *envelope);
void merge_finish_log(const struct merge *merge, struct merged_table *merged);
void merge_bound(struct merge *merge, uint64_t end_ns, bool is_last);
void merge_note_bounds(struct merge *merge);
void merge_add_note(struct merge *merge, const char *text, struct merged_note note);
void merge_remark(struct merge *merge, const char *format, ...) PRINTF_LIKE(2);
int fail_overflow(struct error *error);

#define TOP_NOTE                                                                               \
	"reports that were saved with --top lack some rows, so merged rows may be too low; a " \
	"total is complete"

/* Whether its output can be read and merged again. */
static inline bool merge_is_resumable(const struct merge *merge)
{
	return merge->request->settings->format == FORMAT_JSON && !merge->request->prefers_names;
}

static inline bool merge_has_many_hosts(const struct merge *merge)
{
	return hosts_count(&merge->hosts) > 1;
}
