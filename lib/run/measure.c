#include "run/measure.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "format/text.h"
#include "report/condition_check.h"
#include "report/running_sum.h"
#include "run/backlog.h"
#include "run/messages.h"
#include "run/output.h"
#include "run/redraw.h"
#include "saved/page.h"
#include "loader/open.h"

struct session {
	struct probe *probe;
	const struct settings *settings;
	struct signals signals;
	struct output output;
	struct printer printer;
	struct report sum;    /* for Prometheus */
	struct report recent; /* the part of it since rows last expired */
	struct collection *html;
	struct conditions fail_if;
	struct conditions until;
	struct backlog backlog;
	uint64_t reports; /* measured, whether or not they were written */
	struct strings notes_shown;
	bool lost;
};

static int parse_row_condition(struct probe *probe, const char *expression,
			       struct condition *condition, struct error *error)
{
	const char *bound;

	if (condition_split_row(probe->layouts[0], expression, condition, &bound, error))
		return -1;

	const struct column *column = &probe->layouts[0]->columns[condition->field.column];
	enum unit unit = column->unit;

	if (probe->command->need_row(probe, condition->row, column, &unit, error))
		return -1;
	return condition_parse_bound(condition, bound, unit, error);
}

static int parse_conditions(struct probe *probe, const struct strings *expressions, bool ends_run,
			    struct conditions *conditions, struct error *error)
{
	const char *option = ends_run ? "--until" : "--fail-if";

	for (size_t i = 0; i < expressions->count; i++) {
		const char *expression = expressions->items[i];
		struct condition condition = { 0 };
		int result = text_starts_with(expression, "in_flight")
				     ? condition_parse_in_flight(probe->command->has_in_flight,
								 expression, &condition, error)
			     : probe->command->need_row
				     ? parse_row_condition(probe, expression, &condition, error)
				     : condition_parse(probe->total_layout, expression, &condition,
						       error);

		condition.ends_run = ends_run;
		VECTOR_ADD(*conditions, condition);
		if (result)
			return error_prefix(error, "%s", option);
		if (!condition.is_of_in_flight &&
		    probe->unmeasured & column_bit(condition.field.column))
			return fail(error, STATUS_UNSUPPORTED,
				    "%s '%s': that field is not measured with these options",
				    option, expression);
	}
	return 0;
}

static int choose_table(struct session *session, struct error *error)
{
	const struct probe *probe = session->probe;
	const char *name = session->settings->table;
	struct strings known = { 0 };

	if (!name)
		name = probe->command->default_table;
	session->printer.table = name ? name : probe->lists_events ? "events" : "rows";
	for (size_t i = 0; i < probe->layout_count; i++)
		if (strcmp(probe->layouts[i]->name, session->printer.table) == 0)
			return 0;
	if (strcmp(session->printer.table, "events") == 0 && probe->command->over_unit)
		return fail(error, STATUS_USAGE, "--table events needs --over");
	if (strcmp(session->printer.table, "overhead") == 0)
		return fail(error, STATUS_USAGE, "--table overhead needs --overhead");
	for (const struct shape *const *shape = probe->command->tables; shape && *shape; shape++)
		if (strcmp((*shape)->name, session->printer.table) == 0)
			return fail(error, STATUS_USAGE, "--table %s needs --%s", name, name);
	for (size_t i = 0; i < probe->layout_count; i++)
		strings_add(&known, probe->layouts[i]->name);
	fail_unknown(error, "table", session->printer.table, &known);
	return error_prefix(error, "--table");
}

static void accumulate(struct session *session, const struct report *report)
{
	const struct settings *settings = session->settings;

	report_accumulate(&session->sum, report, settings->max_rows);
	if (!settings->expire_ns)
		return;
	if (!session->recent.table_count)
		probe_start_report(session->probe, &session->recent);
	report_accumulate(&session->recent, report, settings->max_rows);
	if (session->recent.duration_ns >= settings->expire_ns) {
		report_retire_quiet(&session->sum, &session->recent);
		report_clear(&session->recent);
	}
}

static void render(struct session *session, struct report *report)
{
	const struct field *order = &session->probe->order;
	struct printer *printer = &session->printer;

	if (session->settings->format == FORMAT_PROM) {
		accumulate(session, report);
		report_arrange(&session->sum, order, SIZE_MAX);
	} else {
		report_arrange(report, order, session->html ? SIZE_MAX : printer->top);
	}
	format_report(printer, session->settings->format, &session->sum, report);
}

