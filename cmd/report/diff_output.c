/* A diff in each format, and its limits. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "format/flame_graph.h"
#include "format/text.h"
#include "html/flames.h"
#include "html/frame.h"
#include "html/plot.h"
#include "report/condition.h"
#include "cmd/report/diff.h"
#include "saved/page.h"

#define NO_CHANGE "Nothing changed."

static int parse_change(const struct layout *layout, const char *expression,
			struct condition *condition, struct error *error)
{
	const char *bound;
	char *name;

	if (condition_split(expression, condition, &name, &bound, error))
		return -1;

	int result = field_parse(layout, name, &condition->field, error);

	free(name);
	if (result)
		return -1;
	bound += strspn(bound, " ");

	bool is_fall = *bound == '-';

	bound += is_fall || *bound == '+';
	/* With a percent sign it is a share of what was, even for a field in percent. */
	enum unit unit = field_unit(layout, &condition->field);

	result = condition_parse_bound(condition, bound,
				       strchr(bound, '%')     ? UNIT_PERCENT
				       : unit == UNIT_PERCENT ? UNIT_REAL
							      : unit,
				       error);
	condition->bound *= is_fall ? -1 : 1;
	return result;
}

int diff_check_condition(struct diff *diff, const char *expression, bool *tripped,
			 struct error *error)
{
	const struct row *old = diff->before->report.total, *new = diff->after->report.total;
	long double before, after;
	struct condition condition;

	if (!new)
		return fail(error, STATUS_USAGE,
			    "--fail-if with --diff compares totals, and %s has none",
			    diff->after->command->name);
	if (parse_change(new->layout, expression, &condition, error))
		return error_prefix(error, "--fail-if");
	if (!field_read(old, &condition.field, &before) ||
	    !field_read(new, &condition.field, &after))
		return fail(error, STATUS_UNSUPPORTED,
			    "--fail-if '%s': that field is not known on both sides", expression);

	long double change = after - before;

	if (condition.unit == UNIT_PERCENT && change != 0)
		change = before > 0 ? 100 * change / before : INFINITY;
	if (condition_is_passed(&condition, change)) {
		report_note(&diff->report, "--fail-if '%s' tripped at %s", expression,
			    show_change(before, after).text);
		*tripped = true;
	}
	return 0;
}

static bool has_changes(const struct report *report)
{
	return report->rows->rows.count ||
	       (report->table_count > 1 && report->tables[1]->rows.count);
}

static void print_side(const struct printer *printer, const char *name, const struct report *side)
{
	print_heading(&(struct printer){ .out = printer->out, .width = printer->width },
		      "%-7s %s from %s, %s", name, show_ns(side->duration_ns).text,
		      show_time_of_day(side->start_ns, 0).text, side->target);
}

static void print_diff(const struct printer *printer, const struct diff *diff)
{
	const struct report *report = &diff->report;

	print_heading(printer, "%s: what changed", report->style.title);
	print_side(printer, "Before:", &diff->before->report);
	print_side(printer, "After:", &diff->after->report);
	if (!has_changes(report))
		fputs("\n" NO_CHANGE "\n", printer->out);
	for (size_t i = report->table_count; i--;)
		text_table(printer, report->tables[i], report->tables[i]->layout->title);
}

static void plot_sides(FILE *out, const struct report *before, const struct report *after)
{
	int drawn = drawn_column(after);
	struct hist range = { 0 };

	if (drawn < 0 || !row_has(before->total, drawn) || !row_has(after->total, drawn))
		return;

	enum unit unit = after->total->layout->columns[drawn].unit;

	hist_merge(&range, before->total->values[drawn].hist);
	hist_merge(&range, after->total->values[drawn].hist);
	plot_histogram_within(out, "Before", before->total->values[drawn].hist, unit, &range);
	plot_histogram_within(out, "After", after->total->values[drawn].hist, unit, &range);
	hist_free(&range);
}

static void write_html(FILE *out, const struct diff *diff)
{
	const struct report *report = &diff->report;
	char *title = xasprintf("%s: what changed", report->style.title);

	html_begin(out, title);
	html_window(out, "Before: ", &diff->before->report);
	html_window(out, "After: ", &diff->after->report);
	html_notes(out, report);
	if (!has_changes(report))
		html_element(out, "p", NO_CHANGE);
	plot_sides(out, &diff->before->report, &diff->after->report);
	plot_flames_of_change(out, &diff->before->report, &diff->after->report);
	for (size_t i = report->table_count; i--;)
		html_table(out, report->tables[i]->layout->title, report->tables[i]);
	html_end(out);
	free(title);
}

void diff_write(struct printer *printer, enum format format, struct diff *diff)
{
	if (format == FORMAT_TEXT)
		print_diff(printer, diff);
	else if (format == FORMAT_HTML)
		write_html(printer->out, diff);
	else if (format == FORMAT_SVG)
		format_svg_of_change(printer, &diff->before->report, &diff->after->report,
				     &diff->report);
	else
		format_report(printer, format, NULL, &diff->report);
}
