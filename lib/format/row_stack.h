/* The stack of a row, which may be spread over a user's and a kernel's column. */
#pragma once

#include "report/table.h"

/* The column that the formats for stacks use unless another is asked for; -1 if there is none. */
int usual_stack_column(const struct column *columns, int count);

/* The keys that give a row a stack. */
unsigned int stack_keys(const struct column *columns, int count);

bool layout_shows_stack(const struct layout *layout);

struct row_stack {
	char *frames;         /* "root;leaf", or NULL for none; the caller frees it */
	size_t kernel_frames; /* at its end */
};

struct row_stack row_stack(const struct row *row);

size_t count_frames(const char *frames);
