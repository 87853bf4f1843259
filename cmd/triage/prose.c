#include "cmd/triage/prose.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "saved/incidents.h"
#include "cmd/triage/inquiry.h"

#define INDENT "   "

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static void print_finding(const struct printer *printer, const struct row *row)
{
	char *where = incident_whereabouts(row);
	char cause[64] = "";

	if (number_in(row, "symptom_of"))
		snprintf(cause, sizeof(cause), ", a symptom of %" PRIu64,
			 number_in(row, "symptom_of"));
	fputc('\n', printer->out);
	print_heading(printer, "%" PRIu64 ". %s%s%s", number_in(row, "rank"),
		      or_empty(text_in(row, "kind")), where, cause);
	free(where);
	if (printer->width == SIZE_MAX)
		fprintf(printer->out, INDENT "%s\n", or_empty(text_in(row, "summary")));
	else
		text_wrap(printer->out, INDENT, INDENT, or_empty(text_in(row, "summary")));
	/* Never wrapped, so that it can be pasted. */
	fprintf(printer->out, INDENT "Next: %s\n", or_empty(text_in(row, "next")));
}

static bool is_clear(const struct row *row, const char *remark)
{
	(void)remark;
	return !number_in(row, "not_checked") && !number_in(row, "count");
}

/* Only in a merge. Its remark is that of one report, and the notes give each one's reason. */
static bool is_partly_checked(const struct row *row, const char *remark)
{
	(void)remark;
	return number_in(row, "not_checked") && row_has(row, layout_find(row->layout, "count"));
}

static bool was_skipped_for(const struct row *row, const char *remark)
{
	return number_in(row, "not_checked") && !is_partly_checked(row, NULL) &&
	       strcmp(or_empty(text_in(row, "remark")), remark) == 0;
}

/* The kinds of the chosen rows, with commas between them. The caller frees it. */
static char *list_kinds(const struct table *rows,
			bool (*is_chosen)(const struct row *, const char *), const char *remark)
{
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct row *row = rows->rows.items[i];
		const char *host = text_in(row, "host");

		if (is_chosen(row, remark))
			fprintf(out, "%s%s%s%s", ftell(out) ? ", " : "",
				or_empty(text_in(row, "kind")), host ? " on " : "", or_empty(host));
	}
	memory_stream_close(out);
	return text;
}

static void print_sentence(const struct printer *printer, const char *lead, const char *kinds,
			   const char *remark)
{
	const char *end = *remark ? remark : kinds;
	char *text = xasprintf("%s%s%s%s", kinds, *remark ? ": " : "", remark,
			       text_ends_with(end, ".") ? "" : ".");

	if (*kinds)
		text_wrap(printer->out, lead, INDENT, text);
	free(text);
}

static void print_checks(const struct printer *printer, const struct table *rows, bool is_merged)
{
	char *clear = list_kinds(rows, is_clear, NULL);
	char *partly = list_kinds(rows, is_partly_checked, NULL);
	struct strings said = { 0 };

	fputc('\n', printer->out);
	print_sentence(printer, "Checked and clear: ", clear, "");
	print_sentence(printer, "Checked in only some reports: ", partly, "");
	free(clear);
	free(partly);
	for (size_t i = 0; i < rows->rows.count; i++) {
		const struct row *row = rows->rows.items[i];
		const char *remark = or_empty(text_in(row, "remark"));

		if (was_skipped_for(row, remark) && !strings_have(&said, remark)) {
			char *kinds = list_kinds(rows, was_skipped_for, remark);

			print_sentence(printer, "Not checked: ", kinds, remark);
			strings_add(&said, remark);
			free(kinds);
		} else if (!number_in(row, "not_checked") && *remark) {
			print_sentence(printer, is_merged ? "In one report, about " : "About ",
				       or_empty(text_in(row, "kind")), remark);
		}
	}
	strings_free(&said);
}

void prose_print(const struct printer *printer, const struct report *report)
{
	const struct table *findings = report_table(report, findings_shape.name);
	bool is_merged = json_object_get(report->extra, MERGED_MEMBER);

	if (!findings || (!findings->rows.count && !findings->omitted))
		fprintf(printer->out, "\n%s\n", report->style.nothing);
	for (size_t i = 0; findings && i < findings->rows.count; i++)
		print_finding(printer, findings->rows.items[i]);
	if (findings && findings->omitted)
		fprintf(printer->out, "\n(%" PRIu64 " more not shown; -n sets how many.)\n",
			findings->omitted);
	if (report->rows_are_hosts)
		text_table(printer, report->rows, NULL);
	else
		print_checks(printer, report->rows, is_merged);
}
