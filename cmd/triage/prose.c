#include "cmd/triage/prose.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"
#include "saved/incidents.h"
#include "cmd/triage/finding.h"
#include "cmd/triage/services.h"
#include "cmd/triage/sources.h"

#define INDENT "   "

#define MOST_LEADS 5
#define MOST_SERVICES 5

static const char *or_empty(const char *text)
{
	return or_else(text, "");
}

static void print_summary(const struct printer *printer, const struct row *row)
{
	if (printer->width == SIZE_MAX)
		fprintf(printer->out, INDENT "%s\n", or_empty(text_in(row, "summary")));
	else
		text_wrap(printer->out, INDENT, INDENT, or_empty(text_in(row, "summary")));
	/* Never wrapped, so that it can be pasted. */
	fprintf(printer->out, INDENT "Next: %s\n", or_empty(text_in(row, "next")));
}

/* With --interval, an incident is told in full once, and then only said to go on. */
static bool was_told(const struct printer *printer, const struct row *row)
{
	return printer->reports && number_in(row, "since") &&
	       number_in(row, "since") < number_in(row, "time") && !number_in(row, "reports");
}

static void print_continuation(const struct printer *printer, const struct row *row)
{
	const struct table *victims = list_in(row, "victim");
	uint64_t lost_ns = number_in(row, "time_lost_ns");
	char *text = xasprintf(
		"%s goes on since %s%s%s%s%s.", or_empty(text_in(row, "kind")),
		show_time_of_day(number_in(row, "since"), 0).text, rows_of(victims) ? ", for " : "",
		rows_of(victims) ? show_process(row_process(*rows_of(victims))).text : "",
		lost_ns ? "; lost " : "", lost_ns ? show_ns(lost_ns).text : "");
	char *lead = xasprintf("%" PRIu64 ". ", number_in(row, "rank"));

	text_wrap(printer->out, lead, INDENT, text);
	free(lead);
	free(text);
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
	print_summary(printer, row);
}

static void print_findings(const struct printer *printer, const struct table *findings)
{
	bool follows_paragraph = true;

	FOR_EACH_ROW(row, findings) {
		if (was_told(printer, row) && follows_paragraph)
			fputc('\n', printer->out);
		follows_paragraph = !was_told(printer, row);
		(follows_paragraph ? print_finding : print_continuation)(printer, row);
	}
	if (findings && findings->omitted)
		fprintf(printer->out, "\n(%" PRIu64 " more not shown; -n sets how many.)\n",
			findings->omitted);
}

static void print_leads(const struct printer *printer, const struct table *leads)
{
	size_t omitted = leads ? leads->omitted : 0, shown = 0, count = omitted;

	FOR_EACH_ROW(row, leads) {
		if (was_told(printer, row) || ++count > MOST_LEADS + omitted)
			continue;

		char *where = incident_whereabouts(row);

		fputc('\n', printer->out);
		if (!shown++)
			print_heading(printer, "Leads, which are true but may do no harm:");
		fprintf(printer->out, "-  %s%s\n", or_empty(text_in(row, "kind")), where);
		print_summary(printer, row);
		free(where);
	}
	if (count > shown)
		fprintf(printer->out, "\n(%zu more lead%s; --json has them all.)\n", count - shown,
			plural(count - shown));
}

static void add_service(struct aligned *table, const struct row *row)
{
	const struct hist *replies = hist_in(row, "reply_ns");

	aligned_add_cell(table, show_count(number_in(row, "pid")).text);
	aligned_add_cell(table, text_in(row, "comm"));
	aligned_add_cell(table, endpoint_of(row).text);
	aligned_add_cell(table, show_count(number_in(row, "requests")).text);
	aligned_add_cell(table,
			 replies->count ? show_ns(hist_percentile(replies, 500)).text : NULL);
	aligned_add_cell(table,
			 replies->count ? show_ns(hist_percentile(replies, 990)).text : NULL);
}

static int most_requests_first(const void *a, const void *b)
{
	return COMPARE(number_in(*(const struct row *const *)b, "requests"),
		       number_in(*(const struct row *const *)a, "requests"));
}

static void print_busiest_services(const struct printer *printer, const struct report *sockets)
{
	static const char *const headers[] = { "PID", "COMM", "SERVICE", "REQUESTS", "P50", "P99" };
	VECTOR(const struct row *) servers = { 0 };
	struct aligned table = { 0 };

	FOR_EACH_ROW(row, sockets->rows)
		if (is_server(row) && number_in(row, "requests"))
			VECTOR_ADD(servers, row);
	fputc('\n', printer->out);
	if (!servers.count) {
		fputs("No server had a request.\n", printer->out);
		return;
	}
	sort_items(servers.items, servers.count, sizeof(*servers.items), most_requests_first);
	print_heading(printer, "The busiest services, and the times of their replies:");
	for (size_t i = 0; i < COUNT_OF(headers); i++)
		aligned_add_column(&table, (struct aligned_column){ .header = headers[i],
								    .is_name = i == 1 || i == 2 });
	for (size_t i = 0; i < servers.count && i < MOST_SERVICES; i++)
		add_service(&table, servers.items[i]);
	aligned_print(&table, printer);
	free(servers.items);
}

static void print_what_to_try(const struct printer *printer)
{
	fputs("\nIf something is still slow, try:\n" INDENT
	      "rztool waits -p PID      to see what a process waits for\n" INDENT
	      "rztool profile -p PID    to see where its CPU time goes\n" INDENT
	      "rztool triage -d inf -i 1 --until 'count>0'    for what comes and goes\n",
	      printer->out);
}

static bool is_clear(const struct row *row, const char *remark)
{
	(void)remark;
	return !number_in(row, "not_checked") && !number_in(row, "count") &&
	       !number_in(row, "leads") && !text_in(row, "remark");
}

static bool was_limited_by(const struct row *row, const char *remark)
{
	return !number_in(row, "not_checked") &&
	       strcmp(or_empty(text_in(row, "remark")), remark) == 0;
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
		bool was_skipped = was_skipped_for(row, remark);
		const char *lead = was_skipped ? "Not checked: "
				   : is_merged ? "In one report, checked in part: "
					       : "Checked in part: ";
		char *kinds =
			list_kinds(rows, was_skipped ? was_skipped_for : was_limited_by, remark);

		if ((was_skipped || (*remark && was_limited_by(row, remark))) &&
		    !strings_have(&said, kinds)) {
			print_sentence(printer, lead, kinds, remark);
			strings_add(&said, kinds);
		}
		free(kinds);
	}
	strings_free(&said);
}

void prose_print(const struct printer *printer, const struct report *report)
{
	const struct table *findings = report_table(report, findings_shape.name);
	const struct report *sockets = report_part(report, source_command(FROM_SOCKETS));
	bool is_merged = json_object_get(report->extra, MERGED_MEMBER);
	bool has_none = !findings || (!findings->rows.count && !findings->omitted);

	if (has_none)
		fprintf(printer->out, "\n%s\n", report->style.nothing);
	print_findings(printer, findings);
	print_leads(printer, report_table(report, leads_shape.name));
	if (report->rows_are_hosts)
		text_table(printer, report->rows, NULL);
	else
		print_checks(printer, report->rows, is_merged);
	if (has_none && sockets)
		print_busiest_services(printer, sockets);
	if (has_none && !printer->reports && report->ended != ENDED_INTERVAL)
		print_what_to_try(printer);
}
