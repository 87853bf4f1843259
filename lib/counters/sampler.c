#include "counters/sampler.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/suggest.h"
#include "base/text.h"
#include "counters/feeds.h"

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

/* Each event of each thread or CPU is a descriptor. */
static void allow_more_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

int sampler_open(struct sampler *sampler, const struct target *target, struct error *error)
{
	const struct selection *selection = &sampler->selection;

	/* A program would inherit the limit, and needs few. */
	if (!target->program)
		allow_more_files();
	for (const struct origin *origin = origins; origin->counters; origin++)
		if (origin_serves(origin, sampler->scope))
			add_source(sampler, origin, target);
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

static void sample_all(struct sampler *sampler, bool must)
{
	for (size_t i = 0; i < sampler->sources.count; i++)
		source_sample(sampler->sources.items[i], must);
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
}

void sampler_end_report(struct sampler *sampler)
{
	count_missed(sampler, ticks_due(sampler));
	sample_all(sampler, true);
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
	strings_free(&sampler->caveats);
	strings_free(&sampler->selection.patterns);
	strings_free(&sampler->selection.needed);
}