/* Closes the page's stream into `*bytes`, writes them, and frees them. */
static enum delivery write_printed(struct session *session, const struct report *report,
				   char **bytes, size_t *size, struct error *error)
{
	memory_stream_close(session->printer.out);
	if (report->style.redraws && session->settings->format == FORMAT_TEXT &&
	    !session->until.count && redraw_is_possible(&session->output)) {
		redraw_frame(&session->output, report, session->printer.reports == 1, bytes, size);
		/* The frame wipes out the notes, and the terminal may be resized before the next.
		 */
		strings_free(&session->notes_shown);
		output_describe(&session->output, session->settings->wide, &session->printer);
	}

	enum delivery delivery = output_write(&session->output, *bytes, *size, error);

	if (delivery != READER_GONE)
		print_warnings(&session->notes_shown, report);
	free(*bytes);
	return delivery;
}

static enum delivery write_report(struct session *session, struct report *report,
				  struct error *error)
{
	char *bytes;
	size_t size;

	/* HTML is one page for the whole run, so its reports are only collected. */
	if (session->html) {
		render(session, report);
		print_warnings(&session->notes_shown, report);
		return collection_add_live(session->html, report, error) ? DELIVERY_FAILED
									 : DELIVERED;
	}
	session->printer.out = memory_stream(&bytes, &size);
	render(session, report);
	return write_printed(session, report, &bytes, &size, error);
}

static bool passes_until(void *context, struct report *report)
{
	struct session *session = context;
	struct error unmeasured;

	conditions_check(&session->until, report);
	/* Otherwise a run that can never trip would say so only when it is ended, days later. */
	if (!session->reports && report->ended == ENDED_INTERVAL && !session->until.tripped &&
	    conditions_were_compared(&session->until, &unmeasured))
		fprintf(stderr, "rztool: warning: %s so far\n", unmeasured.message);
	return session->until.tripped;
}

static void say_until_never_tripped(struct session *session)
{
	struct report summary = { 0 };

	report_note(&summary, "--until did not trip in %s, so there is no report",
		    show_ns(session->backlog.measured_ns).text);
	if (session->fail_if.tripped)
		report_note(&summary, "--fail-if did trip");
	if (session->lost)
		report_note(&summary, "some intervals had losses");
	print_warnings(&session->notes_shown, &summary);
	report_clear(&summary);
}

static enum delivery deliver(void *context, struct report *report, struct error *error)
{
	struct session *session = context;
	struct backlog *backlog = &session->backlog;
	enum delivery delivery = DELIVERED;
	enum ending ended = report->ended;

	session->reports++;
	conditions_check(&session->fail_if, report);
	session->lost |= report_has_losses(report);
	if (!session->until.count)
		return write_report(session, report, error);
	backlog_add(backlog, report);
	if (ended == ENDED_UNTIL)
		backlog_note(backlog, backlog->reports.items[backlog->reports.count - 1]);
	else if (ended != ENDED_INTERVAL)
		say_until_never_tripped(session);
	for (size_t i = 0;
	     ended == ENDED_UNTIL && delivery == DELIVERED && i < backlog->reports.count; i++)
		delivery = write_report(session, backlog->reports.items[i], error);
	return delivery;
}

static void open_html(struct session *session)
{
	const char *order = session->probe->default_sort;
	struct settings settings = *session->settings;

	/* --strict would refuse overlapping reports, and those of one run never overlap. */
	settings.strict = false;
	/* The merge orders by samples itself, or by their time if the rate has changed. */
	if (!settings.sort && order && strcmp(order, "samples") != 0)
		settings.sort = order;
	session->html = collection_new(
		&(struct merge_request){ .settings = &settings, .most_rows = settings.max_rows });
}

static int write_html(struct session *session, struct error *error)
{
	if (collection_finish(session->html, error))
		return -1;

	char *bytes;
	size_t size;
	FILE *out = memory_stream(&bytes, &size);

	page_write(out, session->html);
	memory_stream_close(out);

	enum delivery delivery = output_write(&session->output, bytes, size, error);

	free(bytes);
	return delivery == DELIVERY_FAILED ? -1 : 0;
}

