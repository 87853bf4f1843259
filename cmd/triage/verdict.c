#include "cmd/triage/verdict.h"

#include <stdlib.h>
#include <string.h>

static void add_process(struct row *row, int column, struct process_ref process,
			const struct finding *finding)
{
	if (!process.comm)
		return;

	struct table *list = row_list(row, column);
	struct row *item = row_new(list->layout);

	if (process.pid)
		row_set(item, NAMED_PID, (uint64_t)process.pid);
	row_set_text(item, NAMED_COMM, process.comm);
	if (finding) {
		row_set(item, NAMED_COUNT, 1);
		row_set(item, NAMED_LOST, finding->lost_ns);
	}
	table_add(list, item);
}

/* Takes its evidence. */
static struct row *add_finding(struct table *table, struct finding *finding, uint64_t start_ns)
{
	struct row *row = row_new(table->layout);

	row_set(row, FINDING_RANK, finding->rank);
	row_set_text(row, FINDING_KIND, finding->rule->name);
	row_set_text(row, FINDING_SUMMARY, finding->summary);
	add_process(row, FINDING_VICTIM, finding->victim, NULL);
	add_process(row, FINDING_CULPRIT, finding->culprit, NULL);
	if (!finding->is_untimed) {
		row_set(row, FINDING_LOST, finding->lost_ns);
		row_set(finding->evidence, SEEN_LOST, finding->worst_ns);
	}
	row_set(row, FINDING_OTHERS, finding_other_victims(finding));
	if (finding->cause)
		row_set(row, FINDING_CAUSE, finding->cause->rank);
	table_append(row_list(row, FINDING_EVIDENCE), finding->evidence);
	finding->evidence = NULL;
	row_set_text(row, FINDING_NEXT, finding->next);
	row_set(row, FINDING_TIME, start_ns);
	row_set_text(row, FINDING_SUBJECT, finding->subject);
	if (finding->chain)
		table_append(row_list(row, FINDING_CHAIN), row_copy(finding->chain));
	table_append(table, row);
	return row;
}

static void add_findings(struct report *report, const struct shape *shape,
			 const struct findings *findings, const struct index *earlier,
			 struct index *ongoing)
{
	for (size_t i = 0; i < findings->count; i++) {
		uint64_t key = finding_incident_key(findings->items[i]);
		const uint64_t *known = index_get(earlier, key);
		uint64_t *since = xcalloc(1, sizeof(*since));

		*since = known ? *known : report->start_ns;
		free(index_get(ongoing, key));
		index_put(ongoing, key, since);
		row_set(add_finding(report_table(report, shape->name), findings->items[i],
				    report->start_ns),
			FINDING_SINCE, *since);
	}
}

static struct row *row_of_rule(const struct probe *triage, const struct ranking *ranking,
			       const struct rule *rule, const struct check *check)
{
	struct row *row = check->was_skipped ? row_new(triage->layouts[0]) : probe_new_row(triage);

	row_set_text(row, CHECK_KIND, rule->name);
	row_set(row, CHECK_SKIPPED, check->was_skipped);
	row_set_text(row, CHECK_REMARK, check->remark);
	for (size_t i = 0; i < ranking->findings.count; i++) {
		const struct finding *finding = ranking->findings.items[i];

		if (finding->rule != rule)
			continue;
		row_set(row, CHECK_COUNT, row_number(row, CHECK_COUNT) + 1);
		row_set(row, CHECK_LOST, row_number(row, CHECK_LOST) + finding->lost_ns);
		add_process(row, CHECK_VICTIMS, finding->victim, finding);
		add_process(row, CHECK_CULPRITS, finding->culprit, finding);
	}
	for (size_t i = 0; i < ranking->leads.count; i++)
		if (ranking->leads.items[i]->rule == rule)
			row_set(row, CHECK_LEADS, row_number(row, CHECK_LEADS) + 1);
	return row;
}

void verdict_write(const struct diagnosis *diagnosis, const struct ranking *ranking,
		   const struct probe *triage, struct index *ongoing, struct report *report)
{
	struct index earlier = *ongoing;

	*ongoing = (struct index){ 0 };
	add_findings(report, &findings_shape, &ranking->findings, &earlier, ongoing);
	add_findings(report, &leads_shape, &ranking->leads, &earlier, ongoing);
	index_free(&earlier, free);
	for (size_t i = 0; i < rule_count; i++) {
		const struct check *check = &diagnosis->checks[i];

		report_add_row(report, row_of_rule(triage, ranking, rules[i], check), false);
		/* Text says so itself. A script that sees no findings must be told as well. */
		if (check->was_skipped && triage->settings->format != FORMAT_TEXT)
			report_note(report, "some kinds were not checked: %s",
				    or_else(check->remark, "a report is missing"));
	}
}
