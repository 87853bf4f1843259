#include "cmd/threads/thread_scan.h"

#include <string.h>

#include "loader/loader.h"
#include "probe/proc_scan.h"
#include "cmd/threads/columns.h"

/* Bounds the memory of one report, at about 200 MiB. */
#define MOST_LISTED 300000
#define MOST_MATCHED_NAMES 65536

/* A walk of procfs rests for this many times its cost, so it takes a tenth of a CPU at most. */
#define REST_PER_COST 9

static bool name_matches(struct thread_scan *scan, const char *name)
{
	static bool matches[] = { false, true };
	uint64_t key = hash_text(0, name);
	bool *match = index_get(&scan->matches, key);

	if (match)
		return *match;
	if (scan->matches.count >= MOST_MATCHED_NAMES)
		index_free(&scan->matches, NULL);
	match = &matches[regexec(scan->pattern, name, 0, NULL, 0) == 0];
	index_put(&scan->matches, key, match);
	return *match;
}

static void visit(void *context, struct thread_snapshot *thread)
{
	struct thread_scan *scan = context;
	struct table *listed = scan->listed;

	if (!request_wants(&scan->request, thread) ||
	    (scan->recorder && recorder_owns(scan->recorder, thread)) ||
	    (scan->pattern && !name_matches(scan, thread->process) &&
	     !name_matches(scan, thread->comm)))
		return;
	identities_fill(&scan->identities, scan->request.details, thread);
	tally_add(&scan->tally, scan->probe, thread);
	hangs_add(&scan->hangs, scan->hang_layout, thread);
	if (listed && listed->rows.count >= MOST_LISTED)
		scan->unlisted++;
	else if (listed)
		table_append(listed,
			     sample_row(listed->layout, thread, scan->time_ns, scan->weight_ns));
	if (scan->recorder && !recorder_add(scan->recorder, thread))
		scan->unlisted++;
}

/* A program that the kernel rejects is an error; only the lack of rights or BTF is not. */
static int open_source(struct thread_scan *scan, struct error *error)
{
	struct probe *probe = scan->probe;

	if (loader_check(&scan->why_no_bpf) == 0) {
		scan->iterator = iterator_open(probe, &scan->request, error);
		if (scan->iterator || error->status != STATUS_DENIED)
			return scan->iterator ? 0 : -1;
		scan->why_no_bpf = *error;
		loader_free(probe->loader);
		probe->loader = NULL;
	}
	probe->limitation = scan->why_no_bpf;
	error_prefix(&probe->limitation, "it reads procfs instead");
	scan->walk.target = &probe->settings->target;
	scan->walk.request = &scan->request;
	return proc_scan_check(scan->walk.target, error);
}

int thread_scan_open(struct thread_scan *scan, struct error *error)
{
	const struct probe *probe = scan->probe;

	scan->request.visit = visit;
	scan->request.context = scan;
	for (size_t i = 1; i < probe->layout_count; i++) {
		struct layout *layout = probe->layouts[i];

		if (layout->shape == &samples_shape) {
			scan->listed = table_new(layout);
		} else if (strcmp(layout->name, "in_flight") == 0) {
			scan->hang_layout = layout;
			/* Text has no room for columns that would always say the same. */
			layout->columns[COL_FINISHED].header = NULL;
			if (!(scan->request.details & BY_FILE))
				layout->columns[THREADS_FILE].header = NULL;
		}
	}
	if (open_source(scan, error))
		return -1;
	if (scan->folder)
		scan->recorder = recorder_open(scan->folder, clock_ns(CLOCK_REALTIME), error);
	return scan->folder && !scan->recorder ? -1 : 0;
}

static void skip_missed(struct thread_scan *scan, uint64_t now)
{
	uint64_t missed = schedule_skip_missed(&scan->schedule, now);

	scan->missed += missed;
	scan->weight_ns += missed * scan->schedule.period_ns;
}

static void walk_procfs(struct thread_scan *scan, uint64_t now)
{
	uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	proc_walk_sample(&scan->walk);

	uint64_t cycle = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * (REST_PER_COST + 1);

	if (scan->may_slow_down && cycle > scan->schedule.period_ns) {
		scan->rests_until = now + cycle;
		scan->has_slowed_down = true;
	}
}

