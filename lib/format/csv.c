/* RFC 4180. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "format/format.h"
#include "format/json.h"

static void write_text(FILE *out, const char *text)
{
	char first = text[strspn(text, " ")];
	bool formula = first && strchr("=+-@", first);

	if (!formula && !strpbrk(text, "\",;")) {
		fputs(text, out);
		return;
	}
	/* A spreadsheet would run the name as a formula, quoted or not. */
	fputs(formula ? "\"'" : "\"", out);
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

void csv_write_text(FILE *out, const char *text)
{
	write_text(out, text);
}

static void write_json(FILE *out, json_t *value)
{
	fputc(',', out);
	if (json_is_string(value) || json_is_null(value)) {
		write_text(out, json_is_null(value) ? "" : json_string_value(value));
		json_decref(value);
	} else if (json_is_array(value) || json_is_object(value)) {
		char *text = json_to_text(value);

		write_text(out, text);
		free(text);
	} else {
		json_write(out, value);
	}
}

static bool is_flattened(const struct column *column)
{
	return column->role == ROLE_DIST && !(column->flags & BUCKETS_ONLY);
}

static void write_hist(FILE *out, const struct hist *hist)
{
	for (size_t i = 0; i < SAVED_STATISTICS; i++) {
		uint64_t value;

		fputc(',', out);
		if (hist && hist_statistic(hist, saved_statistics[i], &value))
			fprintf(out, "%" PRIu64, value);
	}
	write_json(out, hist ? json_of_buckets(hist) : json_null());
}

static void write_header(FILE *out, const struct layout *layout)
{
	fputs(layout_find(layout, "start") < 0 ? "start" : "window_start", out);
	for (int i = 0; i < layout->shown_count; i++) {
		const struct column *column = &layout->columns[layout->shown[i]];

		if (column->flags & TEXT_ONLY)
			continue;
		for (size_t s = 0; is_flattened(column) && s < SAVED_STATISTICS; s++)
			fprintf(out, ",%s_%s", column->name, statistic_names[saved_statistics[s]]);
		fprintf(out, ",%s%s", column->name, is_flattened(column) ? "_buckets" : "");
	}
	fputs(",window_ns\r\n", out);
}

static void write_row(FILE *out, const struct report *report, const struct row *row)
{
	fputs(show_timestamp(report->start_ns).text, out);
	for (int i = 0; i < row->layout->shown_count; i++) {
		int number = row->layout->shown[i];
		const struct column *column = &row->layout->columns[number];

		if (column->flags & TEXT_ONLY)
			continue;
		if (is_flattened(column))
			write_hist(out, row_has(row, number) ? row->values[number].hist : NULL);
		else
			write_json(out, json_of_value(row, number));
	}
	fprintf(out, ",%" PRIu64 "\r\n", report->duration_ns);
}

void format_csv(struct printer *printer, const struct report *report)
{
	const struct table *table = report_table(report, printer->table);

	if (!printer->reports)
		write_header(printer->out, table->layout);
	for (size_t i = 0; i < table->rows.count; i++)
		write_row(printer->out, report, table->rows.items[i]);
}
