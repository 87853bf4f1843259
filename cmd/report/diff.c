#include "cmd/report/diff.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "format/json.h"
#include "saved/rates.h"

#define UNEQUAL_LENGTHS 1.1

/* These follow the columns that name the row. */
enum {
	LINE_FIELD,
	LINE_BEFORE,
	LINE_AFTER,
	LINE_CHANGE,
	LINE_SHARE,
	LINE_SHOWN,
	LINE_UNIT,
	LINE_COLUMNS
};

static int line_column(const struct row *line, int column)
{
	return line->layout->count - LINE_COLUMNS + column;
}

static enum unit unit_of_line(const struct row *line)
{
	return (enum unit)row_number(line, line_column(line, LINE_UNIT));
}

#define FIGURE .role = ROLE_GAUGE, .unit = UNIT_REAL, .unit_in = unit_of_line

static const struct column line_columns[LINE_COLUMNS + 1] = {
	[LINE_FIELD] = { .name = "field", .header = "FIELD" },
	[LINE_BEFORE] = { .name = "before", .header = "BEFORE", FIGURE },
	[LINE_AFTER] = { .name = "after", .header = "AFTER", FIGURE },
	[LINE_CHANGE] = { .name = "change", FIGURE },
	[LINE_SHARE] = { .name = "change_pct", .role = ROLE_GAUGE, .unit = UNIT_PERCENT },
	[LINE_SHOWN] = { .name = "shown",
			 .header = "CHANGE",
			 .role = ROLE_LABEL,
			 .flags = TEXT_ONLY },
	[LINE_UNIT] = { .name = "shown_unit",
			.role = ROLE_LABEL,
			.unit = UNIT_ID,
			.flags = TEXT_ONLY },
};

/* One row on both sides. Either may be NULL. */
struct pair {
	const struct row *before;
	const struct row *after;
	long double weight;
	size_t position;
};

struct word show_change(long double before, long double after)
{
	struct word word = { "new" };
	double ratio = before > 0 ? (double)(after / before) : 0;

	if (before == after)
		return (struct word){ "0%" };
	if (ratio >= 3)
		snprintf(word.text, sizeof(word.text), "x%.32s", show_real(ratio).text);
	else if (before > 0)
		snprintf(word.text, sizeof(word.text), "%+.1f%%", 100 * (ratio - 1));
	return word;
}

/* A row that is absent counted nothing, and has no percentiles or levels. */
static bool read_side(const struct row *row, const struct row *other, const struct field *field,
		      long double *value)
{
	*value = 0;
	if (row)
		return field_read(row, field, value);
	if (!other || !row_has(other, field->column))
		return false;

	const struct column *column = &other->layout->columns[field->column];

	return (column->role == ROLE_DIST
			? field->statistic <= STAT_SUM
			: column->role != ROLE_GAUGE || column_rule(column) == GAUGE_RATE);
}

static bool is_for_people(const struct diff *diff)
{
	enum format format = diff->after->request->settings->format;

	return format == FORMAT_TEXT || format == FORMAT_HTML;
}

static void name_line(const struct diff *diff, struct row *line, const struct row *row)
{
	for (int i = 0; i < line_column(line, LINE_FIELD); i++)
		if (diff->columns[i].unit == UNIT_TEXT)
			row_set_text(line, i, row_text(row, diff->sources[i]));
		else if (row_has(row, diff->sources[i]))
			row_set(line, i, row_number(row, diff->sources[i]));
}

static void add_line(const struct diff *diff, struct table *table, const struct pair *pair,
		     const struct field *field, const char *suffix)
{
	const struct row *row = pair->after ? pair->after : pair->before;
	const struct column *column = &row->layout->columns[field->column];
	long double before, after;
	bool had = read_side(pair->before, pair->after, field, &before);
	bool has = read_side(pair->after, pair->before, field, &after);

	if ((!had && !has) || (is_for_people(diff) && before == after))
		return;

	struct row *line = row_new(table->layout);
	char *name = xasprintf("%s%s%s", column->name, *suffix ? "." : "", suffix);
	int first = line_column(line, LINE_FIELD);

	name_line(diff, line, row);
	row_set_text(line, first + LINE_FIELD, name);
	row_set(line, first + LINE_UNIT,
		column->unit_in ? row_unit(row, field->column) : field_unit(row->layout, field));
	if (had)
		row_set_real(line, first + LINE_BEFORE, (double)before);
	if (has)
		row_set_real(line, first + LINE_AFTER, (double)after);
	if (had && has)
		row_set_real(line, first + LINE_CHANGE, (double)(after - before));
	if (had && has && (before > 0 || before == after))
		row_set_real(line, first + LINE_SHARE,
			     before > 0 ? (double)(100 * (after - before) / before) : 0);
	row_set_text(line, first + LINE_SHOWN,
		     !pair->after    ? "gone"
		     : !pair->before ? "new"
		     : had && has    ? show_change(before, after).text
				     : NULL);
	table_append(table, line);
	free(name);
}

