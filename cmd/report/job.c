#include "cmd/report/job.h"

#include <stdlib.h>
#include <string.h>

#include "base/suggest.h"
#include "format/row_stack.h"
#include "cmd/report/diff.h"
#include "saved/page.h"

/* Output on its way, in memory. */
struct piece {
	char *bytes;
	size_t size;
};

static void begin_piece(struct job *job, struct piece *piece)
{
	job->printer.out = memory_stream(&piece->bytes, &piece->size);
}

static int send_bytes(struct job *job, const char *bytes, size_t size, struct error *error)
{
	enum delivery delivery =
		job->reader_is_gone ? READER_GONE : job->write(job->context, bytes, size, error);

	job->reader_is_gone = delivery == READER_GONE;
	return delivery == DELIVERY_FAILED ? -1 : 0;
}

/* A report without rows does not tell its keys, so the header waits for one that has some. */
static int send_csv(struct job *job, const struct piece *piece, struct error *error)
{
	size_t header = strcspn(piece->bytes, "\n") + 1;

	if (!job->has_csv_rows) {
		free(job->csv_header);
		job->csv_header = xstrndup(piece->bytes, header);
		job->has_csv_rows = header < piece->size;
		return job->has_csv_rows ? send_bytes(job, piece->bytes, piece->size, error) : 0;
	}
	if (header < piece->size && strncmp(job->csv_header, piece->bytes, header) != 0)
		return fail(error, STATUS_USAGE,
			    "its columns differ from those before it, and CSV has one header");
	return send_bytes(job, piece->bytes + header, piece->size - header, error);
}

static int end_piece(struct job *job, struct piece *piece, struct error *error)
{
	bool is_csv = job->request.settings->format == FORMAT_CSV;

	memory_stream_close(job->printer.out);

	int result = is_csv ? send_csv(job, piece, error)
			    : send_bytes(job, piece->bytes, piece->size, error);

	free(piece->bytes);
	if (is_csv)
		job->printer.reports = 0;
	job->printed++;
	return result;
}

static void tell(struct job *job, const struct report *report)
{
	job->lost |= report_has_losses(report);
	if (!job->is_quiet && !job->reader_is_gone)
		print_warnings(&job->notes_shown, report);
}

static int choose_table(struct job *job, const struct report *report, const char *usual,
			struct error *error)
{
	const char *name = job->request.settings->table;
	struct strings known = { 0 };

	job->printer.table = name ? name : usual ? usual : report->events ? "events" : "rows";
	if (report_table(report, job->printer.table))
		return 0;
	for (size_t i = 0; i < report->table_count; i++)
		strings_add(&known, report->tables[i]->layout->name);
	fail_unknown(error, "table", job->printer.table, &known);
	return error_prefix(error, "--table");
}

static int check_format(enum format format, const struct report *report, struct error *error)
{
	const struct layout *layout = report->rows->layout;
	int stack = usual_stack_column(layout->columns, layout->count);

	if (format_check_command(format, report->command, &report->style, error))
		return -1;
	if (!format_is_of_stacks(format) ||
	    (stack >= 0 && (layout_shows_stack(layout) || !report->rows->rows.count)))
		return 0;
	fail(error, STATUS_USAGE, "-f %s is for stacks, and these rows of %s have none",
	     format_names[format], report->command);
	return stack < 0 ? -1
			 : error_advise(error, "Save them with --by %s, and keep that key here.",
					layout->columns[stack].name);
}

static int print_merge(struct job *job, struct merge *merge, struct error *error)
{
	enum format format = job->request.settings->format;
	struct report *report = &merge->report;
	struct piece piece;

	if (check_format(format, report, error) ||
	    choose_table(job, report, merge->command->default_table, error) ||
	    job_check_conditions(job, merge, error))
		return -1;
	report_arrange(report, &merge->order, format == FORMAT_PROM ? SIZE_MAX : job->printer.top);
	begin_piece(job, &piece);
	format_report(&job->printer, format, report, report);

	int result = end_piece(job, &piece, error);

	tell(job, report);
	return result;
}

