#include <errno.h>
#include <stdlib.h>

#include "cmd/top/merging.h"
#include "loader/loader.h"
#include "system/tickless.h"
#include "top/top.skel.h"
#include "cmd/top/columns.h"
#include "cmd/top/exits.h"
#include "cmd/top/limits.h"
#include "cmd/top/machine.h"
#include "cmd/top/per_cpu.h"
#include "cmd/top/rows.h"
#include "cmd/top/screen.h"
#include "cmd/top/sensors.h"
#include "cmd/top/tables.h"
#include "cmd/top/status_bar.h"
#include "cmd/top/throttling.h"
#include "cmd/top/walk.h"

/* Room for 11,000 exits while rztool waits for a CPU, or for its reader. */
#define EXIT_RING_BYTES (4 << 20)

/*
 * The rest between two readings of the limits is a multiple of what the last one cost, so that a
 * live view stays cheap. A diagnosis needs fresh ones, and may spend more.
 */
#define SHORTEST_REST_NS NS_PER_S
#define LONGEST_REST_NS (10 * NS_PER_S)
#define REST_PER_READING 5000
#define REST_PER_READING_OF_PART 500

/* Of growth. Shorter ones would be lost in the kernel's batching of its counts. */
#define SHORTEST_STEP_NS (50 * NS_PER_MS)

/* Counted from SIGRTMIN. */
enum {
	CONTROL_INTERVAL,
	CONTROL_KERNEL_THREADS,
};

struct top {
	struct top_bpf *skel;
	struct ledger ledger;
	struct machine machine;
	struct sensors sensors;
	struct exits exits;
	struct limits limits;
	struct per_cpu per_cpu;
	const struct layout *limits_layout;
	char *words_without_kernel; /* the target, for the title */
	bool in_container;
	bool walks;

	uint64_t report_ns; /* FOREVER if its length is not known */
	uint64_t step_ns;
	uint64_t report_began_at;
	uint64_t stepped_at;
	uint64_t limits_due_at;
};

/* A step that is shorter than the report takes a scan of its own, at a tick. */
static void plan_steps(struct probe *probe)
{
	const struct settings *settings = probe->settings;
	struct top *top = probe->state;
	uint64_t span_ns = probe->interval_ns         ? probe->interval_ns
			   : settings->duration_ns    ? settings->duration_ns
			   : settings->target.program ? FOREVER
						      : DEFAULT_DURATION_NS;
	uint64_t seconds = span_ns / NS_PER_S;

	top->report_ns = span_ns;
	if (span_ns == FOREVER || (probe->interval_ns && !seconds))
		top->step_ns = NS_PER_S;
	else
		top->step_ns =
			span_ns /
			(probe->interval_ns && seconds < GROWTH_STEPS ? seconds : GROWTH_STEPS);
	probe->tick_ns =
		top->step_ns < span_ns && top->step_ns >= SHORTEST_STEP_NS ? top->step_ns : 0;
}

static int configure_top(struct probe *probe, struct error *error)
{
	const struct settings *settings = probe->settings;
	struct top *top = probe->state;

	(void)error;
	probe_add_table(probe, &exits_shape);
	probe_add_table(probe, &limits_shape);
	top->limits_layout = probe->layouts[probe->layout_count - 1];
	probe_add_table(probe, &per_cpu_shape);
	plan_steps(probe);
	top->limits.has_target = !target_is_everything(&settings->target);
	if (top->limits.has_target)
		top->ledger.target_cgroups = &top->limits.cgroups;
	top->exits.max_rows = settings->max_rows;
	top->ledger.by = probe->by;
	top->ledger.max_rows = settings->max_rows;
	top->words_without_kernel = xasprintf("%s, no kernel threads", probe->target_words);
	if (format_has_leaders(settings->format) && !settings->sort)
		probe->style.leaders = settings->top ? settings->top : DEFAULT_LEADERS;
	/* A frame would wipe out what PROGRAM prints. */
	probe->style.redraws = probe->interval_ns && !settings->target.program &&
			       settings->format != FORMAT_WAYBAR;
	return 0;
}

static void enter(void *context, const struct event_head *event)
{
	const struct top_thread *thread = (const void *)(event + 1);
	struct top *top = context;

	ledger_enter(&top->ledger, event);
	if (thread->moment == TOP_AT_EXIT)
		exits_enter(&top->exits, event);
}

