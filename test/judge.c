/* judge REPORT.json: applies triage's rules to a saved report again, and prints the new verdict. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "cmd/triage/verdict.h"
#include "loader/open.h"
#include "saved/load.h"

static struct report *load(const char *path, struct error *error)
{
	json_t *json = json_load_file(path, 0, NULL);
	char *text = json_dumps(json, JSON_COMPACT);
	struct report *report = text ? report_from_json(text, strlen(text), error) : NULL;

	if (!text)
		fail(error, STATUS_FAILED, "%s is not JSON", path);
	json_decref(json);
	free(text);
	return report;
}

int main(int argc, char **argv)
{
	struct settings settings = SETTINGS_DEFAULT;
	struct printer printer = { .out = stdout };
	struct index ongoing = { 0 };
	struct report verdict;
	struct error error;

	if (argc != 2)
		return STATUS_USAGE;

	struct probe *triage = probe_new(command_find("triage", &error), &settings);
	struct report *saved = load(argv[1], &error);

	if (!saved || probe_configure(triage, &error))
		return error_print(&error);
	probe_start_report(triage, &verdict);
	verdict.start_ns = saved->start_ns;
	verdict.duration_ns = saved->duration_ns;

	struct diagnosis diagnosis = {
		.evidence = report_table(&verdict, "findings")->layout->items[FINDING_EVIDENCE],
		.duration_ns = saved->duration_ns,
		.watched_share = 1,
	};

	for (enum source source = FROM_OWN_HOOKS; source < SOURCES; source++)
		diagnosis.reports[source] = source == FROM_OWN_HOOKS
						    ? saved
						    : report_part(saved, source_command(source));
	diagnosis_make(&diagnosis);

	struct ranking ranking = rank_findings(&diagnosis);

	verdict_write(&diagnosis, &ranking, triage, &ongoing, &verdict);
	format_json(&printer, &verdict);
	free(ranking.findings.items);
	free(ranking.leads.items);
	index_free(&ongoing, free);
	diagnosis_free(&diagnosis);
	report_clear(&verdict);
	report_from_json_free(saved);
	probe_free(triage);
	return STATUS_OK;
}
