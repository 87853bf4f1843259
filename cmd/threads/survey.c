#include "cmd/threads/survey.h"

#include <string.h>

#include "loader/loader.h"
#include "probe/proc_scan.h"
#include "cmd/threads/columns.h"

/* Bounds the memory of one report, at about 200 MiB. */
#define MOST_LISTED 300000
#define MOST_VERDICTS 65536

/* A walk of procfs rests for this many times its cost, so it takes a tenth of a CPU at most. */
#define REST_PER_COST 9

static bool name_matches(struct survey *survey, const char *name)
{
	static bool verdicts[] = { false, true };
	uint64_t key = hash_text(0, name);
	bool *verdict = index_get(&survey->verdicts, key);

	if (verdict)
		return *verdict;
	if (survey->verdicts.count >= MOST_VERDICTS)
		index_free(&survey->verdicts, NULL);
	verdict = &verdicts[regexec(survey->pattern, name, 0, NULL, 0) == 0];
	index_put(&survey->verdicts, key, verdict);
	return *verdict;
}

static void visit(void *context, struct sighting *thread)
{
	struct survey *survey = context;
	struct table *listed = survey->listed;

	if (!sight_wants(&survey->sight, thread) ||
	    (survey->recorder && recorder_owns(survey->recorder, thread)) ||
	    (survey->pattern && !name_matches(survey, thread->process) &&
	     !name_matches(survey, thread->comm)))
		return;
	identities_fill(&survey->identities, survey->sight.details, thread);
	tally_add(&survey->tally, survey->probe, thread);
	hangs_add(&survey->hangs, survey->hang_layout, thread);
	if (listed && listed->rows.count >= MOST_LISTED)
		survey->unlisted++;
	else if (listed)
		table_append(listed, sample_row(listed->layout, thread, survey->time_ns,
						survey->weight_ns));
	if (survey->recorder && !recorder_add(survey->recorder, thread))
		survey->unlisted++;
}

/* A program that the kernel rejects is an error; only the lack of rights or BTF is not. */
static int open_source(struct survey *survey, struct error *error)
{
	struct probe *probe = survey->probe;

	if (loader_check(&survey->why_no_bpf) == 0) {
		survey->iterator = iterator_open(probe, &survey->sight, error);
		if (survey->iterator || error->status != STATUS_DENIED)
			return survey->iterator ? 0 : -1;
		survey->why_no_bpf = *error;
		loader_free(probe->loader);
		probe->loader = NULL;
	}
	probe->limitation = survey->why_no_bpf;
	error_prefix(&probe->limitation, "it reads procfs instead");
	survey->walk.target = &probe->settings->target;
	survey->walk.sight = &survey->sight;
	return proc_scan_check(survey->walk.target, error);
}

int survey_open(struct survey *survey, struct error *error)
{
	const struct probe *probe = survey->probe;

	survey->sight.visit = visit;
	survey->sight.context = survey;
	for (size_t i = 1; i < probe->layout_count; i++) {
		struct layout *layout = probe->layouts[i];

		if (layout->shape == &samples_shape) {
			survey->listed = table_new(layout);
		} else if (strcmp(layout->name, "in_flight") == 0) {
			survey->hang_layout = layout;
			/* Text has no room for columns that would always say the same. */
			layout->columns[COL_FINISHED].header = NULL;
			if (!(survey->sight.details & BY_FILE))
				layout->columns[THREADS_FILE].header = NULL;
		}
	}
	if (open_source(survey, error))
		return -1;
	if (survey->folder)
		survey->recorder = recorder_open(survey->folder, clock_ns(CLOCK_REALTIME), error);
	return survey->folder && !survey->recorder ? -1 : 0;
}

static void skip_missed(struct survey *survey, uint64_t now)
{
	uint64_t missed = schedule_skip_missed(&survey->schedule, now);

	survey->missed += missed;
	survey->weight_ns += missed * survey->schedule.period_ns;
}

static void walk_procfs(struct survey *survey, uint64_t now)
{
	uint64_t cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	proc_walk_sample(&survey->walk);

	uint64_t cycle = (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before) * (REST_PER_COST + 1);

	if (survey->may_slow_down && cycle > survey->schedule.period_ns) {
		survey->rests_until = now + cycle;
		survey->has_slowed_down = true;
	}
}