static uint64_t next_moment(const struct thread_scan *scan)
{
	return scan->rests_until > scan->schedule.due ? scan->rests_until : scan->schedule.due;
}

static void take_sample(struct thread_scan *scan, uint64_t now, uint64_t span_ns)
{
	struct error *failure = &scan->probe->failure;

	if (failure->status)
		return;
	scan->time_ns = clock_ns(CLOCK_REALTIME);
	scan->weight_ns += span_ns;
	identities_age(&scan->identities, now);
	hangs_start_sample(&scan->hangs, now);
	if (scan->recorder)
		recorder_start_sample(scan->recorder, scan->time_ns, scan->weight_ns);
	if (!scan->iterator)
		walk_procfs(scan, now);
	else if (iterator_sample(scan->iterator, failure))
		return;
	scan->tally.passes++;
	scan->weight_ns = 0;
	schedule_advance(&scan->schedule);
	if (scan->recorder)
		recorder_end_sample(scan->recorder, next_moment(scan), failure);
}

/*
 * The runner counts from when the last tick was due, which is no later than `now`. So the next
 * may come a little early, and then only sets another.
 */
static void set_tick(struct thread_scan *scan, uint64_t now)
{
	uint64_t next = next_moment(scan);

	scan->probe->tick_ns = next > now ? next - now : 1;
}

void thread_scan_begin(struct thread_scan *scan)
{
	uint64_t now = monotonic_ns();

	schedule_start(&scan->schedule, now);
	set_tick(scan, now);
}

void thread_scan_tick(struct thread_scan *scan)
{
	uint64_t now = monotonic_ns();

	/* Any moment of the period will do, and a second wake-up would cost as much as a sample. */
	if (now >= scan->schedule.period_start && now >= scan->rests_until) {
		skip_missed(scan, now);
		take_sample(scan, now, scan->schedule.period_ns);
	}
	set_tick(scan, now);
}

static void report_source(struct thread_scan *scan, struct report *report)
{
	if (scan->iterator) {
		iterator_report(scan->iterator, report);
		return;
	}
	report_note(report,
		    "read from procfs, where running and runnable are told apart by estimate; %s",
		    scan->why_no_bpf.message);
	if (scan->has_slowed_down)
		report_note(report,
			    "procfs is too slow for the default rate within a tenth of a CPU; "
			    "--rate insists");
	scan->has_slowed_down = false;
	proc_walk_report(&scan->walk, report);
}

int thread_scan_report(struct thread_scan *scan, struct report *report, struct error *error)
{
	const struct schedule *schedule = &scan->schedule;
	uint64_t now = monotonic_ns();

	skip_missed(scan, now);

	uint64_t elapsed = now > schedule->period_start ? now - schedule->period_start : 0;

	/* A report without a sample takes the next early. The last has no rest of its period. */
	if (!scan->tally.passes)
		take_sample(scan, now,
			    report->ended == ENDED_INTERVAL ? schedule->period_ns : elapsed);
	if (!scan->tally.passes) {
		*error = scan->probe->failure;
		return -1;
	}
	if (scan->recorder && report->ended != ENDED_INTERVAL)
		recorder_finish(scan->recorder, &scan->probe->failure);
	tally_report(&scan->tally, report);
	hangs_report(&scan->hangs, report->in_flight);
	if (scan->listed) {
		struct table *table = report_table(report, samples_shape.name), empty = *table;

		*table = *scan->listed;
		*scan->listed = empty;
	}
	report->lost[LOST_SAMPLES_MISSED] += scan->missed;
	report->lost[LOST_EVENTS_DROPPED] += scan->unlisted;
	scan->missed = scan->unlisted = 0;
	report_source(scan, report);
	identities_report(&scan->identities, report);
	return 0;
}

void thread_scan_free(struct thread_scan *scan)
{
	iterator_free(scan->iterator);
	proc_walk_free(&scan->walk);
	identities_free(&scan->identities);
	index_free(&scan->matches, NULL);
	tally_free(&scan->tally);
	hangs_free(&scan->hangs);
	table_free(scan->listed);
	recorder_free(scan->recorder);
}
