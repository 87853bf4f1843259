#include "probe/proc_scan.h"
#include "probe/probe.h"
#include "cmd/schedlat/thread_sampler.h"
#include "system/tickless.h"

/* Sampling within a report catches waits that have not ended, and threads that soon will. */
#define SHORTEST_TICK_NS (50 * NS_PER_MS)
#define TICK_PER_COST 50 /* so that it takes 2% of a CPU at most */

/* The two CPU clocks are read a moment apart, and may differ by a tick for each running thread. */
#define LEAST_UNSEEN_NS (20 * NS_PER_MS)

enum {
	COL_THREADS = COL_OWN,
	COL_CPU_PCT,
	COL_LAT_PCT,
	COL_SLEEP_PCT,
	COL_CPU_NS,
	COL_LAT_NS,
	COL_SLEEP_NS,
	COL_END,
};

static const struct column columns[COL_END + 1] = {
	[COL_THREADS] = { .name = "threads",
			  .header = "THREADS",
			  .role = ROLE_GAUGE,
			  .unit = UNIT_COUNT,
			  .help = "Threads alive at the end of the report." },
	[COL_CPU_PCT] = { .name = "cpu_pct",
			  .header = "%CPU",
			  .role = ROLE_GAUGE,
			  .unit = UNIT_PERCENT,
			  .help = "Share of the report spent running, summed over threads." },
	[COL_LAT_PCT] = { .name = "lat_pct",
			  .header = "%LAT",
			  .role = ROLE_GAUGE,
			  .unit = UNIT_PERCENT,
			  .help = "Share spent runnable, waiting for a CPU." },
	[COL_SLEEP_PCT] = { .name = "sleep_pct",
			    .header = "%SLP",
			    .role = ROLE_GAUGE,
			    .unit = UNIT_PERCENT,
			    .help = "Share spent asleep, blocked or stopped." },
	[COL_CPU_NS] = { .name = "cpu_ns",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "Time spent running." },
	[COL_LAT_NS] = { .name = "lat_ns",
			 .role = ROLE_SUM,
			 .unit = UNIT_NS,
			 .help = "Time spent waiting for a CPU." },
	[COL_SLEEP_NS] = { .name = "sleep_ns",
			   .role = ROLE_SUM,
			   .unit = UNIT_NS,
			   .help = "Time spent asleep." },
};

static int configure_schedlat(struct probe *probe, struct error *error)
{
	const struct settings *settings = probe->settings;
	struct thread_sampler *sampler = probe->state;

	(void)error;
	sampler->target = &settings->target;
	if (target_is_everything(&settings->target))
		return 0;
	probe->style.line_per_report = true;
	if (!probe->interval_ns && (settings->format != FORMAT_PROM || settings->output))
		probe->interval_ns = NS_PER_S;
	return 0;
}

static int open_schedlat(struct probe *probe, struct error *error)
{
	return thread_sampler_check(&probe->settings->target, error);
}

static void sample(struct probe *probe)
{
	struct thread_sampler *sampler = probe->state;

	thread_sampler_pass(sampler);
	probe->tick_ns = sampler->pass_cost_ns * TICK_PER_COST;
	if (probe->tick_ns < SHORTEST_TICK_NS)
		probe->tick_ns = SHORTEST_TICK_NS;
}

static struct row *row_of(const struct probe *probe, const struct report *report,
			  const struct sampled_process *process, struct time_split split,
			  bool alive)
{
	const uint64_t parts[] = { split.cpu_ns, split.wait_ns, split.sleep_ns };
	struct row *row = probe_new_row(probe);

	row_set(row, COL_PID, (uint64_t)process->pid);
	row_set_text(row, COL_COMM, process->comm);
	row_set(row, COL_STARTED, process->started_ns);
	row_set(row, COL_THREADS, alive);
	for (int i = 0; i < (int)COUNT_OF(parts); i++) {
		row_set(row, COL_CPU_NS + i, parts[i]);
		row_set_real(row, COL_CPU_PCT + i,
			     100.0 * (double)parts[i] / (double)report->duration_ns);
	}
	return row;
}

static uint64_t take_from(uint64_t *room, uint64_t wanted)
{
	uint64_t taken = wanted < *room ? wanted : *room;

	*room -= taken;
	return taken;
}

/*
 * A thread is sampled a little after the report's edges; its shares must still fit within them.
 * The best known part has the first claim.
 */
static struct time_split take_within(struct sampled_thread *thread, uint64_t span)
{
	struct time_split split = thread_time_take(&thread->time);

	thread->late_cpu_ns += split.cpu_ns;
	split.cpu_ns = take_from(&span, thread->late_cpu_ns);
	thread->late_cpu_ns -= split.cpu_ns;
	split.wait_ns = take_from(&span, split.wait_ns);
	split.sleep_ns = take_from(&span, split.sleep_ns);
	return split;
}

static void add_thread(struct probe *probe, struct report *report, struct sampled_thread *thread)
{
	const struct thread_sampler *sampler = probe->state;
	struct time_split split = take_within(thread, report->duration_ns);
	bool alive = thread->pass == sampler->pass && !thread->exited;

	if (!alive && !split.cpu_ns && !split.wait_ns && !split.sleep_ns)
		return;

	struct row *row = row_of(probe, report, thread->process, split, alive);

	if (probe->by & BY_THREAD) {
		row_set(row, COL_TID, (uint64_t)thread->tid);
		row_set_text(row, COL_COMM, thread->comm);
	}
	report_add_row(report, row, false);
}

