/* The boxes of a flame graph, of one report or of the change between two. */
#pragma once

#include "format/folded.h"

enum box_kind {
	BOX_KEY,
	BOX_USER,
	BOX_KERNEL,
};

/* A graph of one report has only AFTER. */
enum side {
	BEFORE,
	AFTER,
	SIDES,
};

struct box {
	const char *name; /* it ends after `length` */
	size_t length;
	size_t depth;
	enum box_kind kind;
	uint64_t start[SIDES]; /* the weight to its left */
	uint64_t weight[SIDES];
};

struct flames {
	struct folded folded;
	VECTOR(struct box) open;  /* the frames of the latest line, from its root */
	VECTOR(struct box) boxes; /* the first is the root; none if nothing has a weight */
	size_t levels;            /* above the root */
	bool is_change;
	uint64_t total[SIDES];
	const struct column *weighed[SIDES]; /* NULL for a side without weight */
};

/* `before` is NULL for the graph of one report. */
void flames_lay_out(struct flames *flames, const struct report *before, const struct report *after);
void flames_free(struct flames *flames);

/* A weight's share of its side, in percent. */
double flames_share(const struct flames *flames, const uint64_t *weight, enum side side);

/* Its share of the graph's width: the mean over the sides, so that code that has gone shows too. */
double flames_width(const struct flames *flames, const uint64_t *weight);
