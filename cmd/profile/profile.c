#include <stdlib.h>

#include "base/parse.h"
#include "html/flames.h"
#include "loader/btf_query.h"
#include "profile/profile.skel.h"
#include "cmd/profile/archive.h"
#include "cmd/profile/columns.h"
#include "cmd/profile/cpu_clocks.h"
#include "cmd/profile/merging.h"
#include "cmd/profile/rows.h"
#include "loader/sleepers.h"

#define DEFAULT_RATE 99
#define HIGHEST_RATE 10000
#define ARCHIVE_INTERVAL_NS (60 * NS_PER_S)

/* The kernel tells stacks apart by the instruction, and rows only by the function. */
#define STACKS_PER_ROW 8

#define BYTES_PER_SAMPLE 16384 /* with a copy of its stack; most are smaller */
#define SMALLEST_RING (4 << 20)
#define OFF_CPU_RING (16 << 20)
#define LARGEST_RING (64 << 20)
#define LEARNING_TICK_NS (2 * NS_PER_MS)
#define SHORTEST_TICK_NS (20 * NS_PER_MS)
#define LONGEST_TICK_NS (250 * NS_PER_MS)

struct profile {
	uint64_t rate;
	bool is_off_cpu;
	struct profile_archive archive;

	struct profile_bpf *skel;
	struct cpu_clocks clocks;
	struct call_stacks stacks;
	struct sleepers sleepers;
	struct profile_rows rows;
};

/* A little off the round number, so that samples drift through work that keeps to a timer. */
static uint64_t period_of(uint64_t rate)
{
	return NS_PER_S / rate * 138 / 137;
}

static void choose_keys(struct probe *probe)
{
	const struct profile *state = probe->state;
	const struct settings *settings = probe->settings;

	if (!settings->by.count && (state->is_off_cpu || settings->format == FORMAT_HTML))
		probe->by |= BY_STACK;
	if (!settings->by.count && (probe->by & BY_STACK || state->archive.folder))
		probe->by |= BY_COMM;
	if (probe->by & BY_STACK)
		probe->by &= ~(unsigned int)BY_FUNCTION;
}

static int configure_profile(struct probe *probe, struct error *error)
{
	struct profile *state = probe->state;
	unsigned int of_samples = column_bit(COL_SAMPLES) | column_bit(COL_SAMPLES_INCLUSIVE) |
				  column_bit(COL_CPU_TIME) | column_bit(COL_CPU_INCLUSIVE) |
				  column_bit(COL_WHOLE_SAMPLES);
	unsigned int of_waits = column_bit(COL_BLOCKED) | column_bit(COL_BLOCKED_INCLUSIVE) |
				column_bit(COL_WAITS) | column_bit(COL_WHOLE_BLOCKED);

	if (state->is_off_cpu && state->rate)
		return fail(error, STATUS_USAGE, "--off-cpu times every wait, so it has no --rate");
	if (state->archive.folder && !*state->archive.folder)
		return fail(error, STATUS_USAGE, "--output-dir: the folder's name is empty");
	if (state->archive.folder && probe->settings->format == FORMAT_SVG)
		return fail(error, STATUS_USAGE,
			    "-f svg is one picture, and --output-dir reports by interval");
	if (state->archive.folder && probe->settings->format == FORMAT_PPROF)
		return fail(error, STATUS_USAGE,
			    "-f pprof is one profile, and --output-dir reports by interval");
	if (state->archive.folder && probe->settings->format == FORMAT_PROM &&
	    !probe->settings->output)
		return fail(error, STATUS_USAGE,
			    "-f prom with --output-dir needs -o FILE, to replace each time");
	if (state->archive.folder && !probe->interval_ns)
		probe->interval_ns = ARCHIVE_INTERVAL_NS;
	choose_keys(probe);
	probe->unmeasured = state->is_off_cpu ? of_samples : of_waits;
	profile_set_style(&probe->style, state->is_off_cpu);
	if (state->is_off_cpu) {
		probe->default_sort = "blocked_ns";
	} else {
		state->rate = state->rate ? state->rate : DEFAULT_RATE;
		state->rows.period_ns = period_of(state->rate);
	}
	if (probe->by & (BY_FUNCTION | BY_STACK) || state->archive.folder) {
		state->rows.stacks = &state->stacks;
		probe_add_table(probe, &modules_shape);
	} else {
		probe->unmeasured |= column_bit(COL_WHOLE_SAMPLES) | column_bit(COL_WHOLE_BLOCKED);
	}
	state->rows.keeps_folded = state->archive.folder;
	state->stacks.ends_in_scheduler = state->is_off_cpu;
	state->stacks.modules.is_hurried = probe->settings->is_part;
	state->stacks.most_samples = STACKS_PER_ROW * (size_t)probe->settings->max_rows;
	state->stacks.count_sample = state->is_off_cpu ? NULL : samples_count;
	state->stacks.context = &state->rows.samples;
	return 0;
}

