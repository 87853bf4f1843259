#include "cmd/counters/sampler.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cmd/counters/feeds.h"

/* The source that measures the counter or, if none does, the first that tried. */
static const struct source *provider_of(const struct sampler *sampler, const char *name,
					size_t *pick)
{
	const struct source *first = NULL;

	for (size_t s = 0; s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];

		for (size_t i = 0; i < source->parser.pick_count; i++) {
			if (strcmp(source->counters[i]->name, name) != 0 ||
			    (first && !source_measures(source, i)))
				continue;
			first = source;
			*pick = i;
			if (source_measures(source, i))
				return source;
		}
	}
	return first;
}

bool sampler_reports(const struct sampler *sampler, const struct source *source, size_t pick)
{
	return provider_of(sampler, source->counters[pick]->name, &pick) == source;
}

static void add_source(struct sampler *sampler, const struct origin *origin,
		       const struct target *target)
{
	struct source *source = xcalloc(1, sizeof(*source));
	bool has_ratio = false;

	*source = (struct source){ .origin = origin,
				   .selection = &sampler->selection,
				   .scope = sampler->scope,
				   .tick_ns = sampler->tick_ns };
	for (const struct counter *counter = origin->counters; counter->name; counter++)
		has_ratio |= counter->kind == KIND_RATIO &&
			     selection_has_counter(&sampler->selection, counter);
	for (const struct counter *counter = origin->counters; counter->name; counter++) {
		size_t pick;
		const struct source *earlier = provider_of(sampler, counter->name, &pick);

		if ((has_ratio || selection_has_counter(&sampler->selection, counter)) &&
		    !(earlier && source_measures(earlier, pick)))
			source_add_counter(source, counter);
	}
	if (!source->parser.pick_count) {
		source_free(source);
		return;
	}
	feeds_open(source, target, &sampler->caveats);
	source_prepare(source);
	VECTOR_ADD(sampler->sources, source);
}

static int check_device(const struct sampler *sampler, const char *pattern, struct error *error)
{
	const char *glob = pattern_device(pattern);
	struct strings known = { 0 };
	bool is_measured = false, exists = false;

	for (size_t s = 0; glob && s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];
		bool has_devices = false;

		for (size_t i = 0; i < source->parser.pick_count; i++)
			if (pattern_has_name(pattern, source->counters[i]->name)) {
				is_measured |= source_measures(source, i);
				has_devices |= !source->counters[i]->pick.key;
			}
		for (size_t i = 0; has_devices && i < source->devices.count; i++) {
			const char *name = source->devices.items[i]->last.device;

			exists |= fnmatch(glob, name, 0) == 0;
			if (!strings_have(&known, name))
				strings_add(&known, name);
		}
	}
	if (is_measured && !known.count)
		return fail(error, STATUS_USAGE, "'%s': that counter has no devices", pattern);
	if (is_measured && !exists)
		return fail_unknown(error, "device", glob, &known);
	strings_free(&known);
	return 0;
}

static int check_needed(const struct sampler *sampler, const char *pattern, struct error *error)
{
	const char *name = pattern_find(pattern, sampler->scope)->name;
	size_t pick = 0;
	const struct source *source = provider_of(sampler, name, &pick);
	/* A hardware event that has yet to get its turn may still be measured. */
	char *reason = source->origin->file || !source_measures(source, pick)
			       ? source_why_absent(source, pick)
			       : NULL;

	if (reason) {
		fail(error,
		     text_starts_with(reason, PERF_FORBIDDEN) ? STATUS_DENIED : STATUS_UNSUPPORTED,
		     "--fail-if: %s cannot be measured here: %s", name, reason);
		free(reason);
		return -1;
	}
	return check_device(sampler, pattern, error) ? error_prefix(error, "--fail-if") : 0;
}

static bool has_perf_events(const struct source *source)
{
	return !source->origin->file && source->feeds.count;
}

static void watch_family(struct sampler *sampler)
{
	bool is_needed = false;

	for (size_t i = 0; i < sampler->sources.count; i++)
		is_needed |= has_perf_events(sampler->sources.items[i]);

	int cause = is_needed ? family_open(&sampler->family) : 0;

	if (cause)
		VECTOR_ADD(
			sampler->caveats,
			xasprintf("a set-id program would go uncounted and unnoticed: cannot map "
				  "perf's records (%s); see kernel.perf_event_mlock_kb",
				  strerror(cause)));
}

int sampler_open(struct sampler *sampler, const struct target *target, struct error *error)
{
	const struct selection *selection = &sampler->selection;

	if (procfs_is_ours())
		chosen_tasks_open(&sampler->chosen, target);
	for (const struct origin *origin = origins; origin->counters; origin++)
		if (origin_serves(origin, sampler->scope))
			add_source(sampler, origin, target);
	if (sampler->scope == SCOPE_PROGRAM)
		watch_family(sampler);
	for (size_t i = 0; i < selection->patterns.count; i++)
		if (check_device(sampler, selection->patterns.items[i], error))
			return error_prefix(error, "--event");
	for (size_t i = 0; i < selection->needed.count; i++)
		if (check_needed(sampler, selection->needed.items[i], error))
			return -1;
	return 0;
}

