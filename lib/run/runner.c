#include "run/runner.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "loader/loader.h"
#include "loader/overhead.h"
#include "loader/ring_alarm.h"
#include "run/countdown.h"
#include "run/watch.h"
#include "system/cgroup_namespace.h"
#include "system/container_names.h"
#include "system/named_cgroups.h"

struct window {
	struct run *run;
	VECTOR(struct probe *) probes; /* the parts, and then the probe that has them */
	size_t part_count;
	struct watch watch;
	bool ends_with_tasks;
	bool reader_gone;
	struct countdown countdown;
	int rings_fd;

	uint64_t end;
	uint64_t next_report;
	uint64_t next_poll;
	uint64_t next_follow;
	uint64_t *next_ticks;

	/* Reports abut exactly, and a step of the wall clock does not move them. */
	uint64_t report_start;
	uint64_t wall_offset;
};

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t after(uint64_t time, uint64_t span)
{
	return !span || span > FOREVER - time ? FOREVER : time + span;
}

/* The first time after now on a grid, so that lateness does not add up. */
static uint64_t next_on_grid(uint64_t last, uint64_t period, uint64_t now)
{
	if (!period)
		return FOREVER;
	return last > now ? last : after(last, ((now - last) / period + 1) * period);
}

static void announce_ready(int fd)
{
	if (fd < 0)
		return;

	/* Whoever waited may have gone, which is no reason to stop measuring. */
	ssize_t written = write(fd, "\n", 1);
	int null = fd <= STDERR_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;

	(void)written;
	if (null >= 0)
		dup2(null, fd);
	close(null >= 0 ? null : fd);
}

static void list_probes(struct window *window)
{
	struct probe *probe = window->run->probe;

	window->part_count = probe->parts.count;
	for (size_t i = 0; i < probe->parts.count; i++)
		VECTOR_ADD(window->probes, probe->parts.items[i]);
	VECTOR_ADD(window->probes, probe);
}

/* After a probe has failed: a part keeps its error to itself. */
static int fail_unless_part(const struct window *window, size_t position, const struct error *error)
{
	if (position >= window->part_count)
		return -1;
	window->probes.items[position]->failure = *error;
	return 0;
}

static int window_open(struct window *window, struct error *error)
{
	struct run *run = window->run;
	const struct settings *settings = run->settings;

	for (size_t i = 0; i < window->probes.count; i++)
		if (window->probes.items[i]->loader &&
		    loader_prepare(window->probes.items[i]->loader, error) &&
		    fail_unless_part(window, i, error))
			return -1;

	uint64_t now = monotonic_ns();

	for (size_t i = 0; i < window->probes.count; i++)
		if (window->probes.items[i]->loader)
			loader_open_gate(window->probes.items[i]->loader);
	window->wall_offset = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	window->report_start = now;
	window->end = after(now, settings->duration_ns                      ? settings->duration_ns
				 : settings->target.program || run->is_last ? FOREVER
									    : DEFAULT_DURATION_NS);
	window->next_report = after(now, run->interval_ns);
	window->next_poll = window->watch.needs_polling ? now : FOREVER;
	window->next_follow =
		cgroups_may_have_successors(&settings->target.cgroups) ? now : FOREVER;
	for (size_t i = 0; i < window->probes.count; i++) {
		struct probe *probe = window->probes.items[i];

		if (ring_alarm_add(&window->rings_fd, probe, error))
			return -1;
		overhead_begin(probe->overhead);
		if (probe->command->begin)
			probe->command->begin(probe);
		window->next_ticks[i] = after(now, probe->tick_ns);
	}
	/* A countdown would garble PROGRAM's output, and frequent reports need none. */
	countdown_start(&window->countdown, now, window->end,
			!settings->target.program && !run->is_last &&
				(!run->interval_ns || run->interval_ns > NS_PER_S));
	announce_ready(settings->ready_fd);
	if (!settings->target.program)
		return 0;
	return program_start(&run->program, settings->target.program,
			     settings->format != FORMAT_TEXT, run->signals, error);
}

static void run_ticks(struct window *window, uint64_t now)
{
	for (size_t i = 0; i < window->probes.count; i++) {
		struct probe *probe = window->probes.items[i];

		if (now < window->next_ticks[i])
			continue;
		if (probe->loader)
			loader_collect(probe->loader);
		if (probe->command->tick)
			probe->command->tick(probe);
		window->next_ticks[i] =
			next_on_grid(window->next_ticks[i], probe->tick_ns, monotonic_ns());
	}
}