static void fill_key(struct probe *probe, struct row *row, const void *key)
{
	(void)row;
	((struct profile *)probe->state)->rows.stack = ((const struct row_key *)key)->stack;
}

static void fill_row(struct probe *probe, struct row *row, const struct raw_row *from)
{
	profile_rows_fill(&((struct profile *)probe->state)->rows, row, from);
}

static void choose_hooks(const struct profile *state)
{
	struct profile_bpf *skel = state->skel;

	bpf_program__set_autoload(skel->progs.on_sample, !state->is_off_cpu);
	bpf_program__set_autoattach(skel->progs.on_sample, false);
	bpf_program__set_autoload(skel->progs.on_hotplug, !state->is_off_cpu);
	bpf_program__set_autoload(skel->progs.on_switch, state->is_off_cpu);
	bpf_program__set_autoload(skel->progs.on_wakeup, state->is_off_cpu);
	bpf_program__set_autoload(skel->progs.task_state_free, state->is_off_cpu);
	skel->rodata->can_read_sleepers =
		state->is_off_cpu && state->rows.stacks && btf_can_read_other_tasks();
	bpf_program__set_autoload(skel->progs.read_sleepers, skel->rodata->can_read_sleepers);
	bpf_program__set_autoattach(skel->progs.read_sleepers, false);
}

/* Room for a quarter of a second of samples that each come with a copy of their stack. */
static uint32_t ring_bytes(const struct profile *state)
{
	uint64_t needed = state->rate * (uint64_t)libbpf_num_possible_cpus() * BYTES_PER_SAMPLE / 4;
	uint32_t bytes = state->is_off_cpu ? OFF_CPU_RING : SMALLEST_RING;

	while (bytes < needed && bytes < LARGEST_RING)
		bytes *= 2;
	return state->rows.stacks ? bytes : 0;
}

/* Until the hooks have the rules for a wait, each such wait sends a copy of its stack. */
static uint64_t tick_of(const struct profile *state)
{
	uint64_t period = state->rows.period_ns;

	if (state->is_off_cpu && state->stacks.copies)
		return LEARNING_TICK_NS;
	return period < SHORTEST_TICK_NS  ? SHORTEST_TICK_NS
	       : period > LONGEST_TICK_NS ? LONGEST_TICK_NS
					  : period;
}

static int open_profile(struct probe *probe, struct error *error)
{
	struct profile *state = probe->state;
	struct loader_plan plan = {
		.key_size = sizeof(struct row_key),
		.cells_per_row = 1,
		.keys_per_row = state->is_off_cpu && state->rows.stacks ? STACKS_PER_ROW : 1,
		.fill_key = fill_key,
		.fill_row = fill_row,
	};
	uint64_t period = state->rows.period_ns;

	if (state->archive.folder && archive_check(&state->archive, error))
		return -1;

	struct profile_bpf *skel = state->skel = profile_bpf__open_opts(loader_open_options());

	if (!skel)
		return loader_fail_to_open(error);
	choose_hooks(state);
	skel->rodata->period_ns = period;
	skel->rodata->wants_stacks = state->rows.stacks;
	call_stacks_configure(skel->obj, ring_bytes(state));
	probe->tick_ns = state->is_off_cpu ? LEARNING_TICK_NS : tick_of(state);
	if (loader_load(probe, skel, skel->skeleton, &plan, error) ||
	    call_stacks_open(&state->stacks, skel->obj, error))
		return -1;
	state->sleepers = (struct sleepers){ .pass = &skel->bss->sleeper_pass,
					     .stacks = &state->stacks,
					     .loader = probe->loader };
	if (skel->rodata->can_read_sleepers)
		return sleepers_open(&state->sleepers, skel->progs.read_sleepers, error);
	if (state->is_off_cpu)
		return 0;
	return cpu_clocks_open(&state->clocks, bpf_program__fd(skel->progs.on_sample), period,
			       &skel->bss->hotplug_steps, error);
}