static void add_unseen(struct probe *probe, struct report *report, struct sampled_process *process)
{
	if (process->whole && process->unseen_cpu_ns >= (int64_t)LEAST_UNSEEN_NS) {
		struct time_split split = { .cpu_ns = (uint64_t)process->unseen_cpu_ns };

		report_add_row(report, row_of(probe, report, process, split, false), false);
		report_note(report,
			    "some threads ended between samples: their CPU time is counted, "
			    "under no tid, but not all their waiting, which `rztool runqlat` sees");
	}
	/* Threads are read after the clock, which makes up their lead in the next report. */
	if (process->unseen_cpu_ns > 0)
		process->unseen_cpu_ns = 0;
}

static void note_blind_spots(struct thread_sampler *sampler, struct report *report)
{
	const struct target *target = sampler->target;

	if (sampler->has_met_tickless)
		report_note(report, "some CPU time is inferred from samples, and may be counted as "
				    "waiting or sleep, because " TICKLESS_CAUSE);
	sampler->has_met_tickless = false;
	if (target->pids.count || target->tids.count)
		return;
	if (!target->program && proc_scan_is_partial())
		report_note(report, "/proc hides the processes of other users (hidepid)");
	if (sampler->ended_children_cpu_ns > report->duration_ns / 20)
		report_note(report,
			    "some processes ended, and what they did after their last sample is "
			    "missing; `rztool runqlat` sees short-lived ones");
	sampler->ended_children_cpu_ns = 0;
}

static int read_schedlat(struct probe *probe, struct report *report, struct error *error)
{
	struct thread_sampler *sampler = probe->state;

	(void)error;
	sample(probe);
	row_set(report->total, COL_THREADS, 0);
	for (int column = COL_CPU_PCT; column <= COL_SLEEP_PCT; column++)
		row_set_real(report->total, column, 0);
	for (size_t i = 0; i < sampler->threads.size; i++)
		if (sampler->threads.slots[i].value)
			add_thread(probe, report, sampler->threads.slots[i].value);
	for (size_t i = 0; i < sampler->processes.size; i++)
		if (sampler->processes.slots[i].value)
			add_unseen(probe, report, sampler->processes.slots[i].value);
	thread_sampler_prune(sampler);
	note_blind_spots(sampler, report);
	return 0;
}

static void close_schedlat(struct probe *probe)
{
	thread_sampler_free(probe->state);
}

static const struct example examples[] = {
	{ "rztool schedlat 1234", "A line each second for one process" },
	{ "rztool schedlat --by thread -i 5 -d inf 1234", "Each of its threads, until Ctrl-C" },
	{ "rztool schedlat -d 5", "The processes that waited most" },
	{ 0 },
};

const struct command schedlat_command = {
	.name = "schedlat",
	.question = QUESTION_WHY_WAITING,
	.summary = "Shares of running, waiting and sleeping, without root",
	.description = "Splits the time of threads into running (%CPU), waiting for a CPU (%LAT) "
		       "and sleeping (%SLP), summed over each process: 100 is one thread all the "
		       "time. It reads procfs, so it needs neither root nor BPF.\n"
		       "With a target it prints a line each second, unless -i says otherwise. "
		       "Without one it lists the processes that waited most.",
	.limits = "It samples up to 20 times a second, and less often if that would take more "
		  "than 2% of a CPU. The kernel books a wait only when it ends, so a thread that "
		  "was runnable at two samples and did not sleep between them is counted as "
		  "waiting whenever it did not run. That includes throttling and time stolen by a "
		  "hypervisor. The start of a wait still under way at the end of a report can be "
		  "missed, by one sample at most.\n"
		  "A thread that exits loses its waiting and sleeping since the last sample, and "
		  "a process that exits loses its CPU time since then too. Start times are in "
		  "ticks of 10 ms.\n"
		  "On a nohz_full CPU the kernel books a running thread's time only once a "
		  "second. A thread there that has not slept is taken to have run whenever it did "
		  "not wait. The sample in which it wakes or falls asleep can be wrong, and a "
		  "note says that the time is inferred.",
	.examples = examples,
	.refusals = (const struct refusal[]){ { "over", "schedstat has totals, not single waits; "
							"`rztool runqlat --over` lists those" },
					      { "overhead", "it loads no BPF" },
					      { 0 } },
	.operand = "[PID...]",
	.operand_option = "pid",
	.style = { .title = "Thread time", .nothing = "No thread matched." },
	.keys = (const struct key[]){ { "process", BY_PROCESS }, { "thread", BY_THREAD }, { 0 } },
	.default_by = BY_PROCESS,
	.columns = columns,
	.default_sort = "lat_ns",
	.state_size = sizeof(struct thread_sampler),
	.configure = configure_schedlat,
	.open = open_schedlat,
	.begin = sample,
	.tick = sample,
	.read = read_schedlat,
	.close = close_schedlat,
};
