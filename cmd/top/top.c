#include "cmd/top/merging.h"
#include "loader/loader.h"
#include "system/tickless.h"
#include "top/top.skel.h"
#include "cmd/top/columns.h"
#include "cmd/top/ledger.h"
#include "cmd/top/machine.h"
#include "cmd/top/screen.h"
#include "cmd/top/sensors.h"
#include "cmd/top/shortlist.h"
#include "cmd/top/tables.h"
#include "cmd/top/walk.h"

/* Room for 13,000 exits while rztool waits for a CPU, or for its reader. */
#define EXIT_RING_BYTES (4 << 20)

struct top {
	struct top_bpf *skel;
	struct ledger ledger;
	struct machine machine;
	struct sensors sensors;
	bool in_container;
	bool walks;
};

static int configure_top(struct probe *probe, struct error *error)
{
	const struct settings *settings = probe->settings;
	struct top *top = probe->state;

	(void)error;
	probe_add_table(probe, &exits_shape);
	probe_add_table(probe, &limits_shape);
	probe_add_table(probe, &per_cpu_shape);
	top->ledger.by = probe->by;
	top->ledger.max_rows = settings->max_rows;
	if (top->ledger.without_kernel)
		probe_narrow_target(probe, "no kernel threads");
	if (settings->format == FORMAT_TEXT && !settings->sort)
		probe->style.leaders = settings->top ? settings->top : DEFAULT_LEADERS;
	/* A frame would wipe out what PROGRAM prints. */
	probe->style.redraws = probe->interval_ns && !settings->target.program;
	return 0;
}

static void collect(struct probe *probe)
{
	struct top *top = probe->state;

	loader_take_events(probe->loader, ledger_enter, &top->ledger);
}

static bool walk_threads(struct probe *probe)
{
	struct top *top = probe->state;
	const struct walk *walked = &top->skel->bss->walked;

	if (!top->walks)
		return false;
	/* The ledger wants exits and scans in the order in which they were read. */
	collect(probe);
	top->walks = walk_run(top->skel->progs.walk, walked);
	for (size_t i = 0; top->walks && i < walked->count; i++)
		ledger_enter(&top->ledger, &walked->threads[i].head);
	return top->walks;
}

static int load(struct probe *probe, bool may_walk, struct error *error)
{
	static const struct loader_plan plan = { .key_size = sizeof(struct row_key),
						 .finished_ring_bytes = EXIT_RING_BYTES,
						 .wakes_on_full_ring = true,
						 .takes_raw_events = true,
						 .scan_instead = walk_threads };
	struct top *top = probe->state;
	struct top_bpf *skel = top->skel = top_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	top->walks = may_walk && walk_link(skel->progs.walk);
	bpf_program__set_autoload(skel->progs.walk, top->walks);
	bpf_program__set_autoattach(skel->progs.walk, false);
	return loader_load(probe, skel, skel->skeleton, &plan, error);
}

static int open_top(struct probe *probe, struct error *error)
{
	struct top *top = probe->state;
	/* One report does not repay loading the walk. */
	int result = load(probe, probe->interval_ns, error);

	/* It only saves time, so a kernel that refuses it is no reason to stop. */
	if (result && top->walks) {
		loader_free(probe->loader);
		probe->loader = NULL;
		result = load(probe, false, error);
	}
	if (result)
		return -1;
	top->in_container = top->skel->data_gate->gate.pidns_level;
	machine_open(&top->machine);
	sensors_find(&top->sensors);
	return 0;
}

static void begin_top(struct probe *probe)
{
	struct top *top = probe->state;

	collect(probe);
	ledger_next_report(&top->ledger);
	top->ledger.is_open = true;
	machine_begin(&top->machine);
	sensors_begin(&top->sensors);
}

static void set_usage(struct row *row, const struct usage *usage, unsigned int has,
		      uint64_t span_ns)
{
	static const unsigned int needs[COL_IO + 1] = { [COL_RUNQ_NS] = TOP_HAS_RUNQ,
							[COL_RSS] = TOP_HAS_RSS,
							[COL_READ] = TOP_HAS_IO,
							[COL_WRITE] = TOP_HAS_IO,
							[COL_IO] = TOP_HAS_IO };

	for (int column = COL_THREADS; column <= COL_IO; column++) {
		uint64_t value = usage_value(usage, column);

		if (column == COL_CPU_PCT)
			row_set_real(row, column, 100 * (double)value / (double)span_ns);
		else if (!(needs[column] & ~has))
			row_set(row, column, value);
	}
}

