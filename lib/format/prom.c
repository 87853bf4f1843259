/* The Prometheus text format. Names come from the columns, in base units. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/format.h"
#include "bpf/abi/grid.h"

/* The rows of one metric family, each with its labels. */
struct series {
	const struct row *row;
	char *labels;
};

struct series_list {
	struct series *items;
	size_t count;
	size_t capacity;
};

static void write_escaped(FILE *out, const char *text, const char *special)
{
	for (; *text; text++) {
		if (strchr(special, *text))
			fputc('\\', out);
		fputc(*text, out);
	}
}

static char *labels_of(const struct row *row, const char *outer, const char *prefix)
{
	char *labels;
	size_t size;
	FILE *out = memory_stream(&labels, &size);

	fputs(outer, out);
	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		if (!column_names_row(column) || column->flags & (TEXT_ONLY | NOT_IN_PROM) ||
		    !row_has(row, number) || column->unit == UNIT_TIME)
			continue;
		fprintf(out, "%s%s%s%s=\"", ftell(out) ? "," : "", prefix, *prefix ? "_" : "",
			column->name);
		if (column->unit == UNIT_TEXT)
			write_escaped(out, row_text(row, number), "\\\"");
		else if (column->unit == UNIT_BOOL)
			fputs(row_number(row, number) ? "true" : "false", out);
		else
			fputs(show_count(row_number(row, number)).text, out);
		fputc('"', out);
	}
	memory_stream_close(out);
	return labels;
}

/* A family has one unit, so a column with several makes a family of each. */
static const char *const unit_suffixes[] = {
	[UNIT_COUNT] = "",
	[UNIT_NS] = "_seconds",
	[UNIT_BYTES] = "_bytes",
	[UNIT_PERCENT] = "_ratio",
};

static char *metric_name(const char *prefix, const struct column *column, enum unit unit)
{
	const char *name = column->name;
	int length = (int)strlen(name);

	/* A sum gets that word as its suffix. */
	if (column->unit_in && strcmp(name, "total") == 0)
		return xasprintf("%s%s", prefix,
				 unit == UNIT_COUNT ? "_events" : unit_suffixes[unit]);
	if (column->unit_in)
		return xasprintf("%s_%s%s", prefix, name, unit_suffixes[unit]);
	if (text_ends_with(name, "_at"))
		return xasprintf("%s_%.*s_timestamp_seconds", prefix, length - 3, name);
	if (text_ends_with(name, "_ns"))
		return xasprintf("%s_%.*s_seconds", prefix, length - 3, name);
	if (text_ends_with(name, "_pct"))
		return xasprintf("%s_%.*s_ratio", prefix, length - 4, name);
	return xasprintf("%s_%s", prefix, name);
}

static void write_family(FILE *out, const char *name, const char *suffix, const char *type,
			 const char *help)
{
	fprintf(out, "# HELP %s%s ", name, suffix);
	write_escaped(out, help, "\\");
	fprintf(out, "\n# TYPE %s%s %s\n", name, suffix, type);
}

static struct word in_base_unit(uint64_t value, enum unit unit)
{
	struct word word = show_count(value);

	if (unit == UNIT_NS || unit == UNIT_TIME)
		snprintf(word.text, sizeof(word.text), "%" PRIu64 ".%09" PRIu64, value / NS_PER_S,
			 value % NS_PER_S);
	return word;
}

static void write_sample(FILE *out, const char *name, const char *suffix, const char *labels,
			 const char *value)
{
	fprintf(out, *labels ? "%s%s{%s} %s\n" : "%s%s%s %s\n", name, suffix, labels, value);
}

/*
 * One bucket per power of two, the same in every series. A bound is one below the power, because
 * `le` includes it and the grid's buckets do not.
 */
static void write_hist(FILE *out, const char *name, const char *labels, const struct hist *hist,
		       enum unit unit)
{
	unsigned int first = unit == UNIT_NS ? 8 : 1, last = unit == UNIT_NS ? 36 : 32;
	const char *comma = *labels ? "," : "";
	uint64_t below = 0;
	size_t next = 0;

	for (unsigned int bit = first; bit <= last; bit++) {
		uint64_t bound = (UINT64_C(1) << bit) - 1;

		for (; next < hist->buckets.count &&
		       grid_low(hist->buckets.items[next].index) <= bound;
		     next++)
			below += hist->buckets.items[next].count;
		fprintf(out, "%s_bucket{%s%sle=\"%s\"} %" PRIu64 "\n", name, labels, comma,
			in_base_unit(bound, unit).text, below);
	}
	fprintf(out, "%s_bucket{%s%sle=\"+Inf\"} %" PRIu64 "\n", name, labels, comma, hist->count);
	write_sample(out, name, "_sum", labels, in_base_unit(hist->sum, unit).text);
	write_sample(out, name, "_count", labels, show_count(hist->count).text);
}

static void write_column(FILE *out, const char *prefix, const struct column *column, int number,
			 enum unit unit, const struct series_list *list)
{
	const char *suffix = column->role == ROLE_SUM ? "_total" : "";
	char *name = metric_name(prefix, column, unit);
	bool announced = false;