static void tell_probes(void *context, const struct cgroup *cgroup, bool exists)
{
	const struct window *window = context;

	for (size_t i = 0; i < window->probes.count; i++) {
		struct probe *probe = window->probes.items[i];

		/* A part may watch the whole machine. */
		if (probe->loader && probe->settings->target.cgroups.named)
			loader_follow_cgroup(probe->loader, cgroup, exists);
	}
}

static void follow_containers(struct window *window, uint64_t now)
{
	if (now < window->next_follow)
		return;
	cgroups_follow(&window->run->settings->target.cgroups, tell_probes, window);
	window->next_follow = monotonic_ns() + FOLLOW_EVERY_NS;
}

static bool all_tasks_exited(struct window *window)
{
	watch_drop_exited(&window->watch);
	return window->ends_with_tasks && !window->watch.living.count;
}

static bool has_controls(const struct run *run)
{
	bool has_any = false;

	for (int i = 0; i < CONTROL_SIGNALS; i++)
		has_any |= run->signals->controls[i];
	return has_any && run->interval_ns;
}

/* Between two reports, so that each is measured in one way throughout. */
static void apply_controls(struct window *window)
{
	struct run *run = window->run;

	if (!has_controls(run))
		return;
	for (int i = 0; i < CONTROL_SIGNALS; i++)
		for (; run->signals->controls[i]; run->signals->controls[i]--)
			run->probe->command->control(run->probe, i);
	run->interval_ns = run->probe->interval_ns;
	window->next_report = after(window->report_start, run->interval_ns);
	window->next_ticks[window->part_count] = after(window->report_start, run->probe->tick_ns);
}

/* Runs the ticks until a report is due, and returns why it is. */
static enum ending wait_for_report(struct window *window)
{
	enum {
		SIGNALS,
		TASKS,
		READER,
		RINGS
	};
	struct run *run = window->run;

	for (;;) {
		struct pollfd fds[] = {
			[SIGNALS] = { .fd = run->signals->fd, .events = POLLIN },
			[TASKS] = { .fd = window->watch.fd, .events = POLLIN },
			[READER] = { .fd = run->reader_fd },
			[RINGS] = { .fd = window->rings_fd, .events = POLLIN },
		};
		uint64_t now = monotonic_ns();
		uint64_t wake = earlier(
			earlier(window->end, window->next_report),
			earlier(window->next_poll, countdown_show(&window->countdown, now)));

		wake = earlier(wake, window->next_follow);
		for (size_t i = 0; i < window->probes.count; i++)
			wake = earlier(wake, window->next_ticks[i]);

		/* Writing the last report may have read a signal. */
		if (run->signals->stop_asked)
			return ENDED_SIGNAL;
		if (program_has_ended(&run->program))
			return signals_poll(run->signals) ? ENDED_SIGNAL : ENDED_EXIT;

		struct timespec rest = ns_timespec(wake > now ? wake - now : 0);

		ppoll(fds, COUNT_OF(fds), wake == FOREVER ? NULL : &rest, NULL);
		now = monotonic_ns();
		window->reader_gone = fds[READER].revents;
		if (window->reader_gone || (fds[SIGNALS].revents && signals_poll(run->signals)))
			return ENDED_SIGNAL;
		if ((fds[TASKS].revents || now >= window->next_poll) && all_tasks_exited(window))
			return ENDED_EXIT;
		if (now >= window->next_poll)
			window->next_poll = now + WATCH_POLL_NS;
		if (now >= window->end)
			return ENDED_DURATION;
		if (fds[RINGS].revents)
			ring_alarm_answer(window->rings_fd);
		follow_containers(window, now);
		run_ticks(window, now);
		if (run->probe->failure.status || has_controls(run))
			return ENDED_INTERVAL;
		if (now >= window->next_report) {
			window->next_report =
				next_on_grid(window->next_report, run->interval_ns, now);
			return ENDED_INTERVAL;
		}
	}
}

/* A skipped entry is lost in one interval, but its call may hang through many. */
static void recall_skipped_hooks(struct probe *probe, struct report *report)
{
	if (report->lost[LOST_SKIPPED])
		probe->was_skipped = true;
	else if (probe->was_skipped && report->in_flight)
		report_note(report,
			    "in_flight may be incomplete: the kernel skipped hooks earlier");
}

/* Ends the span for all probes at once, and only then reads them. */
static int read_reports(struct window *window, enum ending ended, struct report *reports,
			struct error *error)
{
	int result = 0;

	for (size_t i = 0; i < window->probes.count; i++)
		if (window->probes.items[i]->loader)
			loader_end_epoch(window->probes.items[i]->loader, ended != ENDED_INTERVAL);