static int check_listing(const struct settings *settings, struct error *error)
{
	if (settings->duration_ns || settings->interval_ns || settings->fail_if.count ||
	    settings->by.count || settings->sort || settings->table || settings->strict ||
	    settings->overhead || settings->ready_fd >= 0 || settings->format >= FORMAT_PROM)
		return fail(
			error, STATUS_USAGE,
			"a list measures nothing, so it cannot take -d, -i, --by, --sort, --table, "
			"--fail-if, --strict, --overhead, --ready-fd, -f prom or -f html");
	return 0;
}

static void render_listing(struct printer *printer, const struct report *report, enum format format)
{
	struct aligned aligned = { 0 };

	if (format == FORMAT_JSON) {
		format_json(printer, report);
	} else if (format == FORMAT_CSV) {
		format_csv(printer, report);
	} else {
		text_add_columns(&aligned, report->rows->layout, false);
		for (size_t i = 0; i < report->rows->rows.count; i++)
			text_add_cells(&aligned, report->rows->rows.items[i], false);
		aligned_print(&aligned, printer);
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
		session->printer.out = memory_stream(&bytes, &size);
		render_listing(&session->printer, &report, session->settings->format);
		result = write_printed(session, &report, &bytes, &size, error) == DELIVERY_FAILED
				 ? -1
				 : 0;
	}
	report_clear(&report);
	layout_free(layout);
	return result;
}

static int run_session(struct session *session, struct program *program, struct error *error)
{
	const struct settings *settings = session->settings;
	struct signals *signals = &session->signals;
	struct error later;

	if ((session->probe->listing && check_listing(settings, error)) ||
	    parse_conditions(session->probe, &settings->fail_if, false, &session->fail_if, error) ||
	    parse_conditions(session->probe, &settings->until, true, &session->until, error) ||
	    choose_table(session, error) ||
	    signals_open(signals, session->probe->command->control, error))
		return -1;
	messages_open(signals, !settings->output);
	if (probe_open(session->probe, error) ||
	    output_open(&session->output, settings->output, settings->format, signals, error))
		return -1;
	output_describe(&session->output, settings->wide, &session->printer);
	session->printer.top = settings->top                     ? settings->top
			       : settings->format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS
								 : SIZE_MAX;
	if (session->output.is_terminal && settings->format == FORMAT_TEXT)
		session->probe->terminal_width = session->printer.width;
	session->probe->terminal_has_unicode = session->printer.unicode;
	probe_start_report(session->probe, &session->sum);
	if (settings->format == FORMAT_HTML)
		open_html(session);

	struct run run = {
		.settings = settings,
		.probe = session->probe,
		.interval_ns = session->probe->interval_ns,
		.signals = signals,
		.reader_fd = session->output.is_pipe ? session->output.fd : -1,
		.deliver = deliver,
		.is_last = session->until.count ? passes_until : NULL,
		.context = session,
	};
	int result =
		session->probe->listing ? write_listing(session, error) : run_window(&run, error);

	/* Also after a failure: what was measured until then is not to be lost. */
	if (session->html && session->printer.reports &&
	    write_html(session, result ? &later : error))
		result = -1;
	*program = run.program;
	return output_close(&session->output, result ? &later : error) ? -1 : result;
}

int measure(struct probe *probe)
{
	struct session session = { .probe = probe, .settings = probe->settings };
	struct program program = { 0 };
	struct error error;
	int status = STATUS_OK;

	session.backlog.keep_ns =
		probe->settings->keep_ns ? probe->settings->keep_ns : DEFAULT_KEEP_NS;
	if (run_session(&session, &program, &error) ||
	    (session.reports &&
	     (conditions_were_compared(&session.fail_if, &error) ||
	      (!session.until.tripped && conditions_were_compared(&session.until, &error)))))
		status = error_print(&error);
	else if (session.fail_if.tripped)
		status = STATUS_LIMIT;
	else if (session.lost && probe->settings->strict)
		status = STATUS_LOST;
	else if (program.state == PROGRAM_ENDED && !program.stopped_by_us)
		status = program.status;
	messages_close();
	report_clear(&session.sum);
	report_clear(&session.recent);
	strings_free(&session.notes_shown);
	collection_free(session.html);
	backlog_free(&session.backlog);
	conditions_free(&session.until);
	conditions_free(&session.fail_if);
	return status;
}
