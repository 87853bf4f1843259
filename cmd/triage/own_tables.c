#include "cmd/triage/own_tables.h"

#include "bpf/triage/abi.h"
#include "cmd/triage/finding.h"
#include "cmd/triage/row_groups.h"

#define LEAST_PATH_SAMPLE 8

#define FIELD(field_name, field_role, field_unit, field_help)                     \
	{                                                                         \
		.name = (field_name), .role = (field_role), .unit = (field_unit), \
		.flags = NOT_IN_PROM, .help = (field_help)                        \
	}

const struct column raw_columns[RAW_END + 1] = {
	[RAW_EVENT] = FIELD("event", ROLE_KEY, UNIT_ID, NULL),
	[RAW_SYSCALL] = FIELD("syscall", ROLE_KEY, UNIT_TEXT, NULL),
	[RAW_ERRNO] = FIELD("errno", ROLE_KEY, UNIT_TEXT, NULL),
	[RAW_PATH] = FIELD("path", ROLE_KEY, UNIT_TEXT, NULL),
	[RAW_MOUNT] = FIELD("mount", ROLE_KEY, UNIT_TEXT, NULL),
	[RAW_COUNT] = FIELD("count", ROLE_SUM, UNIT_COUNT, NULL),
	[RAW_CALLS] = FIELD("calls", ROLE_SUM, UNIT_COUNT, NULL),
	[RAW_NS] = FIELD("ns", ROLE_SUM, UNIT_NS, NULL),
};

/* Both tables begin with the process. */
enum {
	OWN_PID,
	OWN_COMM,
	OWN_STARTED,

	FAILURE_SYSCALL,
	FAILURE_ERRNO,
	FAILURE_REFUSED,
	FAILURE_MOUNT,
	FAILURE_COUNT,
	FAILURE_CALLS,
	FAILURE_LOOP,
	FAILURE_PATH,
	FAILURE_PATH_PCT,
	FAILURE_END,

	RECLAIM_FOR_CGROUP = OWN_STARTED + 1,
	RECLAIM_NS,
	RECLAIM_END,
};

#define PROCESS_FIELDS                                                  \
	[OWN_PID] = FIELD("pid", ROLE_KEY, UNIT_ID, "The process."),    \
	[OWN_COMM] = FIELD("comm", ROLE_LABEL, UNIT_TEXT, "Its name."), \
	[OWN_STARTED] = FIELD("started_ns", ROLE_KEY, UNIT_NS, "When it started, since boot.")

static const struct column failure_columns[FAILURE_END + 1] = {
	PROCESS_FIELDS,
	[FAILURE_SYSCALL] = FIELD("syscall", ROLE_KEY, UNIT_TEXT, "The call that failed."),
	[FAILURE_ERRNO] = FIELD("errno", ROLE_KEY, UNIT_TEXT, "Its error."),
	[FAILURE_REFUSED] = FIELD("refused", ROLE_KEY, UNIT_BOOL,
				  "Whether that error means that a resource has run out."),
	[FAILURE_MOUNT] =
		FIELD("mount", ROLE_KEY, UNIT_TEXT,
		      "The mount point of an open file that had no space or could not be used."),
	[FAILURE_COUNT] = FIELD("count", ROLE_SUM, UNIT_COUNT, "The failures."),
	[FAILURE_CALLS] = FIELD(
		"calls", ROLE_SUM, UNIT_COUNT,
		"The failures, and up to 15 calls that succeeded on the same CPU before each."),
	[FAILURE_LOOP] = FIELD("loop_ns", ROLE_SUM, UNIT_NS,
			       "The time from one failure to the next, where nothing lay between."),
	[FAILURE_PATH] = FIELD("path", ROLE_LABEL, UNIT_TEXT, "The commonest path in a sample."),
	[FAILURE_PATH_PCT] = FIELD("path_pct", ROLE_LABEL, UNIT_PERCENT,
				   "Its share of that sample; null if the sample is too small."),
};

