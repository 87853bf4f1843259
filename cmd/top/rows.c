#include "cmd/top/rows.h"

#include <unistd.h>

#include "cmd/top/columns.h"
#include "cmd/top/shortlist.h"
#include "loader/loader.h"
#include "report/cgroup_columns.h"

static void set_usage(struct row *row, const struct usage *usage, unsigned int has,
		      uint64_t span_ns)
{
	static const unsigned int needs[COL_ANON_CHANGE + 1] = {
		[COL_RUNQ_NS] = TOP_HAS_RUNQ,    [COL_THROTTLED] = TOP_HAS_RUNQ,
		[COL_RSS_CHANGE] = TOP_HAS_RSS,  [COL_ANON] = TOP_HAS_RSS,
		[COL_ANON_CHANGE] = TOP_HAS_RSS, [COL_RSS] = TOP_HAS_RSS,
		[COL_READ] = TOP_HAS_IO,         [COL_WRITE] = TOP_HAS_IO,
		[COL_IO] = TOP_HAS_IO,
	};

	for (int column = COL_THREADS; column <= COL_ANON_CHANGE; column++) {
		uint64_t value = usage_value(usage, column);

		if (column == COL_CPU_PCT)
			row_set_real(row, column, 100 * (double)value / (double)span_ns);
		else if (!(needs[column] & ~has))
			row_set(row, column, value);
	}
	row_set_real(row, COL_BUSIEST_PCT, 100 * (double)usage->busiest_cpu_ns / (double)span_ns);
	if (usage->busiest_tid)
		row_set(row, COL_BUSIEST_TID, usage->busiest_tid);
}

static void set_process(struct row *row, const struct processes *processes, uint64_t id)
{
	const struct process *process = process_find(processes, id);
	double pages_per_s = 0;

	if (!process || process->report != processes->report || !process->pid)
		return;
	row_set(row, COL_UPTIME, process->facts.age_ns);
	if (process->facts.parent_pid)
		row_set(row, COL_PARENT_PID, process->facts.parent_pid);
	if (process_steady_growth(processes, process, &pages_per_s))
		row_set(row, COL_STEADY_GROWTH, (uint64_t)(pages_per_s * getpagesize()));
}

static void set_memory_limit(struct row *row, const struct cgroup_tree *cgroups,
			     const struct usage *usage)
{
	const struct cgroup_node *limited = cgroup_lowest_memory_limit(
		cgroup_tree_find(cgroups, TOP_MEMORY, usage->memory_cgroup));

	if (!limited || usage->has_many_memory_cgroups)
		return;
	row_set(row, COL_MEMORY_LIMIT, limited->memory_limit);
	row_set(row, COL_MEMORY_USED, limited->memory_used);
	row_set_text(row, COL_MEMORY_CGROUP, limited->path);
}

static void add_row(struct probe *probe, const struct ledger *ledger,
		    const struct cgroup_tree *cgroups, struct report *report,
		    const struct usage *usage)
{
	static const char *const states[TOP_STATES] = {
		[TOP_EXITED] = "exited",   [TOP_ZOMBIE] = "zombie",     [TOP_SLEEPING] = "sleeping",
		[TOP_STOPPED] = "stopped", [TOP_RUNNABLE] = "runnable", [TOP_RUNNING] = "running",
		[TOP_DISK] = "disk",
	};
	struct row *row = row_new(report->rows->layout);

	set_usage(row, usage, ledger->has, report->duration_ns);
	if (usage == &ledger->other) {
		row_set(row, COL_OTHER, true);
	} else {
		loader_set_process(probe->loader, row, &usage->who.task, COL_PID, COL_COMM,
				   COL_STARTED);
		row_set(row, COL_TID, usage->who.task.tid);
		if (usage->who.cgroup)
			row_set_cgroup(row, loader_cgroup_path(probe->loader, usage->who.cgroup));
		row_set_text(row, COL_STATE, states[usage_state(usage)]);
		row_set(row, COL_EXITED, !usage_living_threads(usage));
		set_process(row, &ledger->processes, usage->process);
		set_memory_limit(row, cgroups, usage);
	}
	table_add(report->rows, row);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;
	int order = COMPARE(b->used[TOP_CPU_NS], a->used[TOP_CPU_NS]);

	return order ? order : COMPARE(b->memory.rss_pages, a->memory.rss_pages);
}

/* Returns false if all rows are needed: Prometheus adds reports up before it picks any. */
static bool make_shortlist(const struct probe *probe, struct ledger *ledger)
{
	const struct settings *settings = probe->settings;
	const struct shortlist_order order = { .columns = { probe->order.column, -1 } };
	size_t length = probe->style.leaders ? probe->style.leaders : settings->top;

	if (!length && settings->format == FORMAT_TEXT)
		length = DEFAULT_TEXT_ROWS;
	if (!length || length > LONGEST_SHORTLIST || settings->format == FORMAT_PROM ||
	    order.columns[0] < COL_THREADS || order.columns[0] > COL_ANON_CHANGE ||
	    ledger->rows.count > ledger->max_rows)
		return false;
	if (!probe->style.leaders)
		shortlist_mark(ledger, &order, length);
	for (size_t i = 0; probe->style.leaders && i < LEADER_RANKINGS; i++)
		shortlist_mark(ledger, &leader_rankings[i], length);
	return true;
}

static uint64_t key_of_cgroup(void *context, uint64_t cgroup)
{
	struct probe *probe = context;

	return cgroup_row_key(probe->layouts[0], loader_cgroup_path(probe->loader, cgroup));
}

void top_add_rows(struct probe *probe, struct ledger *ledger, const struct cgroup_tree *cgroups,
		  struct report *report)
{
	if (probe->hidden_by)
		ledger_join_cgroups(ledger, key_of_cgroup, probe);

	bool wants_all = !make_shortlist(probe, ledger);

	set_usage(report->total, &ledger->total, ledger->has, report->duration_ns);
	if (ledger->rows.count > ledger->max_rows)
		sort_items(ledger->rows.items, ledger->rows.count, sizeof(struct usage),
			   most_telling_first);
	for (size_t i = 0; i < ledger->rows.count; i++) {
		if (wants_all || ledger->rows.items[i].is_shortlisted)
			add_row(probe, ledger, cgroups, report, &ledger->rows.items[i]);
		else if (!probe->style.leaders)
			report->rows->omitted++;
	}
	if (ledger->has_other)
		add_row(probe, ledger, cgroups, report, &ledger->other);
	if (ledger->has_other || ledger->rows.count > ledger->max_rows)
		report_note(report, "the table was full, so some tasks are in the row \"other\"; "
				    "the totals are exact, and a larger --max-rows names more");
}