static void add_row(struct probe *probe, struct report *report, const struct usage *usage)
{
	static const char *const states[TOP_STATES] = {
		[TOP_EXITED] = "exited",   [TOP_ZOMBIE] = "zombie",     [TOP_SLEEPING] = "sleeping",
		[TOP_STOPPED] = "stopped", [TOP_RUNNABLE] = "runnable", [TOP_RUNNING] = "running",
		[TOP_DISK] = "disk",
	};
	const struct top *top = probe->state;
	struct row *row = row_new(report->rows->layout);

	set_usage(row, usage, top->ledger.has, report->duration_ns);
	if (usage == &top->ledger.other) {
		row_set(row, COL_OTHER, true);
	} else {
		loader_set_process(probe->loader, row, &usage->who.task, COL_PID, COL_COMM,
				   COL_STARTED);
		row_set(row, COL_TID, usage->who.task.tid);
		if (usage->who.cgroup)
			row_set_cgroup(row, loader_cgroup_path(probe->loader, usage->who.cgroup));
		row_set_text(row, COL_STATE, states[usage_state(usage)]);
		row_set(row, COL_EXITED, !usage_living_threads(usage));
	}
	table_add(report->rows, row);
}

static int most_telling_first(const void *left, const void *right)
{
	const struct usage *a = left, *b = right;
	int order = COMPARE(b->used[TOP_CPU_NS], a->used[TOP_CPU_NS]);

	return order ? order : COMPARE(b->rss_pages, a->rss_pages);
}

/* Returns false if all rows are needed: Prometheus adds reports up before it picks any. */
static bool make_shortlist(const struct probe *probe, struct ledger *ledger)
{
	const struct settings *settings = probe->settings;
	const struct ranking order = { .columns = { probe->order.column, -1 } };
	size_t length = probe->style.leaders ? probe->style.leaders : settings->top;

	if (!length && settings->format == FORMAT_TEXT)
		length = DEFAULT_TEXT_ROWS;
	if (!length || length > LONGEST_SHORTLIST || settings->format == FORMAT_PROM ||
	    order.columns[0] < COL_THREADS || ledger->rows.count > ledger->max_rows)
		return false;
	if (!probe->style.leaders)
		shortlist_mark(ledger, &order, length);
	for (size_t i = 0; probe->style.leaders && i < LEADER_RANKINGS; i++)
		shortlist_mark(ledger, &leader_rankings[i], length);
	return true;
}

static void add_rows(struct probe *probe, struct report *report)
{
	struct ledger *ledger = &((struct top *)probe->state)->ledger;
	bool wants_all = !make_shortlist(probe, ledger);

	if (ledger->rows.count > ledger->max_rows)
		sort_items(ledger->rows.items, ledger->rows.count, sizeof(struct usage),
			   most_telling_first);
	for (size_t i = 0; i < ledger->rows.count; i++) {
		if (wants_all || ledger->rows.items[i].is_shortlisted)
			add_row(probe, report, &ledger->rows.items[i]);
		else if (!probe->style.leaders)
			report->rows->omitted++;
	}
	if (ledger->has_other)
		add_row(probe, report, &ledger->other);
	if (ledger->has_other || ledger->rows.count > ledger->max_rows)
		report_note(report, "the table was full, so some tasks are in the row \"other\"; "
				    "the totals are exact, and a larger --max-rows names more");
}