	uint64_t now = monotonic_ns();

	for (size_t i = 0; i < window->probes.count; i++) {
		struct probe *probe = window->probes.items[i];
		struct report *report = &reports[i];
		bool has_dropped_out = i < window->part_count && probe->failure.status;

		probe_start_report(probe, report);
		report->start_ns = window->report_start + window->wall_offset;
		report->duration_ns = now - window->report_start;
		report->ended = ended;
		probe->report = report;
		if (!result && !has_dropped_out &&
		    ((probe->loader && loader_settle(probe->loader, error)) ||
		     probe->command->read(probe, report, error)))
			result = fail_unless_part(window, i, error);
		overhead_read(probe->overhead, report);
		recall_skipped_hooks(probe, report);
		if (probe->loader && probe->by & BY_CGROUP && in_cgroup_namespace())
			report_note(report, "cgroups have the host's paths, which are not those of "
					    "rztool's cgroup namespace");
		if (container_names_are_late())
			report_note(report, "some containers and pods may lack their names: a "
					    "runtime's files do not answer");
	}
	window->report_start = now;
	return result;
}

static void add_program_status(struct run *run, enum ending ended, struct report *report)
{
	if (ended != ENDED_INTERVAL)
		program_stop(&run->program, run->signals);
	/* Ctrl-C reaches PROGRAM too, and that is not its failure. */
	run->program.stopped_by_us |= ended == ENDED_SIGNAL;
	report->program = run->program.state;
	report->program_status = run->program.status;
	if (ended != ENDED_INTERVAL && run->program.state == PROGRAM_RUNNING)
		report_note(report, "the program (pid %d) still runs after SIGTERM",
			    run->program.pid);
}

static void clear_reports(const struct window *window, struct report *reports)
{
	for (size_t i = 0; i < window->probes.count; i++)
		report_clear(&reports[i]);
}

/* `*ended` becomes ENDED_UNTIL if this report ends the run. */
static enum delivery deliver_report(struct window *window, enum ending *ended,
				    struct report *reports, struct error *error)
{
	struct run *run = window->run;
	struct report *report = &reports[window->part_count];
	bool was_interval = *ended == ENDED_INTERVAL;

	if (read_reports(window, *ended, reports, error))
		return DELIVERY_FAILED;
	if (run->is_last && run->is_last(run->context, report)) {
		run->program.stopped_by_us |= *ended == ENDED_SIGNAL;
		*ended = ENDED_UNTIL;
		for (size_t i = 0; i < window->probes.count; i++)
			reports[i].ended = ENDED_UNTIL;
	}
	add_program_status(run, *ended, report);

	enum delivery delivery = run->deliver(run->context, report, error);

	if (*ended != ENDED_UNTIL || !was_interval || delivery == DELIVERY_FAILED)
		return delivery;
	/* Probes finish their files in their last read, and did not know that this was it. */
	clear_reports(window, reports);
	return read_reports(window, ENDED_UNTIL, reports, error) ? DELIVERY_FAILED : delivery;
}

static int report_until_end(struct window *window, struct error *error)
{
	struct run *run = window->run;
	struct report *reports = xcalloc(window->probes.count, sizeof(*reports));
	enum delivery delivery = DELIVERED;

	for (enum ending ended = ENDED_INTERVAL;
	     ended == ENDED_INTERVAL && delivery == DELIVERED;) {
		ended = wait_for_report(window);
		countdown_clear(&window->countdown);
		if (window->reader_gone)
			break;
		delivery = deliver_report(window, &ended, reports, error);
		clear_reports(window, reports);
		apply_controls(window);
		if (delivery == DELIVERED && run->probe->failure.status) {
			*error = run->probe->failure;
			delivery = DELIVERY_FAILED;
		}
	}
	free(reports);
	return delivery == DELIVERY_FAILED ? -1 : 0;
}

int run_window(struct run *run, struct error *error)
{
	struct window window = { .run = run };

	list_probes(&window);
	window.next_ticks = xcalloc(window.probes.count, sizeof(uint64_t));
	watch_open(&window.watch, &run->settings->target);
	window.ends_with_tasks = window.watch.living.count;
	window.rings_fd = -1;

	int result = window_open(&window, error);

	if (!result)
		result = report_until_end(&window, error);
	program_stop(&run->program, run->signals);
	if (window.rings_fd >= 0)
		close(window.rings_fd);
	watch_close(&window.watch);
	free(window.next_ticks);
	free(window.probes.items);
	return result;
}
