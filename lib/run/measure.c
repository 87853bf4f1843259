#include "run/measure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "format/text.h"
#include "report/limit.h"
#include "run/output.h"
#include "run/redraw.h"

/* Notes that carry numbers differ each time; remembering them all would grow without end. */
#define MOST_NOTES_REMEMBERED 64

struct session {
	struct probe *probe;
	const struct settings *settings;
	struct output output;
	struct page page;
	struct report sum; /* for Prometheus */
	VECTOR(struct limit) limits;
	struct strings notes_shown;
	bool tripped;
	bool lost;
};

static int parse_row_limit(struct probe *probe, const char *expression, struct limit *limit,
			   struct error *error)
{
	const char *bound;

	if (limit_split_row(probe->layouts[0], expression, limit, &bound, error))
		return -1;

	const struct column *column = &probe->layouts[0]->columns[limit->field.column];
	enum unit unit = column->unit;

	if (probe->command->need_row(probe, limit->row, column, &unit, error))
		return -1;
	return limit_parse_bound(limit, bound, unit, error);
}

/* A hang ends no event, so no field of the total can catch it. */
static int parse_in_flight_limit(const struct probe *probe, const char *expression,
				 struct limit *limit, struct error *error)
{
	const char *bound;
	char *name;

	if (limit_split(expression, limit, &name, &bound, error))
		return -1;

	bool is_known = probe->command->has_in_flight && strcmp(name, "in_flight.age_ns") == 0;

	free(name);
	if (!is_known)
		return fail(error, STATUS_USAGE, "'%s': %s", expression,
			    probe->command->has_in_flight ? "only in_flight.age_ns can be compared"
							  : "this command has nothing in flight");
	limit->is_of_in_flight = true;
	limit->field.column = COL_AGE;
	return limit_parse_bound(limit, bound, UNIT_NS, error);
}

static int parse_limits(struct session *session, struct error *error)
{
	struct probe *probe = session->probe;

	for (size_t i = 0; i < session->settings->limits.count; i++) {
		const char *expression = session->settings->limits.items[i];
		struct limit limit = { 0 };
		int result = text_starts_with(expression, "in_flight")
				     ? parse_in_flight_limit(probe, expression, &limit, error)
			     : probe->command->need_row
				     ? parse_row_limit(probe, expression, &limit, error)
				     : limit_parse(probe->total_layout, expression, &limit, error);

		VECTOR_ADD(session->limits, limit);
		if (result)
			return error_prefix(error, "--fail-if");
		if (!limit.is_of_in_flight && probe->unmeasured & column_bit(limit.field.column))
			return fail(error, STATUS_UNSUPPORTED,
				    "--fail-if '%s': that field is not measured with these options",
				    expression);
	}
	return 0;
}

static int choose_table(struct session *session, struct error *error)
{
	const struct probe *probe = session->probe;
	const char *name = session->settings->table;
	struct strings known = { 0 };

	session->page.table = name ? name : probe->lists_events ? "events" : "rows";
	for (size_t i = 0; i < probe->layout_count; i++)
		if (strcmp(probe->layouts[i]->name, session->page.table) == 0)
			return 0;
	if (strcmp(session->page.table, "events") == 0 && probe->command->over_unit)
		return fail(error, STATUS_USAGE, "--table events needs --over");
	if (strcmp(session->page.table, "overhead") == 0)
		return fail(error, STATUS_USAGE, "--table overhead needs --overhead");
	for (const struct shape *const *shape = probe->command->tables; shape && *shape; shape++)
		if (strcmp((*shape)->name, session->page.table) == 0)
			return fail(error, STATUS_USAGE, "--table %s needs --%s", name, name);
	for (size_t i = 0; i < probe->layout_count; i++)
		strings_add(&known, probe->layouts[i]->name);
	fail_unknown(error, "table", session->page.table, &known);
	return error_prefix(error, "--table");
}

/* Returns whether it tripped. */
static bool check_limit(struct limit *limit, const struct row *row, struct report *report)
{
	bool is_real = unit_is_real(row->layout->columns[limit->field.column].unit) &&
		       limit->unit != UNIT_BYTES;
	long double value;

	if (!field_read(row, &limit->field, &value))
		return false;
	limit->was_compared = true;
	if (!limit_is_passed(limit, value))
		return false;
	report_note(report, "--fail-if '%s' tripped at %s", limit->expression,
		    is_real || unit_is_real(limit->unit)
			    ? show_real((double)value).text
			    : show_number((uint64_t)value, limit->unit).text);
	return true;
}

static bool check_in_flight(struct limit *limit, struct report *report)
{
	bool has_untimed = false;

	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (row_number(row, COL_IDLE))
			continue;
		if (check_limit(limit, row, report))
			return true;
		has_untimed |= !row_has(row, COL_AGE);
	}
	limit->was_compared |= !has_untimed;
	return false;
}

