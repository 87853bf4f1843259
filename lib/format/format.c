#include "format/format.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

/* Notes that carry numbers differ each time; remembering them all would grow without end. */
#define MOST_NOTES_REMEMBERED 64

const char *const loss_meanings[LOSS_REASONS] = {
	[LOST_SKIPPED] = "times, at most, the kernel skipped a hook",
	[LOST_NO_MEMORY] = "events found no kernel memory for their state",
	[LOST_UNMATCHED] = "events had no matching start or end, so no latency",
	[LOST_EVENTS_DROPPED] = "events did not fit in the list",
	[LOST_SAMPLES_MISSED] = "samples were missed",
};

static void note_what_the_format_omits(const struct printer *printer, enum format format,
				       struct report *report)
{
	if (format != FORMAT_TEXT && format != FORMAT_HTML && !report->rows->rows.count)
		report_note(report, "%s", report->style.nothing);
	if (format_is_of_stacks(format) && report->rows->omitted)
		report_note(report, "%" PRIu64 " stacks are left out", report->rows->omitted);
	for (size_t i = 0; format == FORMAT_CSV && i < report->table_count; i++) {
		const struct table *table = report->tables[i];
		const char *name = table->layout->name;

		if (strcmp(name, printer->table) != 0 && table->rows.count)
			report_note(report, "the table %s has entries too; --table %s writes it",
				    name, name);
		else if (table->omitted)
			report_note(report, "%" PRIu64 " entries of %s are left out",
				    table->omitted, name);
	}
}

void format_report(struct printer *printer, enum format format, const struct report *sum,
		   struct report *report)
{
	note_what_the_format_omits(printer, format, report);
	switch (format) {
	case FORMAT_TEXT:
		format_text(printer, report);
		break;
	case FORMAT_JSON:
		format_json(printer, report);
		break;
	case FORMAT_CSV:
		format_csv(printer, report);
		break;
	case FORMAT_FOLDED:
		format_folded(printer, report);
		break;
	case FORMAT_SVG:
		format_svg(printer, report);
		break;
	case FORMAT_PPROF:
		format_pprof(printer, report);
		break;
	case FORMAT_PROM:
		format_prom(printer, sum, report);
		break;
	case FORMAT_WAYBAR:
		format_waybar(printer, report);
		break;
	case FORMAT_HTML:
		break;
	}
	printer->reports++;
}

void print_warnings(struct strings *notes_shown, const struct report *report)
{
	for (size_t i = 0; i < report->notes.count; i++) {
		if (strings_have(notes_shown, report->notes.items[i]))
			continue;
		text_wrap(stderr, "rztool: note: ", "        ", report->notes.items[i]);
		if (notes_shown->count < MOST_NOTES_REMEMBERED)
			strings_add(notes_shown, report->notes.items[i]);
	}
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			fprintf(stderr, "rztool: warning: lost (%s): %" PRIu64 " %s\n",
				loss_names[i], report->lost[i], loss_meanings[i]);
}
