/* The HTML page of a finished collection: findings, and then a section for each command. */
#pragma once

#include "base/units.h"
#include "saved/collection.h"

void page_write(FILE *out, struct collection *collection);

/* For page.c and its neighbours. */
#define FINDINGS "findings"

void page_list_findings(FILE *out, const struct merge *merge);
void page_plot_times(FILE *out, const struct merge *merge, int drawn);

/* The name without the suffix of its unit, as words. */
struct word column_words(const struct column *column);

/* The distribution that the command's text draws, or -1. */
int drawn_column(const struct report *report);
