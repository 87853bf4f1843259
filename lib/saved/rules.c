#include "saved/rules.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/account/views.h"
#include "base/units.h"
#include "cmd/counters/catalog.h"
#include "cmd/profile/columns.h"
#include "saved/fold.h"
#include "system/syscall_kinds.h"
#include "cmd/top/screen.h"

/* Saved reports know a column by its name, so these rules do too. */

static const char *text_of(const struct row *row, const char *name)
{
	return row_text(row, layout_find(row->layout, name));
}

static bool has(const struct row *row, const char *name)
{
	return row_has(row, layout_find(row->layout, name));
}

static uint64_t number_of(const struct row *row, const char *name)
{
	return row_number(row, layout_find(row->layout, name));
}

static void set_text(struct row *row, const char *name, const char *text)
{
	int column = layout_find(row->layout, name);

	if (column >= 0)
		row_set_text(row, column, text);
}

/* Takes the text. */
static void give_text(struct row *row, const char *name, char *text)
{
	set_text(row, name, text);
	free(text);
}

static void set_number(struct row *row, const char *name, uint64_t number)
{
	int column = layout_find(row->layout, name);

	if (column >= 0)
		row_set(row, column, number);
}

static void set_real(struct row *row, const char *name, double real)
{
	int column = layout_find(row->layout, name);

	if (column >= 0)
		row_set_real(row, column, real);
}

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void set_rule(struct layout *layout, enum gauge_rule rule, const char *const *names)
{
	for (; *names; names++)
		if (layout_find(layout, *names) >= 0)
			layout->columns[layout_find(layout, *names)].rule = rule;
}

static void keep_from_text(struct layout *layout, const char *const *names)
{
	for (; *names; names++)
		if (layout_find(layout, *names) >= 0)
			layout->columns[layout_find(layout, *names)].header = NULL;
}

static bool any_row_has(const struct table *table, const char *name)
{
	for (size_t i = 0; i < table->rows.count; i++)
		if (number_of(table->rows.items[i], name))
			return true;
	return false;
}

static void restore_syscall(struct row *row, const struct settings *settings)
{
	const char *name = text_of(row, "syscall"), *abi = text_of(row, "abi");

	(void)settings;
	/* The native ABIs are those of 64 bits, on whatever machine this runs. */
	if (name && abi && !strstr(abi, "64"))
		give_text(row, "call", xasprintf("%s:%s", abi, name));
	else
		set_text(row, "call", name);
}

static bool has_real_failure(const struct row *row)
{
	int column = layout_find(row->layout, "errnos");
	const struct table *errnos = row_has(row, column) ? row->values[column].table : NULL;

	for (size_t i = 0; errnos && i < errnos->rows.count; i++)
		if (!errno_name_ends_idle_wait(text_of(errnos->rows.items[i], "errno")))
			return true;
	return false;
}

/* A saved row does not keep its failures apart, so one of them makes all of it news. */
static bool is_idle_syscall(const struct row *row)
{
	return has(row, "syscall") && syscall_kind(text_of(row, "syscall")) == SYSCALL_IDLE &&
	       !has_real_failure(row);
}

static void restore_path(struct row *row, const char *shown, const char *name)
{
	if (has(row, name) && has(row, "mntns"))
		give_text(row, shown,
			  xasprintf("%s:%s", show_count(number_of(row, "mntns")).text,
				    text_of(row, name)));
	else
		set_text(row, shown, text_of(row, name));
}

static void restore_file(struct row *row, const struct settings *settings)
{
	(void)settings;
	restore_path(row, "shown_mount", "mount");
	restore_path(row, "shown_file", "file");
	set_text(row, "shown_fstype", text_of(row, "fstype"));
}

/* Of too many events, those that are largest in their first gauge are kept. */
static void prepare_block_io(struct layout *layout)
{
	if (strcmp(layout->name, "events") != 0)
		return;
	for (int i = 0; i + 1 < layout->shown_count; i++) {
		int number = layout->shown[i];

		if (strcmp(layout->columns[number].name, "size_bytes") == 0 &&
		    layout->columns[layout->shown[i + 1]].role == ROLE_GAUGE) {
			layout->shown[i] = layout->shown[i + 1];
			layout->shown[i + 1] = number;
		}
	}
}

static void prepare_flow(struct layout *layout)
{
	set_rule(layout, GAUGE_DERIVED, NAMES("retransmit_pct"));
	if (strcmp(layout->name, "events") == 0)
		layout->columns[layout_find(layout, "segments")].role = ROLE_GAUGE;
}

static void derive_share(struct row *row)
{
	int sent = layout_find(row->layout, "sent_segments");
	double resent = (double)number_of(row, "segments");

	if (!row_has(row, sent))
		row_unset(row, layout_find(row->layout, "retransmit_pct"));
	else if (has(row, "retransmit_pct"))
		set_real(row, "retransmit_pct",
			 resent ? 100 * resent / fmax(row_real(row, sent), resent) : 0);
}

