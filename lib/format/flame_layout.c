#include "format/flame_layout.h"

#include <stdlib.h>
#include <string.h>

#include "format/row_stack.h"

/* Narrower frames would only make the file slow to open. */
#define NARROWEST_PCT 0.01

double flames_share(const struct flames *flames, const uint64_t *weight, enum side side)
{
	return flames->total[side] ? 100 * (double)weight[side] / (double)flames->total[side] : 0;
}

double flames_width(const struct flames *flames, const uint64_t *weight)
{
	return (flames_share(flames, weight, BEFORE) + flames_share(flames, weight, AFTER)) /
	       (flames->total[BEFORE] && flames->total[AFTER] ? SIDES : 1);
}

static void close_boxes(struct flames *flames, size_t depth, const uint64_t *end)
{
	while (flames->open.count > depth) {
		struct box box = flames->open.items[--flames->open.count];

		for (int side = 0; side < SIDES; side++)
			box.weight[side] = end[side] - box.start[side];
		if (flames_width(flames, box.weight) <= NARROWEST_PCT)
			continue;
		VECTOR_ADD(flames->boxes, box);
		flames->levels = box.depth > flames->levels ? box.depth : flames->levels;
	}
}

static void add_line(struct flames *flames, const struct folded_line *line, const uint64_t *start)
{
	size_t frames = count_frames(line->frames), depth = 0;

	for (const char *name = line->frames; depth < frames; depth++) {
		size_t length = strcspn(name, ";");

		if (depth >= flames->open.count || flames->open.items[depth].length != length ||
		    memcmp(flames->open.items[depth].name, name, length) != 0) {
			enum box_kind kind = depth < line->key_frames                ? BOX_KEY
					     : frames - depth <= line->kernel_frames ? BOX_KERNEL
										     : BOX_USER;

			close_boxes(flames, depth, start);
			VECTOR_ADD(flames->open,
				   (struct box){ name, length, depth + 1, kind,
						 .start = { start[BEFORE], start[AFTER] } });
		}
		name += length + 1;
	}
	close_boxes(flames, depth, start);
}

static void add_weight(uint64_t *sum, const struct folded_line *line)
{
	sum[BEFORE] += line->weight_before;
	sum[AFTER] += line->weight;
}

void flames_lay_out(struct flames *flames, const struct report *before, const struct report *after)
{
	const struct report *reports[SIDES] = { before, after };
	const struct folded *folded = &flames->folded;
	uint64_t start[SIDES] = { 0 };

	*flames = (struct flames){ .folded = before ? folded_of_change(before, after)
						    : folded_of_report(after),
				   .is_change = before };
	for (size_t i = 0; i < folded->lines.count; i++)
		add_weight(flames->total, &folded->lines.items[i]);
	for (int side = 0; side < SIDES; side++)
		if (reports[side] && flames->total[side])
			flames->weighed[side] =
				&reports[side]->rows->layout->columns[folded_weight_column(
					reports[side])];
	if (!flames->total[BEFORE] && !flames->total[AFTER])
		return;
	VECTOR_ADD(flames->boxes,
		   (struct box){ "all", strlen("all"), .kind = BOX_KEY,
				 .weight = { flames->total[BEFORE], flames->total[AFTER] } });
	for (size_t i = 0; i < folded->lines.count; add_weight(start, &folded->lines.items[i++]))
		add_line(flames, &folded->lines.items[i], start);
	close_boxes(flames, 0, start);
}

void flames_free(struct flames *flames)
{
	free(flames->open.items);
	free(flames->boxes.items);
	folded_free(&flames->folded);
}
