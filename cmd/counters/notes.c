#include "cmd/counters/notes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "system/rights.h"
#include "system/tickless.h"

#define NOTABLE_COST_PCT 2
#define LEAST_COST_SPAN_NS (500 * NS_PER_MS)

/* Counters with the same thing to say share one note. */
struct remarks {
	struct strings texts;
	struct strings names; /* by text, joined */
};

/* Takes the text. */
static void remark(struct remarks *remarks, const char *name, char *text)
{
	for (size_t i = 0; i < remarks->texts.count; i++) {
		char *names = remarks->names.items[i];

		if (strcmp(remarks->texts.items[i], text) != 0)
			continue;
		remarks->names.items[i] = xasprintf("%s, %s", names, name);
		free(names);
		free(text);
		return;
	}
	VECTOR_ADD(remarks->texts, text);
	strings_add(&remarks->names, name);
}

/* Any series of the counter: they all keep the same time. */
static const struct series *series_of(const struct source *source, size_t pick)
{
	const struct series *series = source->series[pick];

	for (size_t i = 0; !series && i < source->devices.count; i++)
		series = source->devices.items[i]->series[pick];
	return series;
}

static void remark_on_absence(struct remarks *remarks, const struct source *source, size_t pick)
{
	char *why = source_why_absent(source, pick);

	if (why && selection_has_counter(source->selection, source->counters[pick]))
		remark(remarks, source->counters[pick]->name, xasprintf("not measured: %s", why));
	free(why);
}

static void remark_on_counter(struct remarks *remarks, const struct source *source, size_t pick)
{
	const struct counter *counter = source->counters[pick];
	const struct series *series = series_of(source, pick);
	const char *name = counter->name;

	if (!series || !series->tally.covered_ns) {
		remark_on_absence(remarks, source, pick);
		return;
	}
	if (source->why_unknown) {
		remark(remarks, name,
		       xasprintf("only a total and a mean, from procfs, because %s",
				 source->why_unknown));
		return;
	}
	if (counter->flags & IN_TICKS && source->scope != SCOPE_MACHINE && any_cpu_is_tickless())
		remark(remarks, name,
		       xstrdup("may be off by a second for each thread, with false peaks, "
			       "because " TICKLESS_CAUSE));
	if (source->unread >> pick & 1 && counter->kind != KIND_RATIO && !source->dropped)
		remark(remarks, name,
		       xasprintf("some samples were missing from %s", source->label));
	if (!series->tally.samples)
		remark(remarks, name,
		       xstrdup("no sample ended in this report, so no percentiles or peak"));
	if (series->period_ns > source->tick_ns &&
	    (counter->flags & IN_TICKS || !source_is_spared(source)))
		remark(remarks, name,
		       xasprintf("sampled every %s, because the kernel keeps them in ticks or "
				 "batches",
				 show_round_ns(series->period_ns).text));
	if (source->is_multiplexed)
		remark(remarks, name,
		       xstrdup("scaled estimates, sampled 20 times a second at most, because they "
			       "took "
			       "turns on the PMU"));
	if (source->user_only && counter->kind != KIND_TIME) {
		const char *policy = policy_that_refused_perf(EACCES);

		remark(remarks, name,
		       xasprintf("counted in user mode only; the kernel's part %s%s",
				 policy ? "is not permitted: " : "needs CAP_PERFMON",
				 policy ? policy : ""));
	}
}

static void note_source(const struct source *source, struct report *report)
{
	report->lost[LOST_SAMPLES_MISSED] += source->dropped + source->missed;
	if (source->gap)
		report_note(report, "%s", source->gap);
	if (source->links && source->links->cause)
		report_note(
			report,
			"the machine's row may count a bridge, a bond or a tunnel twice: netlink "
			"cannot list the links (%s)",
			strerror(source->links->cause));
	if (source->was_damaged)
		report_note(report, "%s was cut short or had malformed lines, which are left out",
			    source->label);
	if (source->cause && !source->why_unknown)
		report_note(report, "reading %s failed: %s", source->label,
			    strerror(source->cause));
	if (source->dropped)
		report_note(report,
			    "samples of %s were dropped, where a counter was reset or a "
			    "device came or went",
			    source->label);
}

static void note_own_cost(const struct sampler *sampler, struct report *report)
{
	uint64_t spent = clock_ns(CLOCK_THREAD_CPUTIME_ID) - sampler->own_cpu_ns;

	if (sampler->scope == SCOPE_MACHINE && report->duration_ns >= LEAST_COST_SPAN_NS &&
	    spent * 100 / report->duration_ns >= NOTABLE_COST_PCT)
		report_note(report,
			    "sampling took %" PRIu64 "%% of one CPU, which the machine's "
			    "counters include; -e or a lower --rate takes less",
			    spent * 100 / report->duration_ns);
}

static void note_counters(const struct sampler *sampler, struct report *report,
			  void (*remark_on)(struct remarks *, const struct source *, size_t))
{
	struct remarks remarks = { 0 };

	for (size_t s = 0; s < sampler->sources.count; s++)
		for (size_t i = 0; i < sampler->sources.items[s]->parser.pick_count; i++)
			if (sampler_reports(sampler, sampler->sources.items[s], i))
				remark_on(&remarks, sampler->sources.items[s], i);
	for (size_t i = 0; i < remarks.texts.count; i++)
		report_note(report, "%s: %s", remarks.names.items[i], remarks.texts.items[i]);
	strings_free(&remarks.texts);
	strings_free(&remarks.names);
}

void notes_add_absences(const struct sampler *sampler, struct report *report)
{
	note_counters(sampler, report, remark_on_absence);
}

void notes_add(const struct sampler *sampler, struct report *report)
{
	for (size_t i = 0; i < sampler->caveats.count; i++)
		report_note(report, "%s", sampler->caveats.items[i]);
	for (size_t i = 0; i < sampler->sources.count; i++)
		note_source(sampler->sources.items[i], report);
	note_counters(sampler, report, remark_on_counter);
	if (sampler->scope == SCOPE_MACHINE && sampler->selection.is_default)
		report_note(report,
			    "to save CPU time, only disks and network links are sampled at the "
			    "full rate, and the rest 5 or 10 times a second; see -e and --rate");
	report->lost[LOST_SAMPLES_MISSED] += sampler->ticks_missed + sampler->may_have_uncounted;
	if (sampler->may_have_uncounted)
		report_note(report,
			    "a set-id program may have gone uncounted and unnoticed: processes "
			    "came faster than --rate can follow, or a CPU came online");
	if (sampler->ticks_missed)
		report_note(report,
			    "rztool was late for some samples: totals are whole, but a peak "
			    "may read low");
	note_own_cost(sampler, report);
}