void sampler_find_limitation(const struct sampler *sampler, struct error *limitation)
{
	for (size_t s = 0; s < sampler->sources.count; s++) {
		const struct source *source = sampler->sources.items[s];

		for (size_t i = 0; i < source->parser.pick_count; i++)
			if (source->absences[i] &&
			    text_starts_with(source->absences[i], PERF_FORBIDDEN))
				fail(limitation, STATUS_DENIED, "%s", source->absences[i]);
	}
}

static void follow_exec(struct sampler *sampler)
{
	struct target living = { 0 };

	chosen_tasks_list(&sampler->chosen, &living.pids, &living.tids);
	for (size_t s = 0; s < sampler->sources.count; s++) {
		struct source *source = sampler->sources.items[s];

		/* A thread's file may now show the counts of the one that has taken its id. */
		for (size_t i = 0; source->origin->file && i < source->feeds.count; i++)
			if (!source->feeds.items[i].process)
				source->feeds.items[i].whole.pass = 0;
		source_sample(source, true);
		feeds_attach_again(source, &living, &sampler->caveats);
	}
	target_free(&living);
}

static void sample_all(struct sampler *sampler, bool must)
{
	if (chosen_tasks_were_replaced(&sampler->chosen)) {
		follow_exec(sampler);
		return;
	}
	for (size_t i = 0; i < sampler->sources.count; i++) {
		struct source *source = sampler->sources.items[i];
		uint64_t pass = source->pass;

		source_sample(source, must);
		if (source->pass != pass)
			feeds_follow_places(source);
	}
}

void sampler_begin(struct sampler *sampler)
{
	sampler->began_ns = monotonic_ns();
	sampler->wall_offset_ns = clock_ns(CLOCK_REALTIME) - sampler->began_ns;
	for (size_t i = 0; i < sampler->sources.count; i++)
		source_rewind(sampler->sources.items[i]);
	sample_all(sampler, true);
	sampler_start_report(sampler);
}

/* The runner's grid began a moment before ours, so a tick on time can seem a little early. */
static uint64_t ticks_due(const struct sampler *sampler)
{
	return (monotonic_ns() - sampler->began_ns + sampler->tick_ns / 8) / sampler->tick_ns;
}

static void count_missed(struct sampler *sampler, uint64_t due)
{
	if (due > sampler->ticks + 1) {
		sampler->ticks_missed += due - sampler->ticks - 1;
		sampler->ticks = due - 1;
	}
}

void sampler_tick(struct sampler *sampler)
{
	count_missed(sampler, ticks_due(sampler));
	sampler->ticks++;
	sample_all(sampler, false);
	family_collect(&sampler->family);
}

/* -1 for a counter that procfs does not keep for a family. */
static int64_t total_from_procfs(const struct family_totals *totals, const char *name)
{
	if (strcmp(name, "cpu.busy") == 0)
		return (int64_t)totals->cpu_ns;
	if (strcmp(name, "mem.page_faults") == 0)
		return (int64_t)(totals->minor_faults + totals->major_faults);
	if (strcmp(name, "mem.minor_faults") == 0)
		return (int64_t)totals->minor_faults;
	return strcmp(name, "mem.major_faults") == 0 ? (int64_t)totals->major_faults : -1;
}

static void replace_figures(struct source *source, const struct family *family,
			    const struct family_news *news)
{
	source->missed++;
	source_forget_report(source,
			     xasprintf("the kernel ends perf events in a program that is set-id or "
				       "has file capabilities, such as %s",
				       family->uncounted_name));
	for (size_t i = 0; news->has_totals && i < source->parser.pick_count; i++) {
		int64_t total = total_from_procfs(&news->growth, source->counters[i]->name);

		if (total >= 0 && source->series[i])
			series_set_total(source->series[i], total,
					 source->now_ns - source->report_start_ns);
	}
}

static void check_family(struct sampler *sampler)
{
	struct family_news news = family_end_report(&sampler->family);

	sampler->may_have_uncounted = news.may_be_incomplete;
	for (size_t i = 0; news.has_uncounted && i < sampler->sources.count; i++)
		if (has_perf_events(sampler->sources.items[i]))
			replace_figures(sampler->sources.items[i], &sampler->family, &news);
}

void sampler_end_report(struct sampler *sampler)
{
	count_missed(sampler, ticks_due(sampler));
	sample_all(sampler, true);
	for (size_t i = 0; i < sampler->sources.count; i++)
		source_end_report(sampler->sources.items[i]);
	if (sampler->family.rings.count)
		check_family(sampler);
}

void sampler_start_report(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->sources.count; i++)
		source_start_report(sampler->sources.items[i]);
	sampler->ticks_missed = 0;
	sampler->own_cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void sampler_free(struct sampler *sampler)
{
	for (size_t i = 0; i < sampler->sources.count; i++)
		source_free(sampler->sources.items[i]);
	free(sampler->sources.items);
	chosen_tasks_free(&sampler->chosen);
	family_free(&sampler->family);
	strings_free(&sampler->caveats);
	strings_free(&sampler->selection.patterns);
	strings_free(&sampler->selection.needed);
}
