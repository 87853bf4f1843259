#include <stdlib.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "base/units.h"
#include "cmd/threads/columns.h"
#include "cmd/threads/thread_scan.h"

#define DEFAULT_RATE 20
#define HIGHEST_RATE 1000
#define LOWEST_RATE 0.001

#define ACTIVE_STATES (1U << STATE_RUNNING | 1U << STATE_RUNNABLE | 1U << STATE_DISK)
#define ALL_STATES ((1U << THREAD_STATES) - 1)
#define SAMPLE_DETAILS (BY_USER | BY_CGROUP | BY_EXE | BY_FILE | BY_KSTACK)

struct threads {
	double rate;
	bool all;
	unsigned int states;
	struct strings patterns;
	bool lists_samples;

	regex_t pattern;
	struct settings settings; /* the caller's, but for what --samples implies */
	struct thread_scan scan;
};

static int parse_rate(void *field, const char *value, struct error *error)
{
	double *rate = field;

	if (parse_real(value, rate, error))
		return -1;
	if (!(*rate >= LOWEST_RATE && *rate <= HIGHEST_RATE))
		return fail(error, STATUS_USAGE, "'%s' is not between %g and %d", value,
			    LOWEST_RATE, HIGHEST_RATE);
	return 0;
}

static int parse_states(void *field, const char *value, struct error *error)
{
	struct strings names = { 0 };
	int result = parse_list(value, &names, error);

	for (size_t i = 0; !result && i < names.count; i++) {
		int state = parse_choice("state", names.items[i], thread_state_names, error);

		if (state < 0)
			result = -1;
		else
			*(unsigned int *)field |= state_bit((enum thread_state)state);
	}
	strings_free(&names);
	return result;
}

static int parse_folder(void *field, const char *value, struct error *error)
{
	*(const char **)field = value;
	return *value ? 0 : fail(error, STATUS_USAGE, "the name is empty");
}

static int compile(regex_t *compiled, const char *pattern, struct error *error)
{
	int result = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
	char reason[128];

	if (!result)
		return 0;
	regerror(result, compiled, reason, sizeof(reason));
	return fail(error, STATUS_USAGE, "'%s': %s", pattern, reason);
}

static int parse_pattern(void *field, const char *value, struct error *error)
{
	regex_t trial;

	if (!*value)
		return fail(error, STATUS_USAGE, "the expression is empty");
	if (compile(&trial, value, error))
		return -1;
	regfree(&trial);
	strings_add(field, value);
	return 0;
}

static int configure_match(struct probe *probe, struct error *error)
{
	struct threads *state = probe->state;
	char *any;
	size_t size;
	FILE *out = memory_stream(&any, &size);

	for (size_t i = 0; i < state->patterns.count; i++)
		fprintf(out, "%s%s", i ? "|" : "", state->patterns.items[i]);
	memory_stream_close(out);

	int result = compile(&state->pattern, any, error);

	state->scan.pattern = result ? NULL : &state->pattern;
	probe_narrow_target(probe, "matching %s", any);
	free(any);
	return result ? error_prefix(error, "--match") : 0;
}

static int configure_states(struct probe *probe, struct error *error)
{
	struct threads *state = probe->state;

	if (state->all && state->states)
		return fail(error, STATUS_USAGE,
			    "--all and --state both choose the states; give one");
	state->scan.request.states = state->all      ? ALL_STATES
				     : state->states ? state->states
						     : ACTIVE_STATES;
	state->scan.request.with_filesystem_sleeps = !state->all && !state->states;
	if (!state->all && !state->states)
		return 0;
	probe->style.title = "Threads";
	probe->style.nothing =
		state->all ? "No thread matched." : "No thread was seen in those states.";
	for (int i = 0; i < THREAD_STATES; i++)
		if (state->states & state_bit((enum thread_state)i))
			probe_narrow_target(probe, "%s", thread_state_names[i]);
	return 0;
}

/* Text has no room for them, so they are CSV unless JSON is asked for. */
static int configure_samples(struct probe *probe, struct error *error)
{
	struct threads *state = probe->state;
	struct settings *settings = &state->settings;

	*settings = *probe->settings;
	if (settings->format != FORMAT_TEXT && settings->format != FORMAT_CSV &&
	    settings->format != FORMAT_JSON)
		return fail(error, STATUS_USAGE, "--samples are written as CSV or JSON");
	probe_add_table(probe, &samples_shape);
	if (settings->format == FORMAT_JSON)
		return 0;
	settings->format = FORMAT_CSV;
	if (!settings->table)
		settings->table = samples_shape.name;
	probe->settings = settings;
	if (!probe->interval_ns)
		probe->interval_ns = state->scan.schedule.period_ns > NS_PER_S
					     ? state->scan.schedule.period_ns
					     : NS_PER_S;
	return 0;
}

