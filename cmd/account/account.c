#include "cmd/account/columns.h"
#include "cmd/account/session.h"
#include "cmd/account/views.h"

static int add_file(void *files, const char *path, struct error *error)
{
	(void)error;
	strings_add(files, path);
	return 0;
}

static const struct option_spec options[] = {
	{ .name = "marks",
	  .value = "FILE",
	  .parse = add_file,
	  .offset = offsetof(struct account, named_files),
	  .completion = COMPLETE_FILE,
	  .help = "Probe the marks of this program or library from the start, if a script will run "
		  "it or it is loaded later" },
	{ 0 },
};

static const struct key keys[] = {
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "action", BY_ACTION },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool account -- ls -lR /usr/share", "Where the time of one program goes" },
	{ "rztool account --comm nginx --by thread -d 10", "The same for each thread of a server" },
	{ "rztool account --by action -d 10",
	  "Each marked action's latency and breakdown, and what its slowest 1% do" },
	{ "rztool account --by action -d 60 -f html -o actions.html",
	  "A page on which to select a range of latency, and see where its time went" },
	{ "rztool account --over 50ms -i 1 --json", "Stream each slow action, with its id" },
	{ 0 },
};

const struct command account_command = {
	.name = "account",
	.question = QUESTION_WHY_WAITING,
	.summary = "Where the time of a program, or of each request, went",
	.description =
		"Splits wall time into user CPU, kernel CPU, waiting for a CPU, throttled and "
		"blocked, each measured by itself. Kernel CPU and blocked time split again by "
		"subsystem. The times of several threads add up.\n"
		"A program that marks its actions with the header rztool.h gets the same for each "
		"of them. --by action then gives each name's latency, and compares its slowest 1% "
		"with its median. --over lists single actions, and makes action the default key. "
		"With rztool_end_costs() the program gets each action's figures too.",
	.limits =
		"CPU time includes interrupts, steal time and the hooks' own cost. Only the "
		"workqueue items that a measured thread queues itself are charged to it: not those "
		"that a timer, an interrupt or another item queues, as with periodic writeback. "
		"Operations of io_uring are not told apart, and their TCP bytes are not counted; "
		"a note says so. A kernel with full preemption may skip the hooks on system calls "
		"under load, which counts in lost.skipped.\n"
		"Entering and leaving the kernel counts as user time. A work item that outlasts "
		"its action's report is in the next report's row, but not in the action's event. "
		"About the latest million evicted pages are remembered, and fewer if they are "
		"scattered. A tail within 6% of the median may show no difference, and merged "
		"reports add up the tail of each.\n"
		"An action is counted in the report in which it ends, for the thread that began "
		"it. One that is still open is under in_flight. A mark for an action that is not "
		"open, as when it began before the window, counts in lost.unmatched. So does an "
		"action whose id is begun again, or whose process ends. At most --max-rows "
		"actions are open at once.",
	.examples = examples,
	.options = options,
	.style = { .title = "Time accounted",
		   .nothing = "Nothing to account for: no thread was seen, or no action ended.",
		   .print_body = account_print,
		   .print_events = account_print_events,
		   .plot = account_plot,
		   .uncut = SPREAD_TABLE },
	.keys = keys,
	.default_by = BY_PROCESS,
	.columns = account_columns,
	.default_sort = "wall_ns",
	.merge_rules = &(const struct merge_rules){ .derive = account_summarize_tail },
	.tables = (const struct shape *const[]){ &account_files_shape, &account_evictors_shape,
						 &account_spread_shape, NULL },
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct account),
	.configure = account_configure,
	.open = account_open,
	.begin = account_begin,
	.tick = account_tick,
	.read = account_read,
	.close = account_close,
};
