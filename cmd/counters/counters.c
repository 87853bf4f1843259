#include <stdlib.h>
#include <string.h>

#include "cmd/counters/merging.h"
#include "base/parse.h"
#include "cmd/counters/feeds.h"
#include "cmd/counters/notes.h"
#include "cmd/counters/rows.h"

#define DEFAULT_RATE 20
#define HIGHEST_RATE 1000

struct counters {
	struct sampler sampler;
	uint64_t rate;
	bool lists;
	size_t sparkline_width;
};

static int parse_rate(void *field, const char *value, struct error *error)
{
	return parse_integer(value, 1, HIGHEST_RATE, field, error);
}

static int check_pattern(const char *pattern, unsigned int scope, enum status if_elsewhere,
			 const struct probe *probe, struct error *error)
{
	if (!pattern_find(pattern, 0))
		return fail_unknown_counter(pattern, scope, error);
	if (!pattern_find(pattern, scope)) {
		fail(error, if_elsewhere, "'%s' is not counted for %s%s", pattern,
		     scope == SCOPE_MACHINE ? "the " : "", probe->target_words);
		return error_advise(error, "--list, with the same target, shows what is.");
	}
	if (pattern_device(pattern) && !(probe->by & BY_DEVICE))
		return fail(error, STATUS_USAGE, "'%s' names a device, and --by leaves devices out",
			    pattern);
	return 0;
}

static int configure_list(struct probe *probe, struct error *error)
{
	struct counters *counters = probe->state;
	struct strings *patterns = &counters->sampler.selection.patterns;

	if (counters->rate)
		return fail(error, STATUS_USAGE,
			    "--list measures nothing, so it cannot take --rate");
	if (!patterns->count)
		strings_add(patterns, "*");
	probe->listing = &counter_list_shape;
	return 0;
}

static int configure_counters(struct probe *probe, struct error *error)
{
	const struct target *target = &probe->settings->target;
	struct counters *counters = probe->state;
	struct sampler *sampler = &counters->sampler;

	sampler->scope = scope_of(target);
	if (target->cgroups.count && sampler->scope != SCOPE_CGROUP)
		return fail(error, STATUS_USAGE,
			    "counters cannot narrow -p, -t or a program by --cgroup: the kernel "
			    "counts for one or the other");
	for (size_t i = 0; i < sampler->selection.patterns.count; i++)
		if (check_pattern(sampler->selection.patterns.items[i], sampler->scope,
				  STATUS_USAGE, probe, error))
			return error_prefix(error, "--event");
	sampler->selection.by_device = probe->by & BY_DEVICE;
	sampler->selection.is_default = !counters->rate && !sampler->selection.patterns.count;
	sampler->tick_ns = NS_PER_S / (counters->rate ? counters->rate : DEFAULT_RATE);
	probe->tick_ns = sampler->tick_ns;
	probe_add_table(probe, &burst_shape);
	return counters->lists ? configure_list(probe, error) : 0;
}

static int need_row(struct probe *probe, const char *row, const struct column *column,
		    enum unit *unit, struct error *error)
{
	struct sampler *sampler = &((struct counters *)probe->state)->sampler;
	bool of_total = strcmp(column->name, "total") == 0;

	if (check_pattern(row, sampler->scope, STATUS_UNSUPPORTED, probe, error))
		return -1;

	const struct counter *counter = pattern_find(row, sampler->scope);
	size_t length = strcspn(row, ":");

	if (strlen(counter->name) != length || strncmp(counter->name, row, length) != 0)
		return fail(error, STATUS_USAGE, "a limit is of one counter, such as %s.%s",
			    counter->name, column->name);
	if (of_total && !kind_grows(counter->kind))
		return fail(error, STATUS_UNSUPPORTED, "%s does not add up, so it has no total",
			    counter->name);
	if (column->unit_in)
		*unit = unit_of_kind(counter->kind, of_total);
	strings_add(&sampler->selection.needed, row);
	/* Slower samples would flatten the peak that a limit is there to catch. */
	sampler->selection.is_default = false;
	return 0;
}

static int open_counters(struct probe *probe, struct error *error)
{
	struct counters *counters = probe->state;

	if (sampler_open(&counters->sampler, &probe->settings->target, error))
		return -1;
	sampler_find_limitation(&counters->sampler, &probe->limitation);
	return 0;
}