static int configure_threads(struct probe *probe, struct error *error)
{
	struct threads *state = probe->state;
	struct thread_scan *scan = &state->scan;
	uint64_t period_ns =
		(uint64_t)((double)NS_PER_S / (state->rate > 0 ? state->rate : DEFAULT_RATE));

	if (probe->interval_ns && probe->interval_ns < period_ns) {
		fail(error, STATUS_USAGE, "--interval is shorter than the %s between samples",
		     show_round_ns(period_ns).text);
		return error_advise(error, "Raise --rate, or lengthen the interval.");
	}
	scan->probe = probe;
	scan->schedule.period_ns = period_ns;
	scan->may_slow_down = !(state->rate > 0);
	/* in_flight has the last two, whatever the rows are. */
	scan->request.details = probe->by | BY_SYSCALL | BY_WCHAN;
	if (state->lists_samples || scan->folder)
		scan->request.details |= SAMPLE_DETAILS;
	if (configure_states(probe, error) ||
	    (state->patterns.count && configure_match(probe, error)))
		return -1;
	return state->lists_samples ? configure_samples(probe, error) : 0;
}

static struct thread_scan *thread_scan_of(struct probe *probe)
{
	return &((struct threads *)probe->state)->scan;
}

static int open_threads(struct probe *probe, struct error *error)
{
	return thread_scan_open(thread_scan_of(probe), error);
}

static void begin_threads(struct probe *probe)
{
	thread_scan_begin(thread_scan_of(probe));
}

static void tick_threads(struct probe *probe)
{
	thread_scan_tick(thread_scan_of(probe));
}

static int read_threads(struct probe *probe, struct report *report, struct error *error)
{
	return thread_scan_report(thread_scan_of(probe), report, error);
}

static void close_threads(struct probe *probe)
{
	struct threads *state = probe->state;

	if (state->scan.pattern)
		regfree(&state->pattern);
	strings_free(&state->patterns);
	thread_scan_free(&state->scan);
}

static const struct option_spec options[] = {
	{ .name = "rate",
	  .value = "HZ",
	  .parse = parse_rate,
	  .offset = offsetof(struct threads, rate),
	  .help = "Samples per second (20), up to 1000" },
	{ .name = "all",
	  .offset = offsetof(struct threads, all),
	  .help = "Count sleeping, stopped and zombie threads too" },
	{ .name = "state",
	  .value = "LIST",
	  .parse = parse_states,
	  .offset = offsetof(struct threads, states),
	  .completion = COMPLETE_CHOICES,
	  .choices = thread_state_names,
	  .help = "Count only threads in these states" },
	{ .name = "match",
	  .value = "REGEX",
	  .parse = parse_pattern,
	  .offset = offsetof(struct threads, patterns),
	  .help = "Only processes or threads whose name matches this extended regular expression" },
	{ .name = "samples",
	  .offset = offsetof(struct threads, lists_samples),
	  .help = "Write every sample as CSV, or with --json as one more table" },
	{ .name = "output-dir",
	  .value = "DIR",
	  .parse = parse_folder,
	  .offset = offsetof(struct threads, scan.folder),
	  .completion = COMPLETE_DIRECTORY,
	  .help = "Record every sample there, in hourly CSV files" },
	{ 0 },
};

static const struct key keys[] = {
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "comm", BY_COMM },
	{ "user", BY_USER },
	CGROUP_KEYS,
	{ "exe", BY_EXE },
	{ "cmdline", BY_CMDLINE },
	{ "state", BY_STATE },
	{ "syscall", BY_SYSCALL },
	{ "wchan", BY_WCHAN },
	{ "file", BY_FILE },
	{ "kstack", BY_KSTACK },
	{ "ustack", BY_USTACK },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool threads -d 5", "What the active threads are doing" },
	{ "rztool threads --all --by thread,state,syscall,file -p 1234",
	  "What each thread of a process waits for" },
	{ "rztool threads --state disk --by comm,kstack",
	  "Where in the kernel threads are blocked" },
	{ "rztool threads --all --by ustack,kstack -p 1234",
	  "Where in its own code each thread of a process waits" },
	{ "rztool threads --match '^postgres' --samples -o samples.csv",
	  "Every sample of some processes" },
	{ "rztool threads -d inf --rate 1 --output-dir threads.d", "A flight recorder" },
	{ 0 },
};