static uint64_t next_moment(const struct survey *survey)
{
	return survey->rests_until > survey->schedule.due ? survey->rests_until
							  : survey->schedule.due;
}

static void take_sample(struct survey *survey, uint64_t now, uint64_t span_ns)
{
	struct error *failure = &survey->probe->failure;

	if (failure->status)
		return;
	survey->time_ns = clock_ns(CLOCK_REALTIME);
	survey->weight_ns += span_ns;
	identities_age(&survey->identities, now);
	hangs_start_sample(&survey->hangs, now);
	if (survey->recorder)
		recorder_start_sample(survey->recorder, survey->time_ns, survey->weight_ns);
	if (!survey->iterator)
		walk_procfs(survey, now);
	else if (iterator_sample(survey->iterator, failure))
		return;
	survey->tally.passes++;
	survey->weight_ns = 0;
	schedule_advance(&survey->schedule);
	if (survey->recorder)
		recorder_end_sample(survey->recorder, next_moment(survey), failure);
}

/*
 * The runner counts from when the last tick was due, which is no later than `now`. So the next may
 * come a little early, and then only sets another.
 */
static void set_tick(struct survey *survey, uint64_t now)
{
	uint64_t next = next_moment(survey);

	survey->probe->tick_ns = next > now ? next - now : 1;
}

void survey_begin(struct survey *survey)
{
	uint64_t now = monotonic_ns();

	schedule_start(&survey->schedule, now);
	set_tick(survey, now);
}

void survey_tick(struct survey *survey)
{
	uint64_t now = monotonic_ns();

	/* Any moment of the period will do, and a second wake-up would cost as much as a sample. */
	if (now >= survey->schedule.period_start && now >= survey->rests_until) {
		skip_missed(survey, now);
		take_sample(survey, now, survey->schedule.period_ns);
	}
	set_tick(survey, now);
}

static void report_source(struct survey *survey, struct report *report)
{
	if (survey->iterator) {
		iterator_report(survey->iterator, report);
		return;
	}
	report_note(report,
		    "read from procfs, where running and runnable are told apart by estimate; %s",
		    survey->why_no_bpf.message);
	if (survey->has_slowed_down)
		report_note(report,
			    "procfs is too slow for the default rate within a tenth of a CPU; "
			    "--rate insists");
	survey->has_slowed_down = false;
	proc_walk_report(&survey->walk, report);
}

int survey_report(struct survey *survey, struct report *report, struct error *error)
{
	const struct schedule *schedule = &survey->schedule;
	uint64_t now = monotonic_ns();

	skip_missed(survey, now);

	uint64_t elapsed = now > schedule->period_start ? now - schedule->period_start : 0;

	/* A report without a sample takes the next early. The last has no rest of its period. */
	if (!survey->tally.passes)
		take_sample(survey, now,
			    report->ended == ENDED_INTERVAL ? schedule->period_ns : elapsed);
	if (!survey->tally.passes) {
		*error = survey->probe->failure;
		return -1;
	}
	if (survey->recorder && report->ended != ENDED_INTERVAL)
		recorder_finish(survey->recorder, &survey->probe->failure);
	tally_report(&survey->tally, report);
	hangs_report(&survey->hangs, report->in_flight);
	if (survey->listed) {
		struct table *table = report_table(report, samples_shape.name), empty = *table;

		*table = *survey->listed;
		*survey->listed = empty;
	}
	report->lost[LOST_SAMPLES_MISSED] += survey->missed;
	report->lost[LOST_EVENTS_DROPPED] += survey->unlisted;
	survey->missed = survey->unlisted = 0;
	report_source(survey, report);
	identities_report(&survey->identities, report);
	return 0;
}

void survey_free(struct survey *survey)
{
	iterator_free(survey->iterator);
	proc_walk_free(&survey->walk);
	identities_free(&survey->identities);
	index_free(&survey->verdicts, NULL);
	tally_free(&survey->tally);
	hangs_free(&survey->hangs);
	table_free(survey->listed);
	recorder_free(survey->recorder);
}