static void note_if_a_hang_passes(const struct limit *limit, struct report *report)
{
	if (!report->in_flight || limit->unit != UNIT_NS || limit->if_less)
		return;
	for (size_t i = 0; i < report->in_flight->rows.count; i++) {
		const struct row *row = report->in_flight->rows.items[i];

		if (!row_number(row, COL_IDLE) && limit_is_passed(limit, row_number(row, COL_AGE)))
			report_note(report,
				    "--fail-if '%s' sees only what began and ended in the window, "
				    "and something in flight is older; compare in_flight.age_ns to "
				    "catch that",
				    limit->expression);
	}
}

static void check_limits(struct session *session, struct report *report)
{
	for (size_t i = 0; i < session->limits.count; i++) {
		struct limit *limit = &session->limits.items[i];
		bool tripped = false;

		if (limit->is_of_in_flight) {
			tripped = check_in_flight(limit, report);
		} else if (!limit->row) {
			tripped = check_limit(limit, report->total, report);
			if (!tripped)
				note_if_a_hang_passes(limit, report);
			/* An empty distribution was measured, and has no percentiles. */
			limit->was_compared |= row_has(report->total, limit->field.column);
		}
		for (size_t r = 0; limit->row && !tripped && r < report->rows->rows.count; r++)
			tripped = limit_is_of_row(limit, report->rows->rows.items[r]) &&
				  check_limit(limit, report->rows->rows.items[r], report);
		session->tripped |= tripped;
	}
}

/* A limit on what was always null has not been passed: it has not been tested. */
static int check_limits_were_compared(const struct session *session, struct error *error)
{
	for (size_t i = 0; session->page.reports && i < session->limits.count; i++)
		if (!session->limits.items[i].was_compared)
			return fail(error, STATUS_UNSUPPORTED,
				    "--fail-if '%s': that field was not measured in any report",
				    session->limits.items[i].expression);
	return 0;
}

static void note_what_the_format_omits(const struct session *session, struct report *report)
{
	enum format format = session->settings->format;

	if (format != FORMAT_TEXT && !report->rows->rows.count)
		report_note(report, "%s", report->style.nothing);
	for (size_t i = 0; format == FORMAT_CSV && i < report->table_count; i++) {
		const struct table *table = report->tables[i];
		const char *name = table->layout->name;

		if (strcmp(name, session->page.table) != 0 && table->rows.count)
			report_note(report, "the table %s has entries too; --table %s writes it",
				    name, name);
		else if (table->omitted)
			report_note(report, "%" PRIu64 " entries of %s are left out",
				    table->omitted, name);
	}
}

static void print_warnings(struct session *session, const struct report *report)
{
	static const char *const meanings[LOSS_REASONS] = {
		[LOST_SKIPPED] = "times, at most, the kernel skipped a hook",
		[LOST_NO_MEMORY] = "events found no kernel memory for their state",
		[LOST_UNMATCHED] = "events had no matching start or end, so no latency",
		[LOST_EVENTS_DROPPED] = "events did not fit in the list",
		[LOST_SAMPLES_MISSED] = "samples were missed",
	};

	for (size_t i = 0; i < report->notes.count; i++) {
		if (strings_have(&session->notes_shown, report->notes.items[i]))
			continue;
		text_wrap(stderr, "rztool: note: ", "        ", report->notes.items[i]);
		if (session->notes_shown.count < MOST_NOTES_REMEMBERED)
			strings_add(&session->notes_shown, report->notes.items[i]);
	}
	for (int i = 0; i < LOSS_REASONS; i++)
		if (report->lost[i])
			fprintf(stderr, "rztool: warning: lost (%s): %" PRIu64 " %s\n",
				loss_names[i], report->lost[i], meanings[i]);
}

static void render(struct session *session, struct report *report)
{
	const struct field *order = &session->probe->order;
	struct page *page = &session->page;

	if (session->settings->format == FORMAT_PROM) {
		report_accumulate(&session->sum, report);
		report_arrange(&session->sum, order, SIZE_MAX);
	} else {
		report_arrange(report, order, page->top);
	}
	note_what_the_format_omits(session, report);
	switch (session->settings->format) {
	case FORMAT_TEXT:
		format_text(page, report);
		break;
	case FORMAT_JSON:
		format_json(page, report);
		break;
	case FORMAT_CSV:
		format_csv(page, report);
		break;
	case FORMAT_PROM:
		format_prom(page, &session->sum, report);
		break;
	}
	page->reports++;
}

/* Closes the page's stream into `*bytes`, writes them, and frees them. */
static enum delivery write_page(struct session *session, const struct report *report, char **bytes,
				size_t *size, struct error *error)
{
	memory_stream_close(session->page.out);
	if (report->style.redraws && session->settings->format == FORMAT_TEXT &&
	    redraw_is_possible(&session->output)) {
		redraw_frame(&session->output, report, session->page.reports == 1, bytes, size);
		/* The frame wipes out the notes, and the terminal may be resized before the next.
		 */
		strings_free(&session->notes_shown);
		output_describe(&session->output, session->settings->wide, &session->page);
	}

	enum delivery delivery = output_write(&session->output, *bytes, *size, error);

	if (delivery != READER_GONE)
		print_warnings(session, report);
	free(*bytes);
	return delivery;
}