/* Hooks go by the epoch, so the time must be there first. */
static void publish_unread(struct profile *state, uint64_t since)
{
	__atomic_store_n(&state->skel->bss->unread_since, since, __ATOMIC_RELEASE);
	__atomic_store_n(&state->skel->bss->unread_epoch, state->skel->data_gate->gate.epoch,
			 __ATOMIC_RELEASE);
}

static void begin_profile(struct probe *probe)
{
	publish_unread(probe->state, loader_now(probe->loader));
}

static void tick_profile(struct probe *probe)
{
	struct profile *state = probe->state;

	cpu_clocks_follow(&state->clocks);
	call_stacks_collect(&state->stacks, loader_now(probe->loader), false);
	probe->tick_ns = tick_of(state);
	sleepers_follow(&state->sleepers);
}

static void add_notes(const struct probe *probe, struct report *report)
{
	const struct profile *state = probe->state;
	const struct target *target = &probe->settings->target;

	if (report->lost[LOST_NO_MEMORY])
		report_note(report, "stacks that found no room are shown as [unknown]");
	if (state->is_off_cpu && state->skel->data_gate->gate.pidns_level && !target->program &&
	    !target->pids.count && !target->tids.count)
		report_note(report, "outside this pid namespace, only waits that begin and end in "
				    "one report count in full");
}

static int read_profile(struct probe *probe, struct report *report, struct error *error)
{
	struct profile *state = probe->state;

	publish_unread(state, state->skel->data_gate->gate.scan_time);
	cpu_clocks_follow(&state->clocks);
	call_stacks_collect(&state->stacks, loader_now(probe->loader), true);
	if (profile_rows_read(&state->rows, probe, report, error))
		return -1;
	cpu_clocks_explain(&state->clocks, report);
	add_notes(probe, report);
	if (state->archive.folder)
		archive_write(&state->archive, report, &state->rows.folded, &probe->failure);
	folded_free(&state->rows.folded);
	call_stacks_retire(&state->stacks, loader_epoch(probe->loader));
	return 0;
}

static void close_profile(struct probe *probe)
{
	struct profile *state = probe->state;

	cpu_clocks_close(&state->clocks);
	sleepers_close(&state->sleepers);
	call_stacks_close(&state->stacks);
	samples_retire(&state->rows.samples, UINT32_MAX);
	folded_free(&state->rows.folded);
}

static int parse_rate(void *field, const char *value, struct error *error)
{
	return parse_integer(value, 1, HIGHEST_RATE, field, error);
}

#define STATE(member) .offset = offsetof(struct profile, member)

static const struct option_spec options[] = {
	{ .name = "rate",
	  .value = "HZ",
	  .parse = parse_rate,
	  STATE(rate),
	  .help = "Samples per second on each CPU (99), up to 10000" },
	{ .name = "off-cpu",
	  STATE(is_off_cpu),
	  .help = "Time blocked threads instead, by the stack that they wait in" },
	{ .name = "output-dir",
	  .value = "DIR",
	  STATE(archive.folder),
	  .completion = COMPLETE_DIRECTORY,
	  .help = "Also write a file of folded stacks there for each interval (60s)" },
	{ 0 },
};

static const struct refusal refusals[] = {
	{ "over", "it adds up by stack, and keeps no single events" },
	{ 0 },
};

static const struct key keys[] = {
	{ "function", BY_FUNCTION }, { "stack", BY_STACK },
	{ "process", BY_PROCESS },   { "thread", BY_THREAD },
	{ "comm", BY_COMM },         CGROUP_KEYS,
	{ "cpu", BY_CPU },           { 0 },
};

