/* One command at work in a window. */
#pragma once

#include "probe/command.h"
#include "probe/settings.h"

struct loader;
struct overhead;

struct probe {
	const struct command *command;
	const struct settings *settings;
	void *state;

	unsigned int by;
	unsigned int hidden_by; /* those of its keys that are measured only to get at others */
	bool lists_events;
	uint64_t over;

	/* `configure` may change these. */
	struct text_style style;
	const char *default_sort;
	uint64_t interval_ns; /* the settings', unless the command has a default */
	bool sets_idle_aside;
	unsigned int unmeasured;     /* as bits: columns that its options leave empty, counted from
					COL_OWN */
	const struct shape *listing; /* if set, no window opens: `read` fills one table of it */

	/* Known from `begin` on. The width is 0 unless text goes to a terminal. */
	size_t terminal_width;
	bool terminal_has_unicode;

	uint64_t tick_ns;          /* 0 for no ticks; may change at any time */
	struct loader *loader;     /* NULL without BPF */
	struct overhead *overhead; /* NULL without --overhead */
	bool was_skipped;          /* the kernel skipped a hook in an earlier interval */

	/* If `tick` or `read` fills this in, one more report is written and the run fails. */
	struct error failure;
	/* `open` fills this in if the command will work only in part. It is for `doctor`. */
	struct error limitation;

	struct layout *layouts[MAX_TABLES]; /* of the report's tables; the first is `rows` */
	size_t layout_count;
	struct layout *total_layout; /* that of `rows`, and the columns that are BY_TOTAL */
	struct field order;

	/*
	 * Open probes that this one judges by. The runner drives them through the same window and
	 * reads them first. One that fails drops out, with its `failure` set, and the rest go on.
	 */
	VECTOR(struct probe *) parts;
	struct report *report; /* of a part, during the `read` of the probe that has it */

	char *target_words;
	char host[72];
	char release[72];
};

struct probe *probe_new(const struct command *command, const struct settings *settings);

/* Checks the settings against the command, and lays out its tables. */
int probe_configure(struct probe *probe, struct error *error);

/* For `configure`: gives the reports one more table. */
void probe_add_table(struct probe *probe, const struct shape *shape);

/* For `configure`: adds to the words that say what was measured, such as "on loop0". */
void probe_narrow_target(struct probe *probe, const char *format, ...) PRINTF_LIKE(2);

/* Fills in the head of a report, and gives it empty tables and a total of zeros. */
void probe_start_report(const struct probe *probe, struct report *report);

/* A row of `rows` whose sums, distributions and lists are empty rather than null. */
struct row *probe_new_row(const struct probe *probe);

static inline unsigned int column_bit(int column)
{
	return column - COL_OWN < 32 ? 1U << (column - COL_OWN) : 0;
}
