/*
 * A flame graph as one SVG file. Each frame is an <svg> of its own, placed in percent: it clips its
 * label and follows the window's width, so the picture is whole even where no script may run.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/folded.h"
#include "format/text.h"

#define FRAME_HEIGHT 17
#define LINE_HEIGHT 16
#define HEAD_HEIGHT 62
#define NARROWEST_LABELLED_PCT 2
#define FINEST_PART 10000 /* narrower frames would only make the file slow to open */

#define LEGEND "Callers are below their callees. User code is orange, and the kernel blue."

enum box_kind {
	BOX_KEY,
	BOX_USER,
	BOX_KERNEL,
};

struct box {
	const char *name; /* it ends after `length` */
	size_t length;
	size_t depth;
	enum box_kind kind;
	uint64_t start;
	uint64_t end;
};

struct flames {
	struct folded folded;
	VECTOR(struct box) open; /* the frames of the latest line, from its root */
	VECTOR(struct box) boxes;
	size_t levels;
	size_t height;
	uint64_t weight;
	const struct column *weighed;
};

static const char style[] = "text{font:12px sans-serif;fill:#111}"
			    "#title{font-size:16px;font-weight:bold}"
			    ".note{fill:#555}"
			    ".button{fill:#0b57d0;cursor:pointer}"
			    "#frames svg{cursor:pointer}"
			    "#frames rect{width:100%;height:16px;stroke:#fff;stroke-width:.6}"
			    "#frames text{pointer-events:none}"
			    "#frames svg:hover rect{stroke:#000;stroke-width:2}"
			    "#frames .found rect{fill:#d9a0f5}"
			    "#frames .caller{opacity:.55}";

static const char script[] =
	"const byId = id => document.getElementById(id);\n"
	"const frames = [...byId('frames').children].map(node => ({node,\n"
	"  x: parseFloat(node.getAttribute('x')), width: parseFloat(node.getAttribute('width')),\n"
	"  y: +node.getAttribute('y'), label: node.lastChild, name: "
	"node.lastChild.textContent}));\n"
	"const hint = byId('detail').textContent;\n"
	"let zoomed = frames[0];\n"
	"const holds = (outer, inner) => {\n"
	"  const middle = inner.x + inner.width / 2;\n"
	"  return outer.x < middle && middle < outer.x + outer.width;\n"
	"};\n"
	"function zoom(to) {\n"
	"  zoomed = to;\n"
	"  for (const frame of frames) {\n"
	"    const isCaller = frame.y > to.y, scale = 100 / to.width;\n"
	"    const width = isCaller ? 100 : frame.width * scale;\n"
	"    const isShown = isCaller ? holds(frame, to) : holds(to, frame);\n"
	"    frame.node.style.display = isShown ? '' : 'none';\n"
	"    frame.node.classList.toggle('caller', isCaller);\n"
	"    frame.node.setAttribute('x', (isCaller ? 0 : (frame.x - to.x) * scale) + '%');\n"
	"    frame.node.setAttribute('width', width + '%');\n"
	"    frame.label.style.display = width * innerWidth < 2400 ? 'none' : '';\n"
	"  }\n"
	"}\n"
	"function search(text) {\n"
	"  let pattern, share = 0, end = 0;\n"
	"  try { pattern = new RegExp(text); } catch { pattern = {test: name => "
	"name.includes(text)}; }\n"
	"  for (const frame of [...frames].sort((a, b) => a.x - b.x)) {\n"
	"    if (!frame.node.classList.toggle('found', !!text && pattern.test(frame.name))) "
	"continue;\n"
	"    share += Math.max(0, frame.x + frame.width - Math.max(frame.x, end));\n"
	"    end = Math.max(end, frame.x + frame.width);\n"
	"  }\n"
	"  byId('search').textContent = text ? `${text}: ${share.toFixed(1)}%` : 'Search';\n"
	"}\n"
	"const ask = () => search(prompt('Regular expression') || '');\n"
	"for (const frame of frames) {\n"
	"  frame.node.onclick = () => zoom(frame);\n"
	"  frame.node.onmouseenter = () => byId('detail').textContent = "
	"frame.node.firstChild.textContent;\n"
	"  frame.node.onmouseleave = () => byId('detail').textContent = hint;\n"
	"}\n"
	"byId('search').onclick = ask;\n"
	"onresize = () => zoom(zoomed);\n"
	"onkeydown = event => {\n"
	"  if (event.key == '/') { event.preventDefault(); ask(); }\n"
	"  if (event.key == 'Escape') { zoom(frames[0]); search(''); }\n"
	"};\n"
	"zoom(zoomed);\n"
	"byId('detail').scrollIntoView({block: 'nearest'});\n";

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

static void close_boxes(struct flames *flames, size_t depth, uint64_t end)
{
	while (flames->open.count > depth) {
		struct box box = flames->open.items[--flames->open.count];

		box.end = end;
		if (box.end - box.start <= flames->weight / FINEST_PART)
			continue;
		VECTOR_ADD(flames->boxes, box);
		flames->levels = box.depth > flames->levels ? box.depth : flames->levels;
	}
}