static void restore_endpoint(struct row *row, const char *shown, const char *address,
			     const char *port)
{
	const char *text = text_of(row, address);

	if (text && has(row, port))
		give_text(row, shown,
			  xasprintf(strchr(text, ':') ? "[%s]:%s" : "%s:%s", text,
				    show_count(number_of(row, port)).text));
}

static void restore_flow(struct row *row, const struct settings *settings)
{
	int column = layout_find(row->layout, "kinds");
	char kinds[sizeof("+syn+synack+data")] = "";

	(void)settings;
	restore_endpoint(row, "local", "laddr", "lport");
	restore_endpoint(row, "remote", "raddr", "rport");
	for (const char *const *kind = NAMES("syn", "synack", "data"); *kind; kind++) {
		struct field field = { .column = column };
		size_t used = strlen(kinds);
		long double count;

		snprintf(field.item, sizeof(field.item), "%s", *kind);
		if (column < 0 || !field_read(row, &field, &count))
			return;
		set_number(row, *kind, (uint64_t)count);
		if (count > 0)
			snprintf(kinds + used, sizeof(kinds) - used, "+%s", *kind);
	}
	set_text(row, "kind_list", *kinds ? kinds + 1 : NULL);
}

/* Two endpoints fill half of a line, so a table of flows shows the rest only with --wide. */
static void present_flows(struct layout *layout, struct table *table,
			  const struct settings *settings)
{
	if (layout_find(layout, "local") < 0)
		return;
	keep_from_text(layout, NAMES("tid", "lport", "raddr", "rport"));
	if (settings->wide || settings->format == FORMAT_HTML)
		return;
	keep_from_text(layout, NAMES("netns", "state", "syn", "synack", "data"));
	if (!any_row_has(table, "failed") && !any_row_has(table, "error"))
		keep_from_text(layout, NAMES("failed", "error"));
}

static void prepare_counters(struct layout *layout)
{
	set_rule(layout, GAUGE_MEAN, NAMES("mean"));
	set_rule(layout, GAUGE_NONE, NAMES("p50", "p90", "p99"));
	set_rule(layout, GAUGE_MAX, NAMES("max"));
	set_rule(layout, GAUGE_WITH_MAX, NAMES("max_at"));
}

static void derive_percentiles(struct row *row)
{
	static const unsigned int per_mille[] = { 500, 900, 990 };
	int buckets = layout_find(row->layout, "buckets"), max = layout_find(row->layout, "max");
	const char *unit = text_of(row, "unit");

	/* Buckets are of whole units, which say nothing about a ratio. */
	if (!row_has(row, buckets) || !row_has(row, max) || !unit ||
	    strcmp(unit, kind_units[KIND_RATIO]) == 0)
		return;

	struct hist samples = *row->values[buckets].hist;

	samples.sum = samples.max = UINT64_MAX; /* neither was saved */
	for (size_t i = 0; samples.count && i < COUNT_OF(per_mille); i++)
		set_real(row, NAMES("p50", "p90", "p99")[i],
			 fmin((double)hist_percentile(&samples, per_mille[i]), row_real(row, max)));
}

/* As a run orders them: by the catalogue, and for people the main ones that moved first. */
static void restore_rank(struct row *row, const struct settings *settings)
{
	const char *name = text_of(row, "name");
	int max = layout_find(row->layout, "max");
	const struct counter *found = NULL;
	uint64_t position = 0;

	for (const struct origin *origin = origins; name && !found && origin->counters; origin++)
		for (const struct counter *counter = origin->counters; !found && counter->name;
		     counter++, position++)
			found = strcmp(counter->name, name) == 0 ? counter : NULL;

	bool has_moved = number_of(row, "total") || (row_has(row, max) && row_real(row, max) > 0);
	uint64_t tier = !has(row, "samples")                   ? 4
			: !has_moved                           ? 3
			: !found || !(found->flags & HEADLINE) ? 2
							       : has(row, "device");

	if (settings->format != FORMAT_TEXT && settings->format != FORMAT_HTML)
		tier = 0;
	set_number(row, "rank", tier << 32 | position);
}

static const char *const machine_means[] = {
	"busy_pct",        "user_pct", "system_pct", "iowait_pct",       "steal_pct",
	"load1",           "load5",    "load15",     "cpu_pressure_pct", "memory_pressure_pct",
	"io_pressure_pct", NULL
};

static void prepare_top(struct layout *layout)
{
	set_rule(layout, GAUGE_MEAN, machine_means);
	set_rule(layout, GAUGE_MAX,
		 NAMES("temperature_celsius", "frequency_hertz", "gpu_busy_pct"));
}

