#include "cmd/triage/verdict.h"

#include <stdlib.h>

#include "cmd/triage/ranking.h"
#include "cmd/triage/stalls.h"

static void add_party(struct row *row, int column, struct party party,
		      const struct finding *finding)
{
	if (!party.comm)
		return;

	struct table *list = row_list(row, column);
	struct row *item = row_new(list->layout);

	if (party.pid)
		row_set(item, PARTY_PID, (uint64_t)party.pid);
	row_set_text(item, PARTY_COMM, party.comm);
	if (finding) {
		row_set(item, PARTY_COUNT, 1);
		row_set(item, PARTY_LOST, finding->lost_ns);
	}
	table_add(list, item);
}

/* Takes its evidence. */
static void add_finding(struct table *table, struct finding *finding, uint64_t start_ns)
{
	struct row *row = row_new(table->layout);

	row_set(row, FINDING_RANK, finding->rank);
	row_set_text(row, FINDING_KIND, rules[finding->kind].name);
	row_set_text(row, FINDING_SUMMARY, finding->summary);
	add_party(row, FINDING_VICTIM, finding->victim, NULL);
	add_party(row, FINDING_CULPRIT, finding->culprit, NULL);
	if (!finding->is_untimed) {
		row_set(row, FINDING_LOST, finding->lost_ns);
		row_set(finding->evidence, SEEN_LOST, finding->first_ns);
	}
	row_set(row, FINDING_OTHERS, finding_other_victims(finding));
	if (finding->cause)
		row_set(row, FINDING_CAUSE, finding->cause->rank);
	table_append(row_list(row, FINDING_EVIDENCE), finding->evidence);
	finding->evidence = NULL;
	row_set_text(row, FINDING_NEXT, finding->next);
	row_set(row, FINDING_TIME, start_ns);
	table_append(table, row);
}

static struct row *row_of_kind(const struct probe *triage, const struct inquiry *inquiry,
			       const struct findings *ranked, enum finding_kind kind)
{
	bool gave_up = inquiry->gave_up[kind];
	struct row *row = gave_up ? row_new(triage->layouts[0]) : probe_new_row(triage);

	row_set_text(row, CHECK_KIND, rules[kind].name);
	row_set(row, CHECK_SKIPPED, gave_up);
	row_set_text(row, CHECK_REMARK, inquiry->remarks[kind]);
	for (size_t i = 0; i < ranked->count; i++) {
		const struct finding *finding = ranked->items[i];

		if (finding->kind != kind)
			continue;
		row_set(row, CHECK_COUNT, row_number(row, CHECK_COUNT) + 1);
		row_set(row, CHECK_LOST, row_number(row, CHECK_LOST) + finding->lost_ns);
		add_party(row, CHECK_VICTIMS, finding->victim, finding);
		add_party(row, CHECK_CULPRITS, finding->culprit, finding);
	}
	return row;
}

static void apply_rule(struct inquiry *inquiry, const struct sources *sources,
		       enum finding_kind kind)
{
	const struct error *failure = sources_failure(sources, rules[kind].source);

	if (failure && kind == MEMORY_PRESSURE && inquiry_has_pressure(inquiry)) {
		inquiry->remarks[kind] =
			xstrdup("checked by pressure alone, which names no victim");
	} else if (failure) {
		inquiry->gave_up[kind] = true;
		inquiry->remarks[kind] = xasprintf("%s%s%s", failure->message,
						   *failure->remedy ? ". " : "", failure->remedy);
		return;
	}
	rules[kind].check(inquiry, &rules[kind]);
}

/* A mistyped name has no findings either, and must not pass for a healthy service. */
static bool saw_nothing_run(const struct inquiry *inquiry)
{
	const struct report *waits = inquiry->reports[FROM_RUNQLAT];

	return waits && !waits->rows->rows.count && !waits->in_flight->rows.count &&
	       inquiry->history && !inquiry->history->blocks.count;
}

void verdict_write(const struct sources *sources, const struct probe *triage, struct report *report)
{
	struct table *findings = report_table(report, findings_shape.name);
	struct inquiry inquiry = { .target = &triage->settings->target,
				   .evidence = findings->layout->items[FINDING_EVIDENCE],
				   .start_ns = report->start_ns,
				   .duration_ns = report->duration_ns };

	for (enum source source = 0; source < SOURCES; source++)
		if (!sources_failure(sources, source))
			inquiry.reports[source] = sources->probes[source]->report;
	if (inquiry.reports[FROM_STALLS])
		inquiry.history = stalls_history(sources->probes[FROM_STALLS]);
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		apply_rule(&inquiry, sources, kind);

	struct findings ranked = rank_findings(&inquiry);

	for (size_t i = 0; i < ranked.count; i++)
		add_finding(findings, ranked.items[i], report->start_ns);
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		report_add_row(report, row_of_kind(triage, &inquiry, &ranked, kind), false);
		/* Text says so itself; a script that sees no findings must not trust them blindly.
		 */
		if (inquiry.gave_up[kind] && triage->settings->format != FORMAT_TEXT)
			report_note(report, "some kinds were not checked: %s",
				    inquiry.remarks[kind]);
	}
	if (!ranked.count && (inquiry.target->comms.count || inquiry.target->cgroups.count) &&
	    saw_nothing_run(&inquiry))
		report_note(report, "nothing that the target names was seen to run: it is idle, or "
				    "no such process exists");
	free(ranked.items);
	inquiry_free(&inquiry);
}
