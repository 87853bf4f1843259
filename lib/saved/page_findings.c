/* The findings of triage, as the first thing on a page. */
#include <inttypes.h>
#include <stdlib.h>

#include "format/text.h"
#include "html/plot.h"
#include "saved/page.h"

static const char *text_of(const struct row *row, const char *name)
{
	const char *text = row_text(row, layout_find(row->layout, name));

	return text ? text : "";
}

static void write_finding(FILE *out, const struct row *row)
{
	uint64_t rank = row_number(row, layout_find(row->layout, "rank"));
	uint64_t cause = row_number(row, layout_find(row->layout, "symptom_of"));
	char *where = incident_whereabouts(row);

	fputs("<div class=\"finding\">", out);
	html_element(out, "b", "%" PRIu64 ". %s%s", rank, text_of(row, "kind"), where);
	free(where);
	if (cause)
		html_element(out, "small", " a symptom of %" PRIu64, cause);
	html_element(out, "p", "%s", text_of(row, "summary"));
	fputs("<p>Next: ", out);
	html_element(out, "code", "%s", text_of(row, "next"));
	fputs("</p></div>\n", out);
}

void page_list_findings(FILE *out, const struct merge *merge)
{
	const struct table *findings = report_table(&merge->report, FINDINGS);

	for (size_t i = 0; i < findings->rows.count; i++)
		write_finding(out, findings->rows.items[i]);
	if (findings->omitted)
		html_element(out, "p class=\"aside\"", "%" PRIu64 " more not shown.",
			     findings->omitted);
	else if (!findings->rows.count)
		html_element(out, "p", "%s", merge->report.style.nothing);
}