static void add_line(struct flames *flames, const struct folded_line *line, uint64_t start)
{
	size_t frames = 1, depth = 0;

	for (const char *at = line->frames; (at = strchr(at, ';')); at++)
		frames++;
	for (const char *name = line->frames; depth < frames; depth++) {
		size_t length = strcspn(name, ";");

		if (depth >= flames->open.count || flames->open.items[depth].length != length ||
		    memcmp(flames->open.items[depth].name, name, length) != 0) {
			enum box_kind kind = depth < line->key_frames                ? BOX_KEY
					     : frames - depth <= line->kernel_frames ? BOX_KERNEL
										     : BOX_USER;

			close_boxes(flames, depth, start);
			VECTOR_ADD(flames->open,
				   (struct box){ name, length, depth + 1, kind, start, 0 });
		}
		name += length + 1;
	}
	close_boxes(flames, depth, start);
}

static void lay_out(struct flames *flames, const struct report *report)
{
	const struct folded *folded = &flames->folded;
	uint64_t start = 0;

	*flames = (struct flames){ .folded = folded_of_report(report) };
	if (folded->lines.count)
		flames->weighed = &report->rows->layout->columns[folded_weight_column(report)];
	for (size_t i = 0; i < folded->lines.count; i++)
		flames->weight += folded->lines.items[i].weight;
	for (size_t i = 0; i < folded->lines.count; start += folded->lines.items[i++].weight)
		add_line(flames, &folded->lines.items[i], start);
	close_boxes(flames, 0, start);
	flames->height = (flames->levels + 1) * FRAME_HEIGHT;
}

static void flames_free(struct flames *flames)
{
	free(flames->open.items);
	free(flames->boxes.items);
	folded_free(&flames->folded);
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

static void write_box(FILE *out, const struct flames *flames, const struct box *box)
{
	const struct column *weighed = flames->weighed;
	double percent = 100 / (double)flames->weight;
	uint64_t weight = box->end - box->start;

	fprintf(out, "<svg x=\"%.5f%%\" y=\"%zu\" width=\"%.5f%%\" height=\"%d\"><title>",
		(double)box->start * percent, (flames->levels - box->depth) * FRAME_HEIGHT,
		(double)weight * percent, FRAME_HEIGHT);
	write_escaped(out, box->name, box->length);
	fprintf(out, " (%s%s%s, %.2f%%)</title><rect width=\"100%%\" height=\"16\" fill=\"",
		show_number(weight, weighed->unit).text, weighed->unit == UNIT_COUNT ? " " : "",
		weighed->unit == UNIT_COUNT ? weighed->name : "", (double)weight * percent);
	write_colour(out, box);
	fprintf(out, "\"/><text x=\"3\" y=\"12\"%s>",
		(double)weight * percent < NARROWEST_LABELLED_PCT ? " style=\"display:none\"" : "");
	write_escaped(out, box->name, box->length);
	fputs("</text></svg>\n", out);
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
static struct strings lines_of_notes(const struct report *report)
{
	struct strings lines = { 0 };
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
		strings_add(&lines, line);
	free(text);
	return lines;
}

static void write_head(FILE *out, const struct report *report, size_t height)
{
	char *title = xasprintf("%s on %s for %s from %s, %s", report->style.title,
				report->host ? report->host : "several hosts",
				show_ns(report->duration_ns).text,
				show_timestamp(report->start_ns).text, report->target);

	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%zu\">\n"
		"<style>%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		height, style);
	write_text(out, "id=\"title\"", 24, title);
	free(title);
}

static void write_boxes(FILE *out, const struct flames *flames)
{
	write_box(out, flames, &(struct box){ "all", 3, 0, BOX_KEY, 0, flames->weight });
	for (size_t i = 0; i < flames->boxes.count; i++)
		write_box(out, flames, &flames->boxes.items[i]);
}

static void write_flames(FILE *out, const struct flames *flames)
{
	write_text(out, "class=\"note\"", 46, LEGEND);
	fprintf(out,
		"<text id=\"search\" class=\"button\" x=\"99%%\" y=\"46\" text-anchor=\"end\">"
		"Search</text>\n<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" "
		"height=\"%zu\">\n",
		HEAD_HEIGHT, flames->height);
	write_boxes(out, flames);
	fputs("</svg>\n", out);
	write_text(out, "id=\"detail\"", HEAD_HEIGHT + flames->height + LINE_HEIGHT,
		   "Click a frame to zoom. The key / searches, and Esc resets.");
	fprintf(out, "<script><![CDATA[{\n%s}]]></script>\n", script);
}

void format_svg(struct printer *printer, const struct report *report)
{
	struct strings notes = lines_of_notes(report);
	struct flames flames;

	lay_out(&flames, report);

	size_t notes_top = HEAD_HEIGHT + flames.height + 2 * LINE_HEIGHT + LINE_HEIGHT / 2;

	write_head(printer->out, report, notes_top + notes.count * LINE_HEIGHT);
	if (flames.weight)
		write_flames(printer->out, &flames);
	for (size_t i = 0; i < notes.count; i++)
		write_text(printer->out, "class=\"note\"", notes_top + i * LINE_HEIGHT,
			   notes.items[i]);
	fputs("</svg>\n", printer->out);
	strings_free(&notes);
	flames_free(&flames);
}

void flame_graph_plot(FILE *out, const struct report *report)
{
	struct flames flames;

	lay_out(&flames, report);
	if (flames.weight) {
		fprintf(out,
			"<figure><figcaption>Flame graph</figcaption><p class=\"aside\">" LEGEND
			"</p>\n"
			"<svg width=\"100%%\" height=\"%zu\" style=\"--soft:#111\">\n",
			flames.height);
		write_boxes(out, &flames);
		fputs("</svg></figure>\n", out);
	}
	flames_free(&flames);
}