static void begin_counters(struct probe *probe)
{
	struct counters *counters = probe->state;

	counters->sparkline_width = rows_fit_sparkline(probe, &counters->sampler);
	sampler_begin(&counters->sampler);
}

static void tick_counters(struct probe *probe)
{
	sampler_tick(&((struct counters *)probe->state)->sampler);
}

static int read_counters(struct probe *probe, struct report *report, struct error *error)
{
	struct counters *counters = probe->state;
	struct sampler *sampler = &counters->sampler;

	(void)error;
	if (probe->listing) {
		rows_list(sampler, report->rows);
		notes_add_absences(sampler, report);
		return 0;
	}
	sampler_end_report(sampler);
	rows_add(probe, sampler, counters->sparkline_width, report);
	notes_add(sampler, report);
	sampler_start_report(sampler);
	return 0;
}

static void close_counters(struct probe *probe)
{
	sampler_free(&((struct counters *)probe->state)->sampler);
}

static const struct option_spec options[] = {
	{ .name = "event",
	  .letter = 'e',
	  .value = "PATTERN",
	  .parse = option_list,
	  .offset = offsetof(struct counters, sampler.selection.patterns),
	  .help = "Only these counters: cpu.busy, net, 'disk.*_bytes', 'net.*:eth0'" },
	{ .name = "rate",
	  .value = "HZ",
	  .parse = parse_rate,
	  .offset = offsetof(struct counters, rate),
	  .help = "Samples per second (20), up to 1000" },
	{ .name = "list",
	  .offset = offsetof(struct counters, lists),
	  .help = "List the counters, and whether each can be measured here" },
	{ 0 },
};

static const struct refusal refusals[] = {
	{ "comm", "the kernel counts for tasks, not for names; use -p \"$(pgrep -x NAME)\"" },
	{ "over", "counters have no single events; `bursts` lists their peaks" },
	{ "max-rows", "it has no tables in the kernel; -e and --by name choose fewer rows" },
	{ "overhead", "it loads no BPF" },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool counters", "The machine's counters and their bursts, for 10 s" },
	{ "rztool counters --rate 100 -e 'net.*:eth0'", "Bursts of 20 ms on one interface" },
	{ "rztool counters -- make", "A program's own counters" },
	{ "rztool counters -d 60 --fail-if 'cpu.busy.max>90'",
	  "Exit 5 if the machine was ever that busy" },
	{ 0 },
};

