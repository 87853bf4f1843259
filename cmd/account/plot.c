/* The plots of `account` in an HTML page. */
#include <stdlib.h>

#include "cmd/account/parts.h"
#include "cmd/account/views.h"
#include "html/plot.h"

#define MOST_PLOTTED 8

/* Takes PARTS values for each bar, and leaves out the parts that no bar has. */
static void plot_parts(FILE *out, const char *title, const char *const *names, size_t count,
		       const double *all)
{
	double *values = xcalloc(count * PARTS, sizeof(*values));
	const char *parts[PARTS];
	int used[PARTS];
	size_t used_count = 0;

	for (int part = 0; part < PARTS; part++) {
		double sum = 0;

		for (size_t bar = 0; bar < count; bar++)
			sum += all[bar * PARTS + part];
		parts[used_count] = part_name(part);
		used[used_count] = part;
		used_count += sum > 0;
	}
	for (size_t bar = 0; bar < count; bar++)
		for (size_t i = 0; i < used_count; i++)
			values[bar * used_count + i] = all[bar * PARTS + used[i]];
	if (used_count)
		plot_bars(out, &(struct bars){ title, UNIT_NS, names, count, parts, used_count,
					       values });
	free(values);
}

static void plot_tail(FILE *out, const struct row *row)
{
	static const char *const names[] = { "median", "slowest 1%" };
	const char *action = row_text(row, COL_ACTION);
	char *title = xasprintf("%s: the tail against the median", action ? action : "(other)");
	char *words = tail_in_words(row);
	double values[2 * PARTS];

	for (int part = 0; part < PARTS; part++) {
		values[part] = part_mean_ns(row, part, COMPARED_MEDIAN);
		values[PARTS + part] = part_mean_ns(row, part, COMPARED_TAIL);
	}
	plot_parts(out, title, names, COUNT_OF(names), values);
	if (words)
		html_element(out, "p", "Compared with the median, %s.", words);
	free(words);
	free(title);
}

void account_plot(FILE *out, const struct report *report)
{
	static const char *const names[] = { "all" };
	double values[PARTS];

	for (int part = 0; part < PARTS; part++)
		values[part] = report->total ? (double)part_ns(report->total, part) : 0;
	plot_parts(out, "Wall time by part", names, 1, values);
	for (size_t i = 0; i < report->rows->rows.count && i < MOST_PLOTTED; i++)
		if (row_number(report->rows->rows.items[i], COL_TAIL_COUNT))
			plot_tail(out, report->rows->rows.items[i]);
}
