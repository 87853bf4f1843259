/* Stacks as lines of "root;caller;leaf WEIGHT", from which a flame graph is drawn. */
#pragma once

#include "format/format.h"

struct folded_line {
	char *frames;
	size_t key_frames;    /* at its start: the process, the cgroup and the like */
	size_t kernel_frames; /* at its end */
	uint64_t weight;
	uint64_t weight_before; /* only in a comparison */
};

/* All zero is empty. */
struct folded {
	VECTOR(struct folded_line) lines;
};

/* Which column the frames of a report weigh. */
int folded_weight_column(const struct report *report);

/* The value of a sum, or the sum of a distribution; 0 for null. */
uint64_t row_weight(const struct row *row, int column);

/* Whether the row has that column, and it tells rows of one stack apart. */
bool is_key_beside_stack(const struct row *row, int number);

/* The row's other keys become the outermost frames. `stack` is clean text, or NULL. */
void folded_add(struct folded *folded, const struct row *row, const char *stack,
		size_t kernel_frames, uint64_t weight);

/* Sorts the lines frame by frame, and merges equal ones. */
void folded_settle(struct folded *folded);

/* Both are settled. */
struct folded folded_of_report(const struct report *report);
struct folded folded_of_change(const struct report *before, const struct report *after);
void folded_write(const struct folded *folded, FILE *out);
void folded_free(struct folded *folded);