static void add_items(const struct diff *diff, struct table *table, const struct pair *pair,
		      int number)
{
	const struct row *sides[] = { pair->after, pair->before };
	const struct table *seen = NULL;

	for (size_t side = 0; side < COUNT_OF(sides); side++) {
		if (!sides[side] || !row_has(sides[side], number))
			continue;

		const struct table *map = sides[side]->values[number].table;

		for (size_t i = 0; i < map->rows.count; i++) {
			const struct row *item = map->rows.items[i];
			struct field field = { .column = number };

			if (snprintf(field.item, sizeof(field.item), "%s", row_text(item, 0)) <
				    (int)sizeof(field.item) &&
			    !(seen && table_find(seen, item)))
				add_line(diff, table, pair, &field, field.item);
		}
		seen = map;
	}
}

static void add_lines(const struct diff *diff, struct table *table, const struct pair *pair)
{
	const struct layout *layout = (pair->after ? pair->after : pair->before)->layout;
	/* A total is short, and for scripts nothing is too long. */
	bool shows_all = table != diff->report.rows || !is_for_people(diff);

	for (int i = 0; i < layout->shown_count; i++) {
		int number = layout->shown[i];
		const struct column *column = &layout->columns[number];

		if (column->flags & (TEXT_ONLY | BUCKETS_ONLY) || column->unit == UNIT_TIME ||
		    (diff->goes_by_time && is_for_people(diff) &&
		     rates_counts_samples(diff->after->rules, column)))
			continue;
		if (column->role == ROLE_MAP)
			add_items(diff, table, pair, number);
		if ((column->role == ROLE_SUM || column->role == ROLE_GAUGE) &&
		    (shows_all || column->header))
			add_line(diff, table, pair, &(struct field){ .column = number }, "");
		for (int s = STAT_SUM; column->role == ROLE_DIST && s < STATISTICS; s++)
			if (shows_all || column->statistics[s])
				add_line(diff, table, pair,
					 &(struct field){ .column = number,
							  .statistic = (enum statistic)s },
					 statistic_names[s]);
	}
}

static struct pair pair_of(const struct diff *diff, const struct row *before,
			   const struct row *after, size_t position)
{
	const struct merge *ranked =
		diff->after->report.rows->rows.count ? diff->after : diff->before;
	struct field ranking = ranked->ranking, *field = &ranking;
	struct pair pair = { before, after, 0, position };
	long double old, new;

	if (diff->goes_by_time && !ranked->request->settings->sort)
		ranking.column =
			layout_find(ranked->report.rows->layout, ranked->rules->times[0].time);
	if (field->column >= 0 &&
	    !column_names_row(&ranked->report.rows->layout->columns[field->column])) {
		read_side(before, after, field, &old);
		read_side(after, before, field, &new);
		pair.weight = fabsl(new - old);
	}
	/* Waits for work change with the load, and would bury what it did. */
	if (ranked->rules->is_idle && !ranked->request->settings->sort &&
	    ranked->rules->is_idle(after ? after : before))
		pair.weight = -1;
	return pair;
}

static int most_changed_first(const void *left, const void *right)
{
	const struct pair *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : COMPARE(a->position, b->position);
}

static void add_rows(struct diff *diff, size_t top)
{
	const struct table *before = diff->before->report.rows, *after = diff->after->report.rows;
	struct table *lines = diff->report.rows;
	VECTOR(struct pair) pairs = { 0 };

	for (size_t i = 0; i < after->rows.count; i++)
		VECTOR_ADD(pairs, pair_of(diff, table_find(before, after->rows.items[i]),
					  after->rows.items[i], pairs.count));
	for (size_t i = 0; i < before->rows.count; i++)
		if (!table_find(after, before->rows.items[i]))
			VECTOR_ADD(pairs, pair_of(diff, before->rows.items[i], NULL, pairs.count));
	sort_items(pairs.items, pairs.count, sizeof(struct pair), most_changed_first);
	for (size_t i = 0, shown = 0; i < pairs.count; i++) {
		size_t count = lines->rows.count;

		add_lines(diff, lines, &pairs.items[i]);
		if (lines->rows.count == count || ++shown <= top)
			continue;
		while (lines->rows.count > count)
			row_free(lines->rows.items[--lines->rows.count]);
		lines->omitted++;
	}
	free(pairs.items);
}