const struct command threads_command = {
	.name = "threads",
	.question = QUESTION_WHY_WAITING,
	.summary = "What every thread is doing: its state, call, wait and file",
	.description =
		"Samples the state of every thread, at a random moment of each period, with "
		"no hook on the workload. "
		"It counts the active ones: running, runnable, in disk sleep and waiting for a "
		"filesystem such as FUSE. THREADS is "
		"how many were so on average.\n"
		"--by comm folds the numbers in names, as in kworker/*:*. In flight are the "
		"counted threads that, at the last sample, had slept for 10 ms or more in disk "
		"sleep, inside a filesystem or in a call that is no idle wait; their file is "
		"filled in with --by file.\n"
		"--output-dir writes samples-HOUR.csv, with the columns of the table samples, and "
		"stacks-HOUR.csv, which has the kstack for each kstack_id. HOUR is in UTC. A "
		"restart appends, and old files are yours to delete.\n"
		"Without the right to load BPF it reads procfs, for the threads that it may "
		"see, and says so.",
	.limits = "These are samples: a state that lasts less than a period may be missed, and a "
		  "row of n samples is uncertain by about the root of n. A thread that is seen "
		  "running has no stack, and on arm64 only one that sleeps has a syscall. ustack "
		  "needs Linux 5.18. The file is that of the call's first descriptor, or the path "
		  "that it is looking up; poll, select, close and page faults have none, and a "
		  "call whose descriptor has since been closed may have none. exe and cmdline "
		  "come from procfs, once a second. In a pid namespace, the threads outside are "
		  "not seen.\n"
		  "From procfs there are no stacks, socket addresses or paths being looked up. "
		  "Running and runnable are then told apart by each thread's recent CPU time, and "
		  "unless --rate is given it samples less often than would take a tenth of a CPU.\n"
		  "A thread that waits for a FUSE daemon is sleeping, and counts as active only "
		  "where its wchan is known. The thread that a sample pushes off its CPU counts "
		  "as running. From procfs, calls and files are known only for threads that the "
		  "caller may trace. ustack reads the thread's memory, which can bring a page of "
		  "its stack back from swap.\n"
		  "A file is a path, pipe:[INODE], tcp:LOCAL->REMOTE, udp:LOCAL, socket:[INODE] "
		  "or anon_inode:NAME. If another thread closes a call's descriptor and reuses "
		  "its number, the file is the call's own if a sample saw that first, and "
		  "otherwise null. procfs can tell only by the kind of the new file, so it misses "
		  "a pipe that replaced another before the first sample. cmdline is cut at 4,095 "
		  "bytes, and then ends in \"...\".\n"
		  "The files of --output-dir do not keep ustack, and other users cannot read "
		  "them. Each hour's pair stands alone, and a stack is written root first, joined "
		  "by semicolons. A second recorder on the same folder is refused. SIGKILL loses "
		  "at most the last second, and cuts no line. The files are not synced, so a "
		  "crash of the machine or a kill of the whole cgroup can cut a line; a restart "
		  "within that hour removes it. If the disk stalls, sampling goes on: up to 64 "
		  "MiB wait in memory, and the rest counts as events_dropped. If the disk is "
		  "full, the partial write is undone, the report is printed, and the status is 1.",
	.examples = examples,
	.options = options,
	.refusals =
		(const struct refusal[]){
			{ "over", "a sample has no length; --samples lists them all" }, { 0 } },
	.style = { .title = "Active threads",
		   .nothing = "No thread was active; --all counts sleepers too." },
	.keys = keys,
	.default_by = BY_COMM | BY_STATE | BY_SYSCALL | BY_WCHAN,
	.columns = threads_columns,
	.default_sort = "samples",
	.merge_rules = &(const struct merge_rules){ .times = { { "samples", "time_ns" } },
						    .average = "avg_threads" },
	.tables = (const struct shape *const[]){ &samples_shape, NULL },
	.has_in_flight = true,
	.state_size = sizeof(struct threads),
	.configure = configure_threads,
	.open = open_threads,
	.begin = begin_threads,
	.tick = tick_threads,
	.read = read_threads,
	.close = close_threads,
};