static int print_page(struct job *job, struct error *error)
{
	struct collection *collection = job->collection;
	struct piece piece;

	for (size_t i = 0; i < collection->merges.count; i++)
		if (job_check_conditions(job, collection->merges.items[i], error))
			return -1;
	begin_piece(job, &piece);
	page_write(job->printer.out, collection);

	int result = end_piece(job, &piece, error);

	for (size_t i = 0; i < collection->merges.count; i++)
		tell(job, &collection->merges.items[i]->report);
	return result;
}

static int print_diff(struct job *job, struct error *error)
{
	const struct settings *settings = job->request.settings;
	struct diff *diff = diff_new(job->before->merges.items[0], job->collection->merges.items[0],
				     job->printer.top, error);
	int result = diff ? choose_table(job, &diff->report, NULL, error) : -1;
	struct piece piece;

	if (!result && (check_format(settings->format, &diff->before->report, error) ||
			check_format(settings->format, &diff->after->report, error)))
		result = -1;
	for (size_t i = 0; !result && i < settings->fail_if.count; i++) {
		result = diff_check_condition(diff, settings->fail_if.items[i], &job->tripped,
					      error);
		strings_add(&job->compared, settings->fail_if.items[i]);
	}
	if (!result) {
		begin_piece(job, &piece);
		diff_write(&job->printer, settings->format, diff);
		result = end_piece(job, &piece, error);
		tell(job, &diff->report);
	}
	diff_free(diff);
	return result;
}

static int print_collection(struct job *job, struct error *error)
{
	struct collection *collection = job->collection;

	if (collection_finish(collection, error))
		return -1;
	if (job->is_diff)
		return print_diff(job, error);
	if (job->request.settings->format == FORMAT_HTML)
		return print_page(job, error);
	return print_merge(job, collection->merges.items[0], error);
}

int job_take(void *context, json_t *json, const char *host, struct error *error)
{
	struct job *job = context;

	if (!job->collection) {
		job->collection = collection_new(&job->request);
		job->collection->only = job->only;
		job->collection->takes_many &= !job->is_diff;
	}
	if (collection_add(job->collection, json, host, error))
		return -1;
	if (!job->prints_each || collection_is_empty(job->collection))
		return 0;

	int result = print_collection(job, error);

	collection_free(job->collection);
	job->collection = NULL;
	return result ? -1 : job->reader_is_gone;
}

static int check_any_was_read(const struct job *job, const char *name, struct error *error)
{
	if (job->printed || (job->collection && !collection_is_empty(job->collection)))
		return 0;
	return fail(error, STATUS_USAGE, "no whole report%s%s in %s", job->only ? " of " : "",
		    job->only ? job->only : "", name);
}

int job_turn(struct job *job, const char *name, struct error *error)
{
	if (check_any_was_read(job, name, error))
		return -1;
	job->before = job->collection;
	job->collection = NULL;
	return collection_finish(job->before, error);
}

int job_finish(struct job *job, const char *name, struct error *error)
{
	const struct strings *conditions = &job->request.settings->fail_if;

	if (check_any_was_read(job, name, error) ||
	    (!job->prints_each && print_collection(job, error)))
		return -1;
	if (job->csv_header && !job->has_csv_rows &&
	    send_bytes(job, job->csv_header, strlen(job->csv_header), error))
		return -1;
	/* A condition on what was always null has not been passed: it has not been tested. */
	for (size_t i = 0; i < conditions->count; i++)
		if (!strings_have(&job->compared, conditions->items[i]))
			return fail(error, STATUS_UNSUPPORTED,
				    "--fail-if '%s': that field was not measured in any report",
				    conditions->items[i]);
	return 0;
}

void job_clear(struct job *job)
{
	collection_free(job->collection);
	collection_free(job->before);
	strings_free(&job->notes_shown);
	strings_free(&job->compared);
	free(job->csv_header);
}
