/*
 * `-f html` on a measuring command. Its reports take the path of saved ones, as JSON, so the page
 * is the one that `rztool report` would make of them.
 */
#pragma once

#include "probe/settings.h"

struct collection;

struct collection *live_page_new(const struct settings *settings);

/* Adds one report, as the line that --json would write. It may hold `findings` and `reports`. */
int live_page_add(struct collection *page, const char *json, size_t size, struct error *error);

/* The same for a report in memory. The page takes over its style, and sorts by `order`. */
int live_page_add_report(struct collection *page, const struct report *report, const char *order,
			 struct error *error);

/* Once, after the last report. */
int live_page_write(struct collection *page, FILE *out, struct error *error);
void live_page_free(struct collection *page);
