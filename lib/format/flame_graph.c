/*
 * Each frame is an <svg> of its own, placed in percent: it clips its label and follows the window's
 * width, so the picture is whole even where no script may run.
 */
#include "format/flame_graph.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/text.h"

#define FRAME_HEIGHT 17
#define LINE_HEIGHT 16
#define HEAD_HEIGHT 62
#define NARROWEST_LABELLED_PCT 2

/* The deepest colour stands for the largest change, but at least for this, or noise would glow. */
#define LEAST_FULL_CHANGE_PCT 10

const char flame_style[] =
#include <lib/format/flame.css.inc>
	;

const char flame_script[] =
#include <lib/format/flame.js.inc>
	;

static const char file_style[] = "text{font:12px sans-serif;fill:#111}"
				 "#title{font-size:16px;font-weight:bold}"
				 ".note{fill:#555}"
				 ".button{fill:#0b57d0;cursor:pointer}";

const char *flames_legend(const struct flames *flames)
{
	return flames->is_change ? "Red code has a larger share than before, and blue a smaller. A "
				   "width is the mean of the two shares."
				 : "Callers are below their callees. User code is orange, and the "
				   "kernel blue.";
}

/* Takes clean text. XML forbids U+FFFE and U+FFFF as well. */
static void write_escaped(FILE *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (length - i >= 3 && memcmp(text + i, "\xef\xbf", 2) == 0 &&
		    (unsigned char)text[i + 2] >= 0xbe) {
			fputs("&#xfffd;", out);
			i += 2;
		} else if (strchr("<>&", text[i])) {
			fprintf(out, "&#%d;", text[i]);
		} else {
			fputc(text[i], out);
		}
	}
}

/* By the name, so that a function has one colour in every graph. */
static void write_colour(FILE *out, const struct box *box)
{
	unsigned int hash = 0;

	for (size_t i = 0; i < box->length; i++)
		hash = (unsigned int)hash_word(hash, (unsigned char)box->name[i]);
	if (box->kind == BOX_KEY || *box->name == '[')
		fprintf(out, "hsl(0,0%%,%u%%)", 78 + hash % 8);
	else
		fprintf(out, "hsl(%u,85%%,%u%%)", (box->kind == BOX_KERNEL ? 185 : 12) + hash % 36,
			66 + hash / 36 % 12);
}

/* In percentage points. */
static double change_of(const struct flames *flames, const struct box *box)
{
	return flames_share(flames, box->weight, AFTER) - flames_share(flames, box->weight, BEFORE);
}

static void write_colour_of_change(FILE *out, double change, double full_change)
{
	fprintf(out, "hsl(%d,%d%%,%.0f%%)", change > 0 ? 5 : 215, change != 0 ? 85 : 0,
		93 - 31 * sqrt(fabs(change) / full_change));
}

static void write_weight(FILE *out, const struct flames *flames, const struct box *box,
			 enum side side)
{
	const struct column *weighed = flames->weighed[side];

	if (!weighed) {
		fputs("nothing", out);
		return;
	}
	fprintf(out, "%s%s%s, %.2f%%", show_number(box->weight[side], weighed->unit).text,
		weighed->unit == UNIT_COUNT ? " " : "",
		weighed->unit == UNIT_COUNT ? weighed->name : "",
		flames_share(flames, box->weight, side));
}

static void write_title(FILE *out, const struct flames *flames, const struct box *box)
{
	fputs("<title>", out);
	write_escaped(out, box->name, box->length);
	fputs(" (", out);
	if (flames->is_change) {
		fprintf(out, "%+.2f points; before ", change_of(flames, box));
		write_weight(out, flames, box, BEFORE);
		fputs("; after ", out);
	}
	write_weight(out, flames, box, AFTER);
	fputs(")</title>", out);
}

static void write_box(FILE *out, const struct flames *flames, const struct box *box,
		      double full_change)
{
	double width = flames_width(flames, box->weight);

	fprintf(out, "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\">",
		flames_width(flames, box->start), (flames->levels - box->depth) * FRAME_HEIGHT,
		width, FRAME_HEIGHT);
	write_title(out, flames, box);
	fputs("<rect width=\"100%\" height=\"16\" fill=\"", out);
	if (flames->is_change)
		write_colour_of_change(out, change_of(flames, box), full_change);
	else
		write_colour(out, box);
	fprintf(out, "\"/><text x=\"3\" y=\"12\"%s>",
		width < NARROWEST_LABELLED_PCT ? " style=\"display:none\"" : "");
	write_escaped(out, box->name, box->length);
	fputs("</text></svg>\n", out);
}

