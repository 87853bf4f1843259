/* A table of words, aligned and made to fit the page. */
#pragma once

#include "format/format.h"

struct aligned_column {
	const char *header;
	bool is_name;   /* aligned left, and shortened if need be */
	bool is_detail; /* dropped rather than let the table overflow */
	size_t least_width;
	size_t width;
	bool dropped;
};

/* All zero is empty. Add the columns, then the cells row by row. */
struct aligned {
	VECTOR(struct aligned_column) columns;
	struct strings cells;
	bool without_header;
	bool keeps_spaces;  /* for cells that go to HTML */
	bool last_may_wrap; /* a long last cell goes on a line of its own, instead of being cut */
};

void aligned_add_column(struct aligned *table, struct aligned_column column);

/* NULL or empty prints as "-". */
void aligned_add_cell(struct aligned *table, const char *text);

/* Prints and frees it. */
void aligned_print(struct aligned *table, const struct printer *printer);

/* Prints one line, bold on a terminal. */
void print_heading(const struct printer *printer, const char *format, ...) PRINTF_LIKE(2);