	for (size_t i = 0; i < list->count; i++) {
		const struct series *series = &list->items[i];
		union value value = series->row->values[number];
		struct word word = in_base_unit(value.number, unit);

		if (!row_has(series->row, number) || row_unit(series->row, number) != unit)
			continue;
		if (!announced)
			write_family(out, name, suffix,
				     column->role == ROLE_DIST ? "histogram"
				     : *suffix                 ? "counter"
							       : "gauge",
				     column->help);
		announced = true;
		if (column->role == ROLE_DIST) {
			write_hist(out, name, series->labels, value.hist, column->unit);
			continue;
		}
		if (unit_is_real(column->unit))
			snprintf(word.text, sizeof(word.text), "%.10g",
				 unit == UNIT_PERCENT ? value.real / 100 : value.real);
		write_sample(out, name, suffix, series->labels, word.text);
	}
	free(name);
}

static void add_series(struct series_list *list, const struct table *table, size_t top,
		       const char *outer, const char *prefix)
{
	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (i < top || row_is_other(row))
			VECTOR_ADD(*list, (struct series){ row, labels_of(row, outer, prefix) });
	}
}

/* Takes the prefix and the list. */
static void write_families(FILE *out, char *prefix, const struct layout *layout,
			   struct series_list *list)
{
	for (int i = 0; i < layout->shown_count; i++) {
		int number = layout->shown[i];
		const struct column *column = &layout->columns[number];
		struct series_list items = { 0 };

		if (column_names_row(column) || column->flags & (TEXT_ONLY | NOT_IN_PROM) ||
		    (column_is_whole_list(column) &&
		     layout_first(layout->items[number], ROLE_KEY) < 0))
			continue;
		if (!column_is_nested(column)) {
			for (size_t unit = 0; column->unit_in && unit < COUNT_OF(unit_suffixes);
			     unit++)
				if (unit_suffixes[unit])
					write_column(out, prefix, column, number, (enum unit)unit,
						     list);
			if (!column->unit_in && column->unit != UNIT_TEXT)
				write_column(out, prefix, column, number, column->unit, list);
			continue;
		}
		for (size_t s = 0; s < list->count; s++)
			if (row_has(list->items[s].row, number))
				add_series(&items, list->items[s].row->values[number].table,
					   SIZE_MAX, list->items[s].labels,
					   column->role == ROLE_LIST ? column->name : "");
		write_families(out, xasprintf("%s_%s", prefix, column->name), layout->items[number],
			       &items);
	}
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i].labels);
	free(list->items);
	free(prefix);
}

static void write_single(FILE *out, const char *prefix, const char *suffix, const char *help,
			 struct word value)
{
	write_family(out, prefix, suffix, text_ends_with(suffix, "_total") ? "counter" : "gauge",
		     help);
	write_sample(out, prefix, suffix, "", value.text);
}

static void write_in_flight(FILE *out, const char *prefix, const struct table *table)
{
	uint64_t count = 0, oldest = 0;

	for (size_t i = 0; i < table->rows.count; i++) {
		const struct row *row = table->rows.items[i];

		if (row_number(row, COL_FINISHED) || row_number(row, COL_IDLE))
			continue;
		count++;
		if (row_number(row, COL_AGE) > oldest)
			oldest = row_number(row, COL_AGE);
	}
	write_single(out, prefix, "_in_flight",
		     "Operations under way, idle waits aside; at most 100.", show_count(count));
	write_single(out, prefix, "_in_flight_oldest_seconds", "The age of the oldest of them.",
		     in_base_unit(oldest, UNIT_NS));
}

void format_prom(struct printer *printer, const struct report *sum, const struct report *latest)
{
	char *prefix = xasprintf("rztool_%s", sum->command);
	FILE *out = printer->out;

	for (size_t i = 0; i < sum->table_count; i++) {
		const struct table *table = sum->tables[i];
		struct series_list list = { 0 };

		if (table == sum->in_flight || table == sum->events ||
		    layout_first(table->layout, ROLE_KEY) < 0)
			continue;
		add_series(&list, table, printer->top, "", "");
		write_families(out,
			       table == sum->rows ? xstrdup(prefix)
						  : xasprintf("%s_%s", prefix, table->layout->name),
			       table->layout, &list);
	}
	/* Its own names, or sum() over a family would count everything twice. */
	if (sum->total) {
		struct series_list list = { 0 };

		VECTOR_ADD(list, (struct series){ sum->total, xstrdup("") });
		write_families(out, xasprintf("%s_all", prefix), sum->total->layout, &list);
	}
	if (latest->in_flight)
		write_in_flight(out, prefix, latest->in_flight);
	write_single(out, prefix, "_measured_seconds_total", "How long rztool has measured.",
		     in_base_unit(sum->duration_ns, UNIT_NS));
	write_family(out, prefix, "_lost_total", "counter",
		     "What could not be recorded, by reason.");
	for (int i = 0; i < LOSS_REASONS; i++)
		fprintf(out, "%s_lost_total{reason=\"%s\"} %" PRIu64 "\n", prefix, loss_names[i],
			sum->lost[i]);
	free(prefix);
}