static void collect(struct probe *probe)
{
	loader_take_events(probe->loader, enter, probe->state);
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
						 .names_culprits = true,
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
	bpf_program__set_autoattach(skel->progs.list_open_files, false);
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

static void walk_cgroups(struct top *top)
{
	cgroup_tree_walk(&top->limits.cgroups);
	cgroup_tree_mark_wanted(&top->limits.cgroups);
	throttling_find_quotas(&top->limits.cgroups);
}

static void end_step(struct top *top, const struct bytes *scan)
{
	top->stepped_at = monotonic_ns();
	if (scan)
		processes_step_with(&top->ledger.processes, scan, top->stepped_at);
	else
		processes_step(&top->ledger.processes, top->stepped_at);
}

static void begin_top(struct probe *probe)
{
	struct top *top = probe->state;

	collect(probe);
	processes_settle(&top->ledger.processes);
	end_step(top, NULL);
	top->report_began_at = top->stepped_at;
	machine_begin(&top->machine);
	sensors_begin(&top->sensors);
	per_cpu_read(&top->per_cpu, &top->machine.stat, NULL);
	per_cpu_read_interrupts(&top->per_cpu);
	walk_cgroups(top);
	limits_begin(&top->limits, top->limits_layout, &top->ledger.processes);
	throttling_charge(&top->limits.cgroups, &top->ledger);
	ledger_next_report(&top->ledger);
	top->ledger.is_open = true;
}

static int run_iterator(const struct bpf_program *program, struct bytes *output,
			struct error *error)
{
	struct bpf_link *link = bpf_program__attach(program);
	int result = link ? iterator_read_all(link, output, error)
			  : fail_in_kernel(error, "iterate over tasks", -errno);

	bpf_link__destroy(link);
	return result;
}

/* The ring's alarm calls this too, so it goes by the clock. A report ends a step by itself. */
static void tick_top(struct probe *probe)
{
	struct top *top = probe->state;
	uint64_t now = monotonic_ns(), slack = top->step_ns / 4;
	struct bytes scan = { 0 };
	struct error ignored;

	collect(probe);
	if (!probe->tick_ns || now < top->stepped_at + top->step_ns - slack ||
	    now + slack - top->report_began_at > top->report_ns)
		return;
	if (!run_iterator(top->skel->progs.scan, &scan, &ignored))
		end_step(top, &scan);
	free(scan.items);
}

/* Reads what takes many files. */
static int read_limits(struct probe *probe, struct error *error)
{
	struct top *top = probe->state;
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct bytes open_files = { 0 };
	int result = run_iterator(top->skel->progs.list_open_files, &open_files, error);

	per_cpu_read_interrupts(&top->per_cpu);
	walk_cgroups(top);
	limits_read(&top->limits, &top->ledger.processes, &open_files);
	free(open_files.items);

	uint64_t rest_ns = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) *
			   (probe->settings->is_part ? REST_PER_READING_OF_PART : REST_PER_READING);

	top->limits_due_at = top->report_began_at + (rest_ns < SHORTEST_REST_NS  ? SHORTEST_REST_NS
						     : rest_ns > LONGEST_REST_NS ? LONGEST_REST_NS
										 : rest_ns);
	return result;
}

/* Most reports repeat the last reading. The scan must know beforehand which will not. */
static int update_limits(struct probe *probe, const struct report *report, struct error *error)
{
	struct top *top = probe->state;
	bool *skips = &top->skel->bss->skips_limits;

	if (*skips && report->ended == ENDED_INTERVAL)
		cgroup_tree_mark_wanted(&top->limits.cgroups);
	else if (read_limits(probe, error))
		return -1;
	*skips = top->report_began_at + probe->interval_ns * 3 / 2 < top->limits_due_at;
	return 0;
}

/* The paths of cgroups are needed, and take room in the kernel, only after an exit. */
static int collect_with_names(struct probe *probe, struct error *error)
{
	struct top *top = probe->state;

	collect(probe);
	if (!top->exits.groups.count && top->exits.latest_epoch < loader_epoch(probe->loader))
		return 0;
	if (loader_settle_names(probe->loader, error))
		return -1;
	collect(probe);
	return 0;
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
	if (probe->settings->format == FORMAT_JSON && !probe->settings->is_part)
		sensors_note_missing(report);
}

static int read_top(struct probe *probe, struct report *report, struct error *error)
{
	struct top *top = probe->state;

	if (collect_with_names(probe, error))
		return -1;
	if (top->ledger.without_kernel)
		report->target = top->words_without_kernel;
	processes_settle(&top->ledger.processes);
	top->report_began_at = monotonic_ns();
	if (top->report_began_at - top->stepped_at >= top->step_ns * (probe->tick_ns ? 0.5 : 0.9))
		end_step(top, NULL);
	/* Without the zeros of a new total: what cannot be measured stays null. */
	row_free(report->total);
	report->total = row_new(probe->total_layout);
	machine_read(&top->machine, report);
	sensors_read(&top->sensors, report);
	if (update_limits(probe, report, error))
		return -1;
	throttling_charge(&top->limits.cgroups, &top->ledger);
	top_add_rows(probe, &top->ledger, &top->limits.cgroups, report);
	exits_read(&top->exits, probe->loader, &top->limits.cgroups,
		   report_table(report, exits_shape.name));
	limits_report(&top->limits, report);
	per_cpu_read(&top->per_cpu, &top->machine.stat, report_table(report, per_cpu_shape.name));
	note_blind_spots(probe, report);
	loader_read_losses(probe->loader, report);
	ledger_next_report(&top->ledger);
	return 0;
}

