/* What a page opens with if it has findings: the verdict, a time line, and the other findings. */
#include <inttypes.h>
#include <stdlib.h>

#include "saved/page.h"

#define MOST_LANES 12

const struct table *findings_of(const struct report *report)
{
	for (size_t i = 0; i < report->table_count; i++)
		if (layout_is_of_findings(report->tables[i]->layout))
			return report->tables[i];
	return NULL;
}

static const char *text_of(const struct row *row, const char *name)
{
	return row_has_named(row, name) ? row_text_of(row, name) : "";
}

static void add_spans(struct periods *periods, const struct row *finding)
{
	const struct table *spans = incident_spans(finding);

	for (size_t i = 0; i < spans->rows.count; i++)
		VECTOR_ADD(*periods, (struct period){ row_number(spans->rows.items[i], SPAN_START),
						      row_number(spans->rows.items[i], SPAN_END) });
}

struct periods page_finding_periods(const struct collection *collection)
{
	struct periods periods = { 0 };

	for (size_t i = 0; i < collection->merges.count; i++) {
		const struct table *findings = findings_of(&collection->merges.items[i]->report);

		for (size_t n = 0; findings && n < findings->rows.count; n++)
			add_spans(&periods, findings->rows.items[n]);
	}
	periods_unite(&periods);
	return periods;
}

/* Such as "findings-1". The caller frees it. */
static char *anchor_of(const struct row *finding)
{
	return xasprintf("%s-%" PRIu64, finding->layout->name, row_number_of(finding, "rank"));
}

static void write_evidence(FILE *out, const struct row *finding)
{
	const struct layout *layout = finding->layout;
	bool is_merged = row_number_of(finding, "reports") > 1;

	fputs("<details>", out);
	html_element(out, "summary", "Evidence%s%s%s%s",
		     is_merged ? ", from its worst report: " : "",
		     is_merged ? show_time_of_day(row_number_of(finding, "time"), 1).text : "",
		     is_merged && *text_of(finding, "host") ? " on " : "",
		     is_merged ? text_of(finding, "host") : "");
	for (int i = 0; layout->shape->columns[i].name; i++) {
		if (!layout->items[i] || !row_has(finding, i) ||
		    !finding->values[i].table->rows.count)
			continue;
		html_element(out, "h4", "%s", column_words(&layout->columns[i]).text);
		for (size_t n = 0; n < finding->values[i].table->rows.count; n++)
			html_fields(out, finding->values[i].table->rows.items[n]);
	}
	fputs("</details>", out);
}

static void write_finding(FILE *out, const struct row *finding, const char *class)
{
	uint64_t cause = row_number_of(finding, "symptom_of");
	uint64_t reports = row_number_of(finding, "reports");
	char *anchor = anchor_of(finding), *where = incident_whereabouts(finding);

	fprintf(out, "<div class=\"finding%s%s\" id=\"%s\">", class, cause ? " symptom" : "",
		anchor);
	html_element(out, "b", "%" PRIu64 ". %s", row_number_of(finding, "rank"),
		     text_of(finding, "kind"));
	html_text(out, where);
	if (cause)
		html_element(out, "span", ", a symptom of %" PRIu64, cause);
	html_element(out, "p class=\"summary\"", "%s", text_of(finding, "summary"));
	if (reports > 1 && row_number_of(finding, "time_lost_ns"))
		html_element(out, "p",
			     "These figures are from the worst of %" PRIu64
			     " reports. Over all of them, %s was lost.",
			     reports, show_ns(row_number_of(finding, "time_lost_ns")).text);
	if (*text_of(finding, "next")) {
		fputs("<p>Next: ", out);
		html_element(out, "code", "%s", text_of(finding, "next"));
		fputs("</p>", out);
	}
	write_evidence(out, finding);
	fputs("</div>\n", out);
	free(where);
	free(anchor);
}

static void write_findings(FILE *out, const struct table *table, size_t first, const char *title,
			   const char *class)
{
	if (first < table->rows.count)
		html_element(out, "h3", "%s", title);
	if (*class && table->rows.count)
		html_element(out, "p class=\"aside\"", "%s", table->layout->shape->help);
	for (size_t i = first; i < table->rows.count; i++)
		write_finding(out, table->rows.items[i], class);
	if (table->omitted)
		html_element(out, "p class=\"aside\"", "%" PRIu64 " more not shown.",
			     table->omitted);
}

static struct periods measured_periods(const struct merge *merge)
{
	struct periods periods = { 0 };

	for (size_t i = 0; i < merge->hosts.all.count; i++) {
		const struct host *host = merge->hosts.all.items[i];

		for (size_t n = 0; n < host->periods.count; n++)
			VECTOR_ADD(periods, host->periods.items[n]);
	}
	periods_unite(&periods);
	return periods;
}

static void plot_findings(FILE *out, const struct merge *merge, const struct table *findings)
{
	size_t count = findings->rows.count < MOST_LANES ? findings->rows.count : MOST_LANES;
	struct periods measured = measured_periods(merge);
	struct lane lanes[MOST_LANES] = { 0 };

	for (size_t i = 0; i < count; i++) {
		const struct row *finding = findings->rows.items[i];
		const char *subject = text_of(finding, "subject");

		lanes[i].label = xasprintf("%" PRIu64 ". %s%s%s", row_number_of(finding, "rank"),
					   text_of(finding, "kind"), *subject ? ": " : "", subject);
		lanes[i].anchor = anchor_of(finding);
		lanes[i].is_minor = row_has_named(finding, "symptom_of");
		add_spans(&lanes[i].periods, finding);
		periods_unite(&lanes[i].periods);
	}

	char *title = xasprintf("Time line of the %sfindings\nColour marks the reports that had "
				"the finding, and grey the time that was measured. A line under "
				"each later plot marks the same times.",
				count < findings->rows.count ? "first " : "");

	plot_lanes(out, title, lanes, count, &measured);
	for (size_t i = 0; i < count; i++) {
		free(lanes[i].label);
		free(lanes[i].anchor);
		free(lanes[i].periods.items);
	}
	free(measured.items);
	free(title);
}

void page_write_findings(FILE *out, const struct merge *merge)
{
	const struct report *report = &merge->report;
	const struct table *findings = findings_of(report);

	if (findings->rows.count)
		write_finding(out, findings->rows.items[0], " verdict");
	else if (!findings->omitted)
		html_element(out, "p class=\"clear verdict\"", "%s", report->style.nothing);
	plot_findings(out, merge, findings);
	write_findings(out, findings, 1, "Further findings", "");
	for (size_t i = 0; i < report->table_count; i++) {
		const struct table *table = report->tables[i];

		if (table != findings && layout_is_of_findings(table->layout))
			write_findings(out, table, 0, table->layout->name, " lead");
	}
}
