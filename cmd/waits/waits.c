#include "loader/loader.h"
#include "cmd/waits/columns.h"
#include "cmd/waits/deadlock.h"
#include "cmd/waits/feed.h"
#include "cmd/waits/tables.h"
#include "cmd/waits/views.h"

struct waits {
	bool with_idle;
	struct feed feed;
};

static struct feed *feed_of(const struct probe *probe)
{
	return &((struct waits *)probe->state)->feed;
}

static int configure_waits(struct probe *probe, struct error *error)
{
	const struct waits *state = probe->state;
	enum format format = probe->settings->format;

	(void)error;
	probe_add_table(probe, &chains_shape);
	probe->style.uncut = waits_uncut_table(probe->settings);
	/* The frames of a chain already name the wait and the waker. */
	if (format_is_of_stacks(format) && !probe->settings->by.count)
		probe->by = BY_PROCESS | BY_CHAIN;
	if (state->feed.stacks.are_wanted)
		probe->by |= BY_CHAIN;
	probe->sets_idle_aside =
		!state->with_idle && (format == FORMAT_TEXT || format_is_of_stacks(format));
	return 0;
}

static bool scan_waits(struct probe *probe)
{
	return feed_scan(feed_of(probe), probe);
}

static int open_waits(struct probe *probe, struct error *error)
{
	/* Beside other probes there is time for it before the window, where it costs nobody. */
	if (probe->settings->is_part)
		known_clues_prefetch(&feed_of(probe)->tracker.catalog.clues);
	return feed_open(feed_of(probe), probe, scan_waits, error);
}

static void begin_waits(struct probe *probe)
{
	if (!probe->settings->is_part)
		known_clues_prefetch(&feed_of(probe)->tracker.catalog.clues);
	feed_begin(feed_of(probe), probe);
}

static void tick_waits(struct probe *probe)
{
	feed_tick(feed_of(probe), probe);
}

static void add_notes(const struct probe *probe, struct report *report)
{
	struct feed *feed = feed_of(probe);
	const char *why_no_symbols = known_clues_missing(&feed->tracker.catalog.clues);

	if (feed_was_paced(feed))
		report_note(report,
			    "waits ended so often that short ones were sampled: each thread's "
			    "count and time are exact, and their split is an estimate; "
			    "--strict describes them all");
	if (feed->tracker.graph.overflowed || feed->tracker.catalog.overflowed)
		report_note(report,
			    "there were too many different waits, so some have no object or "
			    "chain; a larger --max-rows keeps more");
	if (why_no_symbols)
		report_note(report, "waits in the kernel may have the wrong kind: %s",
			    why_no_symbols);
	if (in_nested_pid_namespace())
		report_note(report, "waits that go on, and their holders, are found only in this "
				    "pid namespace");
}

static int read_waits(struct probe *probe, struct report *report, struct error *error)
{
	struct feed *feed = feed_of(probe);
	struct tracker *tracker = &feed->tracker;
	uint64_t end = loader_epoch_end(probe->loader);

	if (feed_end_window(feed, end, error))
		return -1;
	deadlocks_find(tracker);
	judge(tracker);
	tables_fill(probe, report, tracker, &feed->stacks, end);
	waiter_stacks_finish_report(&feed->stacks, report);
	chains_fill(report, tracker, end - tracker->start);
	add_notes(probe, report);
	loader_read_losses(probe->loader, report);
	feed_next_window(feed, end);
	return 0;
}

static void close_waits(struct probe *probe)
{
	feed_close(feed_of(probe));
}

static const struct option_spec options[] = {
	{ .name = "all",
	  .offset = offsetof(struct waits, with_idle),
	  .help = "In text and flame graphs, keep idle waits among the others, as the other "
		  "formats do" },
	{ .name = "stacks",
	  .offset = offsetof(struct waits, feed.stacks.are_wanted),
	  .help = "Add the key chain, with the waiter's call stack before it. This unwinds at "
		  "every sleep, so choose a target" },
	{ 0 },
};

static const struct key keys[] = {
	{ "process", BY_PROCESS },
	{ "thread", BY_THREAD },
	{ "comm", BY_COMM },
	CGROUP_KEYS,
	{ "wait", BY_WAIT },
	{ "object", BY_OBJECT },
	{ "waker", BY_WAKER },
	{ "chain", BY_CHAIN },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool waits -d 10", "Who is held up, and by whom in the end" },
	{ "rztool waits --comm nginx --by wait,object,waker", "What one service waits for" },
	{ "rztool waits --over 500ms", "Each long wait, with the process that ended it" },
	{ "rztool waits -p \"$(pidof api)\" --stacks -f svg -o waits.svg",
	  "Where in its code a program waits, and for whom" },
	{ "rztool waits -f html -o waits.html", "The graph of who waits for whom" },
	{ 0 },
};

const struct command waits_command = {
	.name = "waits",
	.question = QUESTION_WHY_WAITING,
	.summary = "What threads wait for, and who is at the root of it",
	.description =
		"Measures blocked time by process, kind of wait, object and waker, and follows "
		"each significant wait to its root, also outside the target.\n"
		"A thread in epoll or poll waits for whatever it has outstanding, and a wait "
		"that times out and resumes is one wait. A wait that goes on is shown with its "
		"holder, and a cycle as a deadlock. Waits for work are marked idle, and text "
		"sets them aside.",
	.limits = "Waits under 100 microseconds are counted and timed exactly for each thread, "
		  "but only a sample of them is described, and their percentiles are those of "
		  "means. Above 4,000 longer waits a second that limit rises, and a note says so. "
		  "--strict describes every wait.\n"
		  "A chain needs a wait of 100 ms or 1% of the window, and follows the largest "
		  "cause at each hop. Where only the process at the other end of a pipe or socket "
		  "is known, its likeliest thread is taken. Kernel threads are left out.\n"
		  "A mutex in user space that is never released names its holder only if it is "
		  "glibc's, robust or priority-inheriting; rztool then reads 12 bytes of the "
		  "process. The holder of a kernel lock needs Linux 5.19 and a wait that began "
		  "after rztool did. Without them such a wait may show as filesystem or other.\n"
		  "A request is outstanding on a TCP connection whose last data went out, and on "
		  "a Unix connection whose server is not reading it. An event loop's wait on UDP "
		  "counts when it is answered. At each wake-up only a few files of a large epoll "
		  "set are examined, and 4,096 for a report. What a thread in io_uring waits for "
		  "is not seen, nor are the waits of goroutines and other tasks that a runtime "
		  "schedules itself.",
	.examples = examples,
	.options = options,
	.style = { .title = "Blocked time",
		   .nothing = "No long wait is known to have held up work.",
		   .idle_hint = "--all includes them",
		   .weight = "blocked_ns",
		   .plot = waits_plot,
		   .print_body = waits_print },
	.keys = keys,
	.default_by = BY_PROCESS | BY_WAIT | BY_WAKER,
	.columns = waits_columns,
	.tables = (const struct shape *const[]){ &chains_shape, NULL },
	.default_sort = "blocked_ns",
	.merge_rules = &waits_merge_rules,
	.over_unit = UNIT_NS,
	.needs_bpf = true,
	.has_in_flight = true,
	.state_size = sizeof(struct waits),
	.configure = configure_waits,
	.open = open_waits,
	.begin = begin_waits,
	.tick = tick_waits,
	.read = read_waits,
	.close = close_waits,
};