/* Each row has the whole memory of the processes that have a thread in it. */
static void regroup_top(struct row *row, uint64_t dropped)
{
	bool loses_thread = row->set & dropped & bit_of(COL_TID);

	if (!row_has(row, COL_PID) ||
	    (loses_thread && row_number(row, COL_TID) != row_number(row, COL_PID)))
		row_unset(row, layout_find(row->layout, "rss_bytes"));
	row_unset(row, layout_find(row->layout, "state"));
	row_unset(row, layout_find(row->layout, "exited"));
}

static void restyle_top(struct report *report, const struct settings *settings)
{
	if (settings->format == FORMAT_TEXT && !settings->sort && !report->rows_are_hosts)
		report->style.leaders = settings->top ? settings->top : DEFAULT_LEADERS;
}

static void present_profile(struct layout *layout, struct table *table,
			    const struct settings *settings)
{
	(void)settings;
	if (!any_row_has(table, "samples_inclusive") && !any_row_has(table, "blocked_inclusive_ns"))
		keep_from_text(layout, NAMES("inclusive_pct"));
}

/* Callers and their callees have the same samples. */
static void regroup_profile(struct row *row, uint64_t dropped)
{
	if (!(dropped & bit_of(COL_FUNCTION)))
		return;
	row_unset(row, COL_SAMPLES_INCLUSIVE);
	row_unset(row, COL_CPU_INCLUSIVE);
	row_unset(row, COL_BLOCKED_INCLUSIVE);
}

static void restyle_profile(struct report *report, const struct settings *settings)
{
	if (!report->total)
		return;
	if (row_has(report->total, COL_SAMPLES) != row_has(report->total, COL_BLOCKED))
		profile_set_style(&report->style, row_has(report->total, COL_BLOCKED));
	else
		report_note(report,
			    "profiles on and off the CPU are mixed; shares and flame graphs "
			    "are of the samples alone");
	if (settings->format != FORMAT_PROM)
		profile_set_shares(report);
}

/* A report's findings stay together, causes first, and the report that lost most time leads. */
static void present_findings(struct layout *layout, struct table *table,
			     const struct settings *settings)
{
	struct row **rows = table->rows.items;
	int weight = added_column(layout, ADDED_WEIGHT);

	(void)settings;
	if (layout_find(layout, "rank") < 0)
		return;
	for (size_t first = 0, end = 0; first < table->rows.count;) {
		uint64_t most = 0;

		do {
			uint64_t lost = number_of(rows[end++], "time_lost_ns");

			most = lost > most ? lost : most;
		} while (end < table->rows.count &&
			 number_of(rows[end], "rank") > number_of(rows[end - 1], "rank") &&
			 number_of(rows[end], "time") == number_of(rows[first], "time"));
		for (; first < end; first++)
			fold_set_added(rows[first], ADDED_WEIGHT, most);
	}
	table_sort(table, &(struct field){ .column = weight });
}

void prepare_overhead(struct layout *layout)
{
	set_rule(layout, GAUGE_NONE, NAMES("mean_ns"));
}

void derive_overhead(struct row *row)
{
	uint64_t runs = number_of(row, "runs");

	if (runs)
		set_number(row, "mean_ns", number_of(row, "cpu_ns") / runs);
}

static void prepare_account(struct layout *layout)
{
	set_rule(layout, GAUGE_NONE, NAMES("tail_summary"));
}

static void derive_account(struct row *row)
{
	if (layout_find(row->layout, "tail_summary") >= 0)
		account_summarize_tail(row);
}

static const struct saved_rules rules[] = {
	{ "account", .prepare = prepare_account, .derive = derive_account },
	{ "biosize", .prepare = prepare_block_io },
	{ "counters", .prepare = prepare_counters, .derive = derive_percentiles,
	  .restore = restore_rank, .has_subtotals = true, .has_sampled_percentiles = true },
	{ "fslat", .restore = restore_file },
	{ "profile", .present = present_profile, .regroup = regroup_profile,
	  .restyle = restyle_profile,
	  .times = { { "samples", "cpu_ns" }, { "samples_inclusive", "cpu_inclusive_ns" } } },
	{ "syscalls", .restore = restore_syscall, .is_idle = is_idle_syscall },
	{ "tcpretrans", .prepare = prepare_flow, .derive = derive_share, .restore = restore_flow,
	  .present = present_flows },
	{ "threads", .times = { { "samples", "time_ns" } }, .average = "avg_threads" },
	{ "top", .prepare = prepare_top, .regroup = regroup_top, .restyle = restyle_top },
	{ "triage", .present = present_findings },
};

const struct saved_rules *saved_rules_of(const char *command)
{
	static const struct saved_rules none;

	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (strcmp(rules[i].command, command) == 0)
			return &rules[i];
	return &none;
}
