/* One line of JSON for a custom module of Waybar, which takes its texts as Pango markup. */
#include <stdlib.h>
#include <string.h>

#include "format/format.h"
#include "format/json.h"

#define TOOLTIP_COLUMNS 100

static json_t *json_of_markup(const char *before, const char *text, const char *after)
{
	char *markup;
	size_t size;
	FILE *out = memory_stream(&markup, &size);

	fputs(before, out);
	for (; *text; text++)
		if (strchr("&<>", *text))
			fputs(*text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;", out);
		else if (*text != '\n' || text[1])
			fputc(*text, out);
	fputs(after, out);
	memory_stream_close(out);

	json_t *json = json_string(markup);

	free(markup);
	return json;
}

void format_waybar(struct printer *printer, const struct report *report)
{
	static const char *const classes[] = { "normal", "warning", "critical" };
	struct status_line line = { 0 };
	char *tooltip;
	size_t size;
	struct printer inner = { .out = memory_stream(&tooltip, &size), .width = TOOLTIP_COLUMNS };
	json_t *object = json_object();

	format_text(&inner, report);
	memory_stream_close(inner.out);
	report->style.summarize(report, &line);
	json_object_set_new(object, "text", json_of_markup("", line.text, ""));
	json_object_set_new(object, "tooltip", json_of_markup("<tt>", tooltip, "</tt>"));
	json_object_set_new(object, "class", json_string(classes[line.health]));
	json_object_set_new(object, "percentage", json_integer(line.percentage));
	json_write(printer->out, object);
	fputc('\n', printer->out);
	free(line.text);
	free(tooltip);
}

int format_check_command(enum format format, const char *command, const struct text_style *style,
			 struct error *error)
{
	if (format != FORMAT_WAYBAR || style->summarize)
		return 0;
	return fail(error, STATUS_USAGE,
		    "-f waybar is for a summary of the machine, and %s has none", command);
}