static void lay_out(struct diff *diff)
{
	const struct merge *model = diff->after->grouping.is_settled ? diff->after : diff->before;
	const struct layout *layout = model->report.rows->layout;

	for (int i = 0; i < layout->shown_count; i++) {
		struct column column = layout->columns[layout->shown[i]];

		if (!column_names_row(&column) ||
		    (column.role == ROLE_LABEL && column.flags & NOT_IN_PROM && column.header))
			continue;
		diff->sources[diff->name_count] = layout->shown[i];
		diff->columns[diff->name_count++] = column;
	}
	assert(diff->name_count + LINE_COLUMNS <= MAX_COLUMNS);
	memcpy(diff->columns + diff->name_count, line_columns, sizeof(line_columns));
	diff->shapes[0] = (struct shape){ .name = "rows",
					  .title = "Rows, those that changed most first",
					  .columns = diff->columns };
	diff->shapes[1] =
		(struct shape){ .name = "totals", .title = "The total", .columns = line_columns };
	for (int i = 0; i < (model->report.total ? 2 : 1); i++) {
		diff->layouts[i] = layout_of_shape(&diff->shapes[i]);
		report_add_table(&diff->report, diff->layouts[i]);
	}
}

static void add_side(struct diff *diff, const char *name, const struct merge *merge)
{
	const struct report *side = &merge->report;

	json_object_set_new(diff->report.extra, name,
			    json_pack("{so so so ss sI}", "host", json_of_text(side->host),
				      "kernel", json_of_text(side->kernel), "target",
				      json_of_text(side->target), "start",
				      show_timestamp(side->start_ns).text, "duration_ns",
				      (json_int_t)(side->duration_ns & INT64_MAX)));
	for (size_t i = 0; i < side->notes.count; i++)
		report_note(&diff->report, "%s: %s", name, side->notes.items[i]);
	if (side->rows->omitted)
		report_note(&diff->report,
			    "%s: saved with --top, so a row that seems absent may have been cut",
			    name);
	for (int i = 0; i < LOSS_REASONS; i++)
		diff->report.lost[i] += side->lost[i];
}

static void note_unequal_sides(struct diff *diff)
{
	uint64_t before_ns = diff->before->report.duration_ns,
		 after_ns = diff->after->report.duration_ns;
	size_t before_hosts = hosts_count(&diff->before->hosts),
	       after_hosts = hosts_count(&diff->after->hosts);

	if ((double)before_ns > UNEQUAL_LENGTHS * (double)after_ns ||
	    (double)after_ns > UNEQUAL_LENGTHS * (double)before_ns)
		report_note(&diff->report, "counts and sums are of %s before and of %s after",
			    show_ns(before_ns).text, show_ns(after_ns).text);
	if (diff->goes_by_time)
		report_note(
			&diff->report,
			"the sides were sampled at different rates, so compare %s and not samples",
			diff->after->rules->times[0].time);
	if (rates_of_percentiles_differ(diff->before, diff->after))
		report_note(&diff->report,
			    "the sides were sampled at different rates, and a faster "
			    "one sees higher peaks");
	if (before_hosts != after_hosts)
		report_note(&diff->report, "the number of hosts is %zu before and %zu after",
			    before_hosts, after_hosts);
}

static int check_alike(const struct merge *before, const struct merge *after, struct error *error)
{
	const struct grouping *old = &before->grouping, *new = &after->grouping;

	if (before->command != after->command)
		return fail(error, STATUS_USAGE, "a report of %s cannot be compared with one of %s",
			    before->command->name, after->command->name);
	if (!old->is_settled || !new->is_settled ||
	    (old->by == new->by && old->by_host == new->by_host))
		return 0;
	fail(error, STATUS_USAGE, "the two sides were saved with different keys");
	return error_advise(error, "Give --by with keys that both have.");
}

struct diff *diff_new(const struct merge *before, const struct merge *after, size_t top,
		      struct error *error)
{
	if (check_alike(before, after, error))
		return NULL;

	struct diff *diff = xcalloc(1, sizeof(*diff));
	const struct report *latest = &after->report;

	diff->before = before;
	diff->after = after;
	diff->goes_by_time = rates_differ(before, after);
	diff->report = (struct report){
		.command = "diff",
		.host = latest->host,
		.kernel = latest->kernel,
		.target = latest->target,
		.style = { .title = latest->style.title, .nothing = "Neither side has any rows." },
		.start_ns = latest->start_ns,
		.duration_ns = latest->duration_ns,
		.ended = latest->ended,
		.extra = json_pack("{ss}", "of", latest->command),
	};
	table_sort(before->report.rows, &before->ranking);
	table_sort(latest->rows, &after->ranking);
	lay_out(diff);
	add_side(diff, "before", before);
	add_side(diff, "after", after);
	note_unequal_sides(diff);
	if (latest->total)
		add_lines(diff, diff->report.tables[1],
			  &(struct pair){ .before = before->report.total, .after = latest->total });
	add_rows(diff, top);
	return diff;
}

void diff_free(struct diff *diff)
{
	if (!diff)
		return;
	report_clear(&diff->report);
	layout_free(diff->layouts[0]);
	layout_free(diff->layouts[1]);
	free(diff);
}
