/* The HTML page of a finished collection: the verdict, and then a section for each command. */
#pragma once

#include "html/plot.h"
#include "saved/collection.h"

void page_write(FILE *out, struct collection *collection);

/* The distribution that the command's text draws, or -1. */
int drawn_column(const struct report *report);

/* The rest is for page.c and its neighbours. */

/* The report's first table of findings, or NULL. Any further ones are of less weight. */
const struct table *findings_of(const struct report *report);

/* When there was any finding. The caller frees the items. */
struct periods page_finding_periods(const struct collection *collection);
void page_write_findings(FILE *out, const struct merge *merge);
void page_plot_times(FILE *out, const struct merge *merge, int drawn, const struct periods *marks);