static void note_blind_spots(const struct probe *probe, struct report *report)
{
	const struct top *top = probe->state;
	const struct target *target = &probe->settings->target;

	if (!(top->ledger.has & TOP_HAS_RUNQ))
		report_note(report, "run queue waits are unknown: they need CONFIG_SCHED_INFO");
	if (!(top->ledger.has & TOP_HAS_IO))
		report_note(report, "I/O is unknown: it needs CONFIG_TASK_IO_ACCOUNTING");
	if (!(top->ledger.has & TOP_HAS_RSS))
		report_note(report, "RSS is unknown: this kernel keeps it in an unfamiliar form");
	if (any_cpu_is_tickless() && !(top->ledger.has & TOP_HAS_QUEUE_CLOCK))
		report_note(report,
			    "CPU time may be off by a second for each thread: " TICKLESS_CAUSE);
	if (top->in_container && !target->program && !target->pids.count && !target->tids.count)
		report_note(report, "the rows cover only the tasks of this pid namespace");
	/* Text leaves out a sensor that is not there, where other formats have a null to explain.
	 */
	if (probe->settings->format == FORMAT_JSON)
		sensors_note_missing(report);
}

static int read_top(struct probe *probe, struct report *report, struct error *error)
{
	struct top *top = probe->state;

	(void)error;
	collect(probe);
	/* Without the zeros of a new total: what cannot be measured stays null. */
	row_free(report->total);
	report->total = row_new(probe->total_layout);
	set_usage(report->total, &top->ledger.total, top->ledger.has, report->duration_ns);
	machine_read(&top->machine, report);
	sensors_read(&top->sensors, report);
	add_rows(probe, report);
	note_blind_spots(probe, report);
	loader_read_losses(probe->loader, report);
	ledger_next_report(&top->ledger);
	return 0;
}

static void close_top(struct probe *probe)
{
	struct top *top = probe->state;

	ledger_free(&top->ledger);
	machine_close(&top->machine);
	sensors_free(&top->sensors);
}

static const struct option_spec options[] = {
	{ .name = "no-kernel",
	  .offset = offsetof(struct top, ledger.without_kernel),
	  .help = "Leave out kernel threads" },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool top -d 1", "The machine, and its leaders by CPU, memory and I/O" },
	{ "rztool top -i 1 -d inf", "Redrawn each second, until Ctrl-C" },
	{ "rztool top --by comm --sort cpu -- make", "Where a build's CPU time goes" },
	{ "rztool top -d 5 --fail-if 'memory_pressure_pct>10'", "A health check" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.question = QUESTION_WHAT_IS_BUSY,
	.summary = "The machine's health, and who uses it, short-lived processes too",
	.description =
		"Sums up the machine, and gives each process's CPU time, wait for a CPU, memory "
		"and I/O. A process that lived and exited within the window counts in full.\n"
		"Text shows five leaders each by CPU, memory and I/O, and five that are stuck in "
		"disk sleep or as zombies; -n sets how many, and --sort gives one table instead. "
		"With -i a terminal is redrawn in place.",
	.limits =
		"The fields from cpus on are in total alone, and describe the whole machine "
		"whatever the target is.\n"
		"The kernel updates a running thread's CPU time at each tick, so up to one tick "
		"can fall in the next report. The machine's CPU shares come in steps of 10 ms. "
		"RSS is the kernel's quick estimate, as in /proc/PID/stat.\n"
		"All that a thread used in a report goes to the name and cgroup that it has at "
		"the end of the report, or at its exit; --comm and --cgroup test those too.\n"
		"In a pid namespace, tasks outside it have no rows. Sensors are read at most four "
		"times a second.",
	.examples = examples,
	.options = options,
	.refusals = (const struct refusal[]){ { "over", "it reads totals, not single events; "
							"`rztool runqlat --over` lists waits" },
					      { 0 } },
	.style = { .title = "Top", .nothing = "No task matched.", .print_body = top_print },
	.keys = (const struct key[]){ { "process", BY_PROCESS },
				      { "thread", BY_THREAD },
				      { "comm", BY_COMM },
				      { "cgroup", BY_CGROUP },
				      { 0 } },
	.default_by = BY_PROCESS,
	.columns = top_columns,
	.tables =
		(const struct shape *const[]){ &exits_shape, &limits_shape, &per_cpu_shape, NULL },
	.default_sort = "cpu_ns",
	.merge_rules = &top_merge_rules,
	.needs_bpf = true,
	.state_size = sizeof(struct top),
	.configure = configure_top,
	.open = open_top,
	.begin = begin_top,
	.tick = collect,
	.read = read_top,
	.close = close_top,
};