static size_t height_of(const struct flames *flames)
{
	return (flames->levels + 1) * FRAME_HEIGHT;
}

void flames_write(FILE *out, const struct flames *flames, const char *attributes)
{
	double full_change = LEAST_FULL_CHANGE_PCT;

	for (size_t i = 0; i < flames->boxes.count; i++)
		full_change = fmax(full_change, fabs(change_of(flames, &flames->boxes.items[i])));
	fprintf(out, "<svg class=\"flames\" %s height=\"%zu\">\n", attributes, height_of(flames));
	for (size_t i = 0; i < flames->boxes.count; i++)
		write_box(out, flames, &flames->boxes.items[i], full_change);
	fputs("</svg>\n", out);
}

static void write_text(FILE *out, const char *attributes, size_t y, const char *text)
{
	char *clean = text_clean(text);

	fprintf(out, "<text %s x=\"1%%\" y=\"%zu\">", attributes, y);
	write_escaped(out, clean, strlen(clean));
	fputs("</text>\n", out);
	free(clean);
}

/* The picture travels without standard error, so it carries what was said there. */
static void add_notes(struct strings *lines, const struct report *report)
{
	char *text;
	size_t size;
	FILE *out = memory_stream(&text, &size);

	for (size_t i = 0; i < report->notes.count; i++)
		text_wrap(out, "Note: ", "", report->notes.items[i]);
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			fprintf(out, "Lost (%s): %" PRIu64 "\n", loss_names[i], report->lost[i]);
	memory_stream_close(out);
	for (char *rest, *line = strtok_r(text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		strings_add(lines, line);
	free(text);
}

/* The caller frees it. */
static char *describe_window(const struct report *report)
{
	return xasprintf("on %s for %s from %s, %s", report->host ? report->host : "several hosts",
			 show_ns(report->duration_ns).text, show_timestamp(report->start_ns).text,
			 report->target);
}

static void write_graph(FILE *out, const struct flames *flames)
{
	char *place = xasprintf("id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\"", HEAD_HEIGHT);

	write_text(out, "class=\"note\"", 46, flames_legend(flames));
	fputs("<text id=\"search\" class=\"button\" x=\"99%\" y=\"46\" "
	      "text-anchor=\"end\">Search</text>\n",
	      out);
	flames_write(out, flames, place);
	write_text(out, "id=\"detail\"", HEAD_HEIGHT + height_of(flames) + LINE_HEIGHT,
		   "Click a frame to zoom. The key / searches, and Esc resets.");
	fprintf(out, "<script><![CDATA[{\n%s}]]></script>\n", flame_script);
	free(place);
}

/* Takes all that it is given. `notes` are the lines below the graph. */
static void write_file(FILE *out, char *title, struct flames *flames, struct strings *notes)
{
	size_t notes_top = HEAD_HEIGHT + height_of(flames) + 2 * LINE_HEIGHT + LINE_HEIGHT / 2;

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style>%s\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		notes_top + notes->count * LINE_HEIGHT, file_style, flame_style);
	write_text(out, "id=\"title\"", 24, title);
	if (flames->boxes.count)
		write_graph(out, flames);
	for (size_t i = 0; i < notes->count; i++)
		write_text(out, "class=\"note\"", notes_top + i * LINE_HEIGHT, notes->items[i]);
	fputs("</svg>\n", out);
	strings_free(notes);
	flames_free(flames);
	free(title);
}

void format_svg(struct printer *printer, const struct report *report)
{
	struct strings notes = { 0 };
	struct flames flames;
	char *window = describe_window(report);

	add_notes(&notes, report);
	flames_lay_out(&flames, NULL, report);
	write_file(printer->out, xasprintf("%s %s", report->style.title, window), &flames, &notes);
	free(window);
}

void format_svg_of_change(struct printer *printer, const struct report *before,
			  const struct report *after, const struct report *change)
{
	char *windows[SIDES] = { describe_window(before), describe_window(after) };
	struct strings notes = { 0 };
	struct flames flames;

	for (int side = 0; side < SIDES; side++) {
		VECTOR_ADD(notes,
			   xasprintf("%s: %s", side == BEFORE ? "Before" : "After", windows[side]));
		free(windows[side]);
	}
	add_notes(&notes, change);
	flames_lay_out(&flames, before, after);
	write_file(printer->out, xasprintf("%s: what changed", change->style.title), &flames,
		   &notes);
}