const struct shape failures_shape = {
	.name = "failures",
	.help = "System calls that failed. Every refusal counts, as do EROFS, EACCES, EIO, EUCLEAN "
		"and ESTALE. Other errors count from a thread's 64th on.",
	.columns = failure_columns,
	.sort = "count",
};

static const struct column reclaim_columns[RECLAIM_END + 1] = {
	PROCESS_FIELDS,
	[RECLAIM_FOR_CGROUP] = FIELD("for_cgroup", ROLE_KEY, UNIT_BOOL,
				     "Whether a cgroup was at its limit, and not the machine."),
	[RECLAIM_NS] = FIELD("reclaim_ns", ROLE_SUM, UNIT_NS, "The time that it took."),
};

const struct shape reclaim_shape = {
	.name = "reclaim",
	.help = "The processes that had to free memory before they could have more.",
	.columns = reclaim_columns,
	.sort = "reclaim_ns",
};

static struct row *row_of_process(const struct table *table, const struct row *raw)
{
	struct row *row = row_new(table->layout);

	if (row_has(raw, COL_PID))
		row_set(row, OWN_PID, row_number(raw, COL_PID));
	row_set_text(row, OWN_COMM, row_text(raw, COL_COMM));
	row_set(row, OWN_STARTED, row_number(raw, COL_STARTED));
	return row;
}

static uint64_t failure_key(const struct row *raw)
{
	uint64_t process = hash_word(row_number(raw, COL_PID), row_number(raw, COL_STARTED));

	return hash_text(hash_text(process, or_else(row_text(raw, RAW_SYSCALL), "")),
			 or_else(row_text(raw, RAW_ERRNO), ""));
}

static void set_commonest_path(struct row *row, const struct table *samples)
{
	uint64_t most = 0, all = 0;

	FOR_EACH_ROW(sample, samples) {
		uint64_t count = row_number(sample, RAW_COUNT);

		all += count;
		if (count > most)
			row_set_text(row, FAILURE_PATH, row_text(sample, RAW_PATH));
		most = MAX(most, count);
	}
	if (all >= LEAST_PATH_SAMPLE)
		row_set_real(row, FAILURE_PATH_PCT, 100 * (double)most / (double)all);
}

static void add_failures(struct table *table, const struct table *samples, const struct row *from)
{
	struct row *row = row_of_process(table, from);

	row_set_text(row, FAILURE_SYSCALL, row_text(from, RAW_SYSCALL));
	row_set_text(row, FAILURE_ERRNO, row_text(from, RAW_ERRNO));
	row_set(row, FAILURE_REFUSED, row_number(from, RAW_EVENT) == REFUSED_CALL);
	row_set_text(row, FAILURE_MOUNT, row_text(from, RAW_MOUNT));
	row_set(row, FAILURE_COUNT, row_number(from, RAW_COUNT));
	row_set(row, FAILURE_CALLS, row_number(from, RAW_CALLS));
	row_set(row, FAILURE_LOOP, row_number(from, RAW_NS));
	set_commonest_path(row, samples);
	table_add(table, row);
}

static void add_reclaim(struct table *table, const struct row *from)
{
	struct row *row = row_of_process(table, from);

	row_set(row, RECLAIM_FOR_CGROUP, row_number(from, RAW_EVENT) == CGROUP_RECLAIM);
	row_set(row, RECLAIM_NS, row_number(from, RAW_NS));
	table_add(table, row);
}

void own_tables_fill(const struct table *raw, struct report *triage)
{
	struct row_groups samples = { 0 };

	FOR_EACH_ROW(row, raw)
		if (row_number(row, RAW_EVENT) == FAILED_PATH)
			row_groups_add(&samples, failure_key(row), row);
	FOR_EACH_ROW(row, raw) {
		uint64_t event = row_number(row, RAW_EVENT);

		if (event == FAILED_CALL || event == REFUSED_CALL)
			add_failures(report_table(triage, failures_shape.name),
				     row_group(&samples, failure_key(row)), row);
		else if (event != FAILED_PATH)
			add_reclaim(report_table(triage, reclaim_shape.name), row);
	}
	row_groups_free(&samples);
}