/* The next shorter one, or the longest after the shortest. That of -i is among them. */
static uint64_t next_interval(uint64_t current, uint64_t given)
{
	const uint64_t choices[] = { given,        5 * NS_PER_S, 2 * NS_PER_S, NS_PER_S,
				     NS_PER_S / 2, NS_PER_S / 4, NS_PER_S / 10 };
	uint64_t shorter = 0, longest = 0;

	for (size_t i = 0; i < COUNT_OF(choices); i++) {
		if (choices[i] < current && choices[i] > shorter)
			shorter = choices[i];
		if (choices[i] > longest)
			longest = choices[i];
	}
	return shorter ? shorter : longest;
}

static void control_top(struct probe *probe, int number)
{
	struct top *top = probe->state;

	if (number == CONTROL_KERNEL_THREADS) {
		top->ledger.without_kernel = !top->ledger.without_kernel;
		return;
	}
	probe->interval_ns = next_interval(probe->interval_ns, probe->settings->interval_ns);
	plan_steps(probe);
}

static void close_top(struct probe *probe)
{
	struct top *top = probe->state;

	ledger_free(&top->ledger);
	free(top->words_without_kernel);
	exits_free(&top->exits);
	limits_free(&top->limits);
	per_cpu_free(&top->per_cpu);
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
	{ "rztool top -d 10 --sort rss_change_bytes", "Who leaks memory" },
	{ "rztool top -i 2 -d inf -f waybar", "For a status bar" },
	{ "rztool top -d 5 --fail-if 'memory_pressure_pct>10'", "A health check" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.question = QUESTION_WHAT_IS_BUSY,
	.summary = "The machine's health, and who uses it, short-lived processes too",
	.description =
		"Sums up the machine, and gives each process's CPU time, wait for a CPU, memory "
		"and I/O. A process that lived and exited within the window counts in full. It "
		"also tells "
		"who grows, who exited and why, and which limits are nearly reached.\n"
		"Text shows five leaders each by CPU, memory, I/O, growth and throttling, and five "
		"that are stuck in "
		"disk sleep or as zombies; -n sets how many, and --sort gives one table instead. "
		"With -i a terminal is redrawn in place.\n"
		"With -i, SIGRTMIN steps to the next shorter interval of 5s, 2s, 1s, 500ms, 250ms, "
		"100ms and the given one, and round again. SIGRTMIN+1 hides or shows kernel "
		"threads. Each ends the current report at once. These signals end any other "
		"command.\n"
		"With -f waybar, the class is critical after an OOM kill, or when descriptors, "
		"tasks, space, inodes, ports or conntrack are used up. It is warning when one of "
		"those is 80% used, after a crash, when CPU or memory is 90% used, or at 10% "
		"pressure on memory or I/O. Otherwise it is normal.",
	.limits =
		"The fields from cpus on are in total alone, and describe the whole machine "
		"whatever the target is.\n"
		"The kernel updates a running thread's CPU time at each tick, so up to one tick "
		"can fall in the next report. The machine's CPU shares come in steps of 10 ms. "
		"RSS is the kernel's quick estimate, as in /proc/PID/stat.\n"
		"All that a thread used in a report goes to the name and cgroup that it has at "
		"the end of the report, or at its exit; --comm and --cgroup test those too.\n"
		"With -i, limits and the sources of interrupts are read every 1 to 10 seconds, by "
		"what that costs, and for the first and last report; those in between repeat them. "
		"Space is read only on local filesystems.\n"
		"On a nohz_full CPU the kernel updates CPU time only once a second, so top adds "
		"the time since then. A process that has exited has no RSS.\n"
		"The kernel counts throttled time for a cgroup, and top divides that among its "
		"processes by how long each thread waited.\n"
		"11,000 exits can wait while rztool is stopped, starved or blocked on its output. "
		"Further ones count in lost.events_dropped.\n"
		"Limits on descriptors, space and ports have no refusals, because the kernel does "
		"not count them. A deleted file that is mapped but not open is not seen. Naming a "
		"holder's file takes root or CAP_SYS_PTRACE.\n"
		"In a pid namespace, tasks outside it have no rows. Sensors are read at most four "
		"times a second.",
	.examples = examples,
	.options = options,
	.refusals = (const struct refusal[]){ { "over", "it reads totals, not single events; "
							"`rztool runqlat --over` lists waits" },
					      { 0 } },
	.style = { .title = "Top",
		   .nothing = "No task matched.",
		   .print_body = top_print,
		   .summarize = top_summarize },
	.keys = (const struct key[]){ { "process", BY_PROCESS },
				      { "thread", BY_THREAD },
				      { "comm", BY_COMM },
				      CGROUP_KEYS,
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
	.tick = tick_top,
	.read = read_top,
	.control = control_top,
	.close = close_top,
};