static enum delivery deliver(void *context, struct report *report, struct error *error)
{
	struct session *session = context;
	char *bytes;
	size_t size;

	check_limits(session, report);
	session->lost |= report_has_losses(report);
	session->page.out = memory_stream(&bytes, &size);
	render(session, report);
	return write_page(session, report, &bytes, &size, error);
}

static int check_listing(const struct settings *settings, struct error *error)
{
	if (settings->duration_ns || settings->interval_ns || settings->limits.count ||
	    settings->by.count || settings->sort || settings->table || settings->strict ||
	    settings->overhead || settings->ready_fd >= 0 || settings->format == FORMAT_PROM)
		return fail(
			error, STATUS_USAGE,
			"a list measures nothing, so it cannot take -d, -i, --by, --sort, --table, "
			"--fail-if, --strict, --overhead, --ready-fd or -f prom");
	return 0;
}

static void render_listing(struct page *page, const struct report *report, enum format format)
{
	struct aligned aligned = { 0 };

	if (format == FORMAT_JSON) {
		format_json(page, report);
	} else if (format == FORMAT_CSV) {
		format_csv(page, report);
	} else {
		text_add_columns(&aligned, report->rows->layout, false);
		for (size_t i = 0; i < report->rows->rows.count; i++)
			text_add_cells(&aligned, report->rows->rows.items[i], false);
		aligned_print(&aligned, page);
	}
}

/* What the probe could measure, in place of a window. */
static int write_listing(struct session *session, struct error *error)
{
	struct probe *probe = session->probe;
	struct layout *layout = layout_of_shape(probe->listing);
	struct report report = { .command = probe->command->name,
				 .host = probe->host,
				 .kernel = probe->release,
				 .target = probe->target_words,
				 .start_ns = clock_ns(CLOCK_REALTIME),
				 .ended = ENDED_DURATION };
	struct table *table = report_add_table(&report, layout);
	int result = probe->command->read(probe, &report, error);
	char *bytes;
	size_t size;

	if (!result) {
		table_cut(table, session->settings->top ? session->settings->top : SIZE_MAX);
		session->page.out = memory_stream(&bytes, &size);
		render_listing(&session->page, &report, session->settings->format);
		result = write_page(session, &report, &bytes, &size, error) == DELIVERY_FAILED ? -1
											       : 0;
	}
	report_clear(&report);
	layout_free(layout);
	return result;
}

static int run_session(struct session *session, struct program *program, struct error *error)
{
	const struct settings *settings = session->settings;
	struct signals signals;
	struct error later;

	if ((session->probe->listing && check_listing(settings, error)) ||
	    parse_limits(session, error) || choose_table(session, error) ||
	    signals_open(&signals, error) || probe_open(session->probe, error) ||
	    output_open(&session->output, settings->output, settings->format == FORMAT_PROM,
			&signals, error))
		return -1;
	output_describe(&session->output, settings->wide, &session->page);
	session->page.top = settings->top                     ? settings->top
			    : settings->format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS
							      : SIZE_MAX;
	if (session->output.is_terminal && settings->format == FORMAT_TEXT)
		session->probe->terminal_width = session->page.width;
	session->probe->terminal_has_unicode = session->page.unicode;
	probe_start_report(session->probe, &session->sum);

	struct run run = {
		.settings = settings,
		.probes = &session->probe,
		.probe_count = 1,
		.interval_ns = session->probe->interval_ns,
		.signals = &signals,
		.reader_fd = session->output.is_pipe ? session->output.fd : -1,
		.deliver = deliver,
		.context = session,
	};
	int result =
		session->probe->listing ? write_listing(session, error) : run_window(&run, error);

	*program = run.program;
	return output_close(&session->output, result ? &later : error) ? -1 : result;
}

int measure(struct probe *probe)
{
	struct session session = { .probe = probe, .settings = probe->settings };
	struct program program = { 0 };
	struct error error;
	int status = STATUS_OK;

	if (run_session(&session, &program, &error) || check_limits_were_compared(&session, &error))
		status = error_print(&error);
	else if (session.tripped)
		status = STATUS_LIMIT;
	else if (session.lost && probe->settings->strict)
		status = STATUS_LOST;
	else if (program.state == PROGRAM_ENDED && !program.stopped_by_us)
		status = program.status;
	report_clear(&session.sum);
	strings_free(&session.notes_shown);
	for (size_t i = 0; i < session.limits.count; i++)
		free(session.limits.items[i].row);
	free(session.limits.items);
	return status;
}
