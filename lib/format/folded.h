/* Stacks as lines of "root;caller;leaf WEIGHT", from which a flame graph is drawn. */
#pragma once

#include "format/format.h"

struct folded_line {
	char *frames;
	size_t key_frames;    /* at its start: the process, the cgroup and the like */
	size_t kernel_frames; /* at its end; SIZE_MAX for all but the keys */
	uint64_t weight;
};

/* All zero is empty. */
struct folded {
	VECTOR(struct folded_line) lines;
};

/* The first of these columns that holds a stack, shown or not; -1 if none does. */
int stack_column_among(const struct column *columns, int first, int count);

/* Which column the frames of a report weigh. */
int folded_weight_column(const struct report *report);

/* The row's other keys become the outermost frames. `stack` is clean text, or NULL. */
void folded_add(struct folded *folded, const struct row *row, const char *stack,
		size_t kernel_frames, uint64_t weight);

/* Sorts the lines frame by frame, and merges equal ones. */
void folded_settle(struct folded *folded);

/* Settled. */
struct folded folded_of_report(const struct report *report);
void folded_write(const struct folded *folded, FILE *out);
void folded_free(struct folded *folded);

/* For `style.plot`: the flame graph without its script, or nothing if the rows have no stacks. */
void flame_graph_plot(FILE *out, const struct report *report);