const struct command counters_command = {
	.name = "counters",
	.question = QUESTION_WHAT_IS_BUSY,
	.summary = "procfs and perf counters, sampled fast enough to show bursts",
	.description =
		"Samples the counters of CPUs, the scheduler, memory, pressure, disks, the network "
		"and the PMU many times a second. For each it gives the total, the mean, "
		"percentiles "
		"of the samples and the peak, and it lists the bursts that a mean would hide. "
		"Rates "
		"are per second. It needs no BPF, and without root it gives what it may.\n"
		"With a target, the counters are that target's own, and cpu.busy is 100 for one "
		"CPU. For the machine, 100 is all of them.\n"
		"There is no overall total, so --fail-if names a counter and a field: "
		"'cpu.busy.max>90', 'tcp.retransmits.total>0', or for any one device "
		"'cpu.busy:*.p90>90'.",
	.limits = "The kernel gives CPU time in ticks of 10 ms, so the machine's is sampled about "
		  "ten times a second at most, and a sample may be off by up to a quarter of one "
		  "CPU. Pressure is sampled no faster, and memory sizes four times a second. "
		  "Without -e, --rate or a limit, the scheduler's and interrupts' counters are "
		  "sampled ten "
		  "times a second, and the machine's pressure, paging, TCP and UDP five times, to "
		  "save CPU time. A burst reads at its true height only if it lasts two samples.\n"
		  "The machine's counters include rztool's own sampling, which the kernel does "
		  "not tell apart; a note says so from 2% of a CPU. Those of the network are of "
		  "rztool's network namespace. The machine's row leaves out partitions, dm, md "
		  "and loop devices, NVMe multipath heads, bonds, bridges, VLANs and tunnels, "
		  "whose traffic other devices carry too.\n"
		  "A sample in which a counter was reset, or a device or the cgroup came or went, "
		  "is dropped and counted in samples_missed, as is one that rztool was too late "
		  "for.\n"
		  "The kernel ends perf events in a program that is set-id or has file "
		  "capabilities. With -p or -t they are attached again. For PROGRAM, CPU time and "
		  "page faults then have only a total and a mean, and the other counters are "
		  "null.\n"
		  "What a process did since the last sample may be missing from its procfs "
		  "counters when it exits. On nohz_full CPUs, a target's user and system time lag "
		  "by up to a second.\n"
		  "A burst is a run of samples above a threshold. The usual level is the median "
		  "of the latest 256 samples, or of the latest 4 s if that is more. For events, "
		  "the threshold is three times the usual level plus 50 in one sample, or plus 2 "
		  "for errors, drops, retransmits and major faults. For bytes it is three times "
		  "the usual level plus 256 KiB, and for counts of threads or connections three "
		  "times plus 4. For percentages it is the usual level plus 20 points, or plus "
		  "twice the worst rounding error if that is more: 47 points for one CPU of the "
		  "machine at the default rate. The samples at a burst's edges count towards its "
		  "length in proportion to their height. A rise that lasts until it is the usual "
		  "level is not listed.\n"
		  "The machine's row also leaves out bcache, DRBD, macvlan, ipvlan and any link "
		  "that has ports. It counts whole disks, each NVMe path, zram, physical links, "
		  "lo, veth, tun, tap, and a link whose carrier is in another network namespace. "
		  "udp is IPv4 alone, and -e udp6 adds IPv6.\n"
		  "With PROGRAM, the counters are perf's software and hardware events, over all "
		  "its descendants. -p and -t add user time, system time and disk bytes, and -p "
		  "adds resident memory. --cgroup adds user time, system time and pressure; on "
		  "cgroup v1 it has what perf_event or cpuacct offers. A target's cpu.busy comes "
		  "from perf, in nanoseconds, and is right on nohz_full CPUs too. A process whose "
		  "main thread exits is read through a thread that lives. The disk bytes of a "
		  "child that it waits for are left out. If a thread exits just then, its last "
		  "disk bytes can be taken for the child's, and with more than eight threads that "
		  "can reach back further than one sample.\n"
		  "These events add a note and count in samples_missed, so --strict exits with 6. "
		  "A set-id program ends its perf events, which stay null if they may not be "
		  "attached again. A cgroup that is removed or made again is followed by its "
		  "path, and is null in a report in which it never existed. A CPU that comes "
		  "online has its perf events opened within a second. A file that can no longer "
		  "be read, or is malformed, costs only its own counters. Hardware events that "
		  "are off the PMU for the last tenth of a report or more are null in it.\n"
		  "Hardware events that must take turns on the PMU are scaled, and a note says "
		  "so. With several kinds of core, a task's events are opened for each kind and "
		  "added up, or are null where the kernel refuses that; this is tested only "
		  "against a mock of sysfs. Without CAP_PERFMON, at kernel.perf_event_paranoid 2, "
		  "a target's events count in user mode only, and its context switches and "
		  "migrations are null.\n"
		  "Prometheus output has cumulative totals in rztool_counters_events_total, "
		  "_bytes_total and _seconds_total, labelled by name and device. Means, "
		  "percentiles and peaks are gauges of the latest interval.",
	.examples = examples,
	.options = options,
	.refusals = refusals,
	.style = { .title = "Counters (rates per second)", .nothing = "No counter matched." },
	.keys = (const struct key[]){ { "name", BY_NAME }, { "device", BY_DEVICE }, { 0 } },
	.default_by = BY_NAME | BY_DEVICE,
	.columns = counter_columns,
	.default_sort = "rank",
	.merge_rules = &counters_merge_rules,
	.tables = (const struct shape *const[]){ &burst_shape, NULL },
	.without_total = true,
	.state_size = sizeof(struct counters),
	.configure = configure_counters,
	.need_row = need_row,
	.open = open_counters,
	.begin = begin_counters,
	.tick = tick_counters,
	.read = read_counters,
	.close = close_counters,
};
