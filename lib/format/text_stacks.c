/* Stacks as columns, side by side as far as the page allows, so that they can be compared. */
#include "format/text_stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/row_stack.h"

#define GAP 2

struct pillar {
	struct strings lines; /* the number of its row, and then the frames, innermost first */
	size_t width;
};

static void add_line(struct pillar *pillar, const char *text, size_t widest)
{
	char *line = text_shorten(text, widest);

	if (text_width(line) > pillar->width)
		pillar->width = text_width(line);
	VECTOR_ADD(pillar->lines, line);
}

/* Takes the frames. */
static struct pillar pillar_of(const struct printer *printer, size_t number, char *frames)
{
	struct pillar pillar = { 0 };
	char label[32];

	snprintf(label, sizeof(label), "%zu.", number);
	add_line(&pillar, label, printer->width);
	for (char *mark; (mark = strrchr(frames, ';')); *mark = '\0')
		add_line(&pillar, mark + 1, printer->width);
	add_line(&pillar, frames, printer->width);
	free(frames);
	return pillar;
}

/* Returns false, and prints nothing, below the deepest. */
static bool print_level(const struct printer *printer, const struct pillar *band, size_t count,
			size_t level)
{
	size_t padding = 0;
	bool has_any = false;

	for (size_t i = 0; i < count; i++) {
		size_t used = 0;

		if (level < band[i].lines.count) {
			fprintf(printer->out, "%*s%s", (int)padding, "",
				band[i].lines.items[level]);
			used = text_width(band[i].lines.items[level]);
			padding = 0;
			has_any = true;
		}
		padding += band[i].width + GAP - used;
	}
	if (has_any)
		fputc('\n', printer->out);
	return has_any;
}

/* Prints as many as fit beside the first, and returns how many that is. */
static size_t print_band(const struct printer *printer, const struct pillar *pillars, size_t most)
{
	/* --wide keeps names whole, and is no reason for endless lines. */
	size_t room = printer->width == SIZE_MAX ? TEXT_COLUMNS : printer->width;
	size_t count = 1, width = pillars[0].width;

	while (count < most && (width += GAP + pillars[count].width) <= room)
		count++;
	for (size_t level = 0; print_level(printer, pillars, count, level);)
		level++;
	return count;
}

void text_stacks(const struct printer *printer, const struct table *table)
{
	VECTOR(struct pillar) pillars = { 0 };

	for (size_t i = 0; i < table->rows.count; i++) {
		char *frames = row_stack(table->rows.items[i]).frames;

		if (frames)
			VECTOR_ADD(pillars, pillar_of(printer, i + 1, frames));
	}
	for (size_t done = 0; done < pillars.count;) {
		fputc('\n', printer->out);
		if (!done)
			print_heading(printer, "Stacks of the lines above, innermost first");
		done += print_band(printer, pillars.items + done, pillars.count - done);
	}
	for (size_t i = 0; i < pillars.count; i++)
		strings_free(&pillars.items[i].lines);
	free(pillars.items);
}
