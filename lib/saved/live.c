#include "saved/live.h"

#include <stdlib.h>
#include <string.h>

#include "saved/long_tables.h"
#include "saved/page.h"

struct collection *live_page_new(const struct settings *settings)
{
	struct collection *page = collection_new(
		&(struct merge_request){ .settings = settings, .most_rows = settings->max_rows });

	/* The run has seen to it. */
	page->settings.strict = false;
	return page;
}

int live_page_add(struct collection *page, const char *json, size_t size, struct error *error)
{
	uint64_t lines;
	json_t *value = long_tables_parse(json, size, &lines, error);
	int result = value ? collection_add(page, value, NULL, error) : -1;

	json_decref(value);
	if (!result)
		return 0;
	error->status = STATUS_FAILED;
	return error_prefix(error, "cannot put the report on the page");
}

int live_page_add_report(struct collection *page, const struct report *report, const char *order,
			 struct error *error)
{
	char *json;
	size_t size;
	struct printer line = { .out = memory_stream(&json, &size) };

	format_json(&line, report);
	memory_stream_close(line.out);

	/* The merge orders by samples itself, or by their time if the rate has changed. */
	if (!page->settings.sort && order && strcmp(order, "samples") != 0)
		page->settings.sort = order;

	int result = live_page_add(page, json, size, error);

	free(json);
	if (!result && page->merges.count == 1)
		page->merges.items[0]->report.style = report->style;
	return result;
}

int live_page_write(struct collection *page, FILE *out, struct error *error)
{
	if (collection_finish(page, error))
		return -1;
	page_write(out, page);
	return 0;
}

void live_page_free(struct collection *page)
{
	collection_free(page);
}
