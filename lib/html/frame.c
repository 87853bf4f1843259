#include "html/frame.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/units.h"
#include "base/version.h"
#include "format/format.h"
#include "html/plot.h"

/* The first colours are those of Okabe and Ito, which stay apart for the colour-blind. */
static const char style[] =
	":root{color-scheme:light dark;--ink:#1c2127;--soft:#5c6670;--line:#dde1e6;--paper:#fff;"
	"--panel:#f4f6f8}\n"
	"@media screen and (prefers-color-scheme:dark){:root{--ink:#e3e7eb;--soft:#9ba6b1;"
	"--line:#39414a;--paper:#15191d;--panel:#20262c}}\n"
	"body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
	"max-width:64em;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}\n"
	"h1{font-size:1.6em;margin:0}a{color:inherit}nav a{margin-right:1em}\n"
	"h2{font-size:1.25em;margin:1.6em 0 0;padding-top:.8em;border-top:1px solid var(--line)}\n"
	"h3,figcaption{font-size:1em;font-weight:600;margin:1.4em 0 .3em}\n"
	".aside,small,dt,footer{color:var(--soft)}p{margin:.3em 0}footer{margin:3em 0}\n"
	"dl{display:flex;flex-wrap:wrap;gap:.5em;margin:1em 0}dt{font-size:.85em}\n"
	"dl div{background:var(--panel);padding:.4em .9em;border-radius:4px}\n"
	"dd{margin:0;font-size:1.2em;font-weight:600}\n"
	".note,.lost,.finding{background:var(--panel);border-left:4px solid var(--line);"
	"padding:.4em .8em;margin:.5em 0}.lost,.finding{border-color:#d55e00}\n"
	"code{user-select:all}summary{cursor:pointer}\n"
	".scroll{overflow:auto;max-height:36em}@media print{.scroll{max-height:none}}\n"
	"table{border-collapse:collapse;font-size:.9em;font-variant-numeric:tabular-nums}\n"
	"th,td{text-align:right;vertical-align:top;padding:.2em .7em;white-space:nowrap;"
	"border-bottom:1px solid var(--line)}.l{text-align:left}\n"
	"th{position:sticky;top:0;background:var(--panel);text-transform:uppercase}\n"
	"figure{margin:0;overflow-x:auto;break-inside:avoid}svg{display:block;min-width:40em}\n"
	"text{font-size:12px;fill:var(--soft)}.grid{stroke:var(--line)}.tick{stroke:var(--soft)}\n"
	".mark{stroke:#d55e00;stroke-dasharray:3}rect{shape-rendering:crispEdges}\n"
	"rect:hover{opacity:.6}.peak{fill:#0072b2;fill-opacity:.3}\n"
	".c0{fill:#0072b2}.c1{fill:#e69f00}.c2{fill:#009e73}.c3{fill:#d55e00}.c4{fill:#56b4e9}"
	".c5{fill:#cc79a7}.c6{fill:#f0e442}.c7{fill:#888}.c8{fill:#6a3d9a}.c9{fill:#8c564b}"
	".c10{fill:#b2df8a}.c11{fill:#17545e}\n"
	".h0{fill:#fbd9a0}.h1{fill:#f8b266}.h2{fill:#f0853c}.h3{fill:#dc5527}.h4{fill:#b42c25}"
	".h5{fill:#7d1128}\n";

void html_begin(FILE *out, const char *title)
{
	/* With this policy the browser itself sees to it that nothing is fetched or run. */
	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/>\n"
	      "<meta http-equiv=\"Content-Security-Policy\" "
	      "content=\"default-src 'none'; style-src 'unsafe-inline'\"/>\n"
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
	      ". Percentiles are within 3.2% of the truth.</footer>\n</body></html>\n",
	      out);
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
