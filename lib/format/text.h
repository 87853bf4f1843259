/* The parts of a text report. */
#pragma once

#include "base/units.h"
#include "format/aligned.h"

/* A bar for each power of two. */
void text_histogram(const struct printer *printer, const struct hist *hist, enum unit unit);

/* The columns of a layout that have headers, and one row's cells for them. */
void text_add_columns(struct aligned *table, const struct layout *layout, bool names_only);
void text_add_cells(struct aligned *table, const struct row *row, bool names_only);

/* A blank line, the title unless NULL, and the rows with their stacks. Nothing if it is empty. */
void text_table(const struct printer *printer, const struct table *table, const char *title);

/* The largest items of the rows' lists, such as who was to blame. */
void text_details(const struct printer *printer, const char *title, const struct table *rows);

/* A map of the total on one line, for when rows that add to it were cut. */
void text_maps_of_total(const struct printer *printer, const struct row *total);

/* An item of one of the row's lists, in words. The caller frees them. */
char *text_describe(const struct row *row, const struct row *item);

/* The largest item of the row's lists, in words, or NULL. The caller frees it. */
char *text_main_detail(const struct row *row);