static const struct example examples[] = {
	{ "rztool profile -d 10", "The functions that use the CPUs" },
	{ "rztool profile -f svg -o flames.svg -- ls -R /usr", "A flame graph of one program" },
	{ "rztool profile --off-cpu --comm postgres", "Where its threads wait, and for how long" },
	{ "rztool profile --rate 9 -d inf --output-dir profiles >/dev/null",
	  "Always on: a file of folded stacks for each minute" },
	{ 0 },
};

const struct command profile_command = {
	.name = "profile",
	.question = QUESTION_WHAT_IS_BUSY,
	.summary = "Which code uses the CPUs, or waits: functions and flame graphs",
	.description =
		"Samples the kernel and user stack on every busy CPU, from a timer, so it needs no "
		"PMU. SELF% is a function's own share of the samples, and INCL% includes what it "
		"calls. --off-cpu instead times every wait from blocking to waking, and those that "
		"outlast the window too.\n"
		"-f folded writes one line for each stack, -f svg a flame graph, and -f pprof a "
		"profile for `go tool pprof`. For these, html and "
		"--off-cpu the keys are comm and stack, unless --by is given. Symbols come "
		"from each mapped file, its debug file or /tmp/perf-PID.map, in any container. "
		"The functions of CPython " PYTHON_VERSIONS " appear among the native frames.",
	.limits =
		"User stacks are unwound from .eh_frame, and by frame pointers through code that "
		"has none. A stack that does not reach its thread's start begins with [truncated]. "
		"It "
		"keeps 127 user frames, 511 in a Python process, and 64 of the kernel. Inlined "
		"functions count for their caller.\n"
		"Where a thread switches stacks, as for a signal handler with a stack of its own "
		"or a call from Go to C, the first samples at each address are cut. The stack of a "
		"coroutine ends where it was started. A 32-bit program is unwound by frame "
		"pointers alone. On arm64, wrong tables cut the stacks in glibc's lazy binding and "
		"in the prologues that clang 14 builds. Before version 1.21, Go leaves stale frame "
		"pointers there when a stack grows, so outer callers may be cut or wrong.\n"
		"A stripped file is named from /usr/lib/debug, the file that .gnu_debuglink names, "
		"or MiniDebugInfo, and Go from .gopclntab. /tmp/perf-PID.map is read as the "
		"process sees it, if its user or root owns it. Where a runtime uses an address "
		"again, a frame gets the name that it had at the time of the sample, or [jit] if "
		"that is uncertain. C++ names lose their parameters, so overloads share a row.\n"
		"The period is 0.7% longer than --rate says, so that samples drift through work "
		"that a timer drives. The CPUs are sampled in turn, since samples taken together "
		"disturb each other. lost.samples_missed counts the periods without a sample, as "
		"when a virtual CPU is stopped. It also has an upper bound for each CPU that comes "
		"online, which is sampled from up to 250 ms later.\n"
		"A report holds eight times --max-rows different stacks, and further samples count "
		"as [unknown]. A flame graph leaves out frames of 0.01% or less. The buffer of "
		"samples grows with --rate and the number of CPUs, up to 64 MiB.\n"
		"The timer cannot interrupt code that runs with interrupts off, whose samples go "
		"to the place that turns them on again. Idle CPUs are not sampled, and nor are "
		"the interrupts that they serve.\n"
		"--off-cpu unwinds the stack each time that a wanted thread blocks, which costs "
		"microseconds: give it a target on a busy machine. It leaves out waits for a "
		"CPU, which runqlat measures, and kernel threads that are marked as idle.",
	.examples = examples,
	.options = options,
	.refusals = refusals,
	.style = { .title = "Profile",
		   .nothing = "No sample found a wanted thread on a CPU.",
		   .plot = plot_flames },
	.keys = keys,
	.default_by = BY_FUNCTION,
	.columns = profile_columns,
	.tables = (const struct shape *const[]){ &modules_shape, NULL },
	.default_sort = "samples",
	.merge_rules = &profile_merge_rules,
	.needs_bpf = true,
	.state_size = sizeof(struct profile),
	.configure = configure_profile,
	.open = open_profile,
	.begin = begin_profile,
	.tick = tick_profile,
	.read = read_profile,
	.close = close_profile,
};
