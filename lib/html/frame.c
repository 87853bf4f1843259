#include "html/frame.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/version.h"
#include "format/format.h"
#include "html/plot.h"

static const char style[] =
#include <lib/html/page.css.inc>
	;

static const char table_script[] =
#include <lib/html/page.js.inc>
	;

/* The CDATA marks keep the page well-formed XML, and the braces keep each script's names apart. */
void html_script(FILE *out, const char *source)
{
	fprintf(out, "<script>//<![CDATA[\n{\n%s}\n//]]></script>\n", source);
}

void html_begin(FILE *out, const char *title)
{
	/* With this policy the browser itself sees to it that nothing is fetched. */
	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/>\n"
	      "<meta http-equiv=\"Content-Security-Policy\" "
	      "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src "
	      "'unsafe-inline'\"/>\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n",
	      out);
	html_element(out, "title", "%s", title);
	fprintf(out, "\n<style>\n%s</style></head><body>\n", style);
	html_element(out, "h1", "%s", title);
	fputc('\n', out);
}

void html_end(FILE *out)
{
	fputs("<footer>Written by rztool " RZTOOL_VERSION
	      ". Percentiles are within 3.2% of the truth.</footer>\n",
	      out);
	html_script(out, table_script);
	fputs("</body></html>\n", out);
}

void html_window(FILE *out, const char *lead, const struct report *report)
{
	time_t seconds = (time_t)(report->start_ns / NS_PER_S);
	struct word start = { "" };
	struct tm parts;

	strftime(start.text, sizeof(start.text), "%F %T %Z", localtime_r(&seconds, &parts));
	html_element(out, "p class=\"aside\"", "%s%s from %s, %s%s%s", lead,
		     show_ns(report->duration_ns).text, start.text, report->target,
		     report->kernel ? ", Linux " : "", report->kernel ? report->kernel : "");
	fputc('\n', out);
}

void html_notes(FILE *out, const struct report *report)
{
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			html_element(out, "p class=\"lost\"", "Lost (%s): %" PRIu64 " %s",
				     loss_names[i], report->lost[i], loss_meanings[i]);
	for (size_t i = 0; i < report->notes.count; i++)
		html_element(out, "p class=\"note\"", "Note: %s", report->notes.items[i]);
}
