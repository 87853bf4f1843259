#include "cmd/report/reading.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "saved/envelope.h"
#include "saved/long_tables.h"

#define MOST_WARNINGS 20 /* of each kind */
#define QUOTED_WIDTH 60

static void warn(const struct reading *reading, const char *format, ...) PRINTF_LIKE(2);

static void warn(const struct reading *reading, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *raw = xvasprintf(format, arguments);
	va_end(arguments);

	char *clean = text_clean(raw);

	fprintf(reading->warnings, "rztool: warning: %s\n", clean);
	free(clean);
	free(raw);
}

/* One stream, as far as it has been read. */
struct progress {
	const char *name;
	struct scanner scanner;
	uint64_t cut;
	uint64_t foreign; /* objects that are no reports */
	uint64_t first_foreign_line;
	bool has_fault; /* the first object that was passed over: fatal if no report is found */
	struct error fault;
};

static void leave_out(struct reading *reading, struct progress *progress, const char *why)
{
	progress->cut++;
	if (++reading->cut <= MOST_WARNINGS)
		warn(reading, "%s:%" PRIu64 ": this report %s, and is left out%s", progress->name,
		     progress->scanner.first_line, why,
		     reading->cut == MOST_WARNINGS ? "; further ones are not named" : "");
}

static void keep_fault(struct progress *progress, const struct error *error)
{
	if (progress->has_fault)
		return;
	progress->has_fault = true;
	progress->fault = *error;
	error_prefix(&progress->fault, "%s:%" PRIu64, progress->name, progress->scanner.first_line);
}

static void count_foreign(struct progress *progress)
{
	progress->scanner.fruitless += progress->scanner.text.count;
	if (!progress->foreign++)
		progress->first_foreign_line = progress->scanner.first_line;
}

/* A fault in what rztool wrote is damage. One in a report that was laid out anew is a typing error.
 */
static int judge_invalid(struct reading *reading, struct progress *progress, struct error *error)
{
	const char *text = progress->scanner.text.items;
	bool is_report =
		memmem(text, progress->scanner.text.count, "\"schema\"", strlen("\"schema\""));

	if (is_report && text[1] != '"')
		return -1;
	keep_fault(progress, error);
	if (is_report)
		leave_out(reading, progress, "is not valid JSON");
	else
		count_foreign(progress);
	return 0;
}

static int take_object(struct reading *reading, struct progress *progress, struct error *error)
{
	struct scanner *scanner = &progress->scanner;
	uint64_t lines = 0;
	json_t *json = long_tables_parse(scanner->text.items, scanner->text.count, &lines, error);
	int result = 0;

	scanner->first_line += lines;
	if (!json)
		return judge_invalid(reading, progress, error);
	if (json_object_get(json, "schema")) {
		result = reading->take(reading->context, json,
				       scanner->host[0] ? scanner->host : NULL, error);
		scanner->has_given_report = true;
		reading->was_stopped = result > 0;
	} else {
		fail_no_report(error);
		keep_fault(progress, error);
		count_foreign(progress);
	}
	json_decref(json);
	return result;
}

static char *quoted(const char *line)
{
	char *clean = text_clean(line), *brief = text_shorten(clean, QUOTED_WIDTH);

	free(clean);
	return brief;
}

/* Text and nothing else is the wrong file. But one host that gave nothing is only a warning. */
static int judge_lack(struct reading *reading, const struct progress *progress, struct error *error)
{
	const struct scanner *scanner = &progress->scanner;
	const char *name = progress->name;

	if (scanner->starts_binary ||
	    (scanner->damaged_bytes && scanner->stray_lines && !progress->cut)) {
		fail_binary(error);
		return error_prefix(error, "%s:%" PRIu64, name, scanner->first_damaged_line);
	}
	if (progress->has_fault) {
		*error = progress->fault;
		return -1;
	}
	if (progress->cut)
		return 0;
	if (!scanner->stray_lines) {
		if (++reading->empty <= MOST_WARNINGS)
			warn(reading, "%s holds no report%s", name,
			     scanner->damaged_bytes ? ", only zeros or binary data" : "");
		return 0;
	}

	char *stray = quoted(scanner->first_stray);

	fail(error, STATUS_USAGE, "%s:%" PRIu64 ": no report, only text such as: %s", name,
	     scanner->first_stray_line, stray);
	free(stray);
	return error_advise(error, "Only JSON can be read again: rztool runqlat --json -o FILE");
}

static void warn_of_strays(const struct reading *reading, const char *name,
			   const struct scanner *scanner)
{
	char *stray = quoted(scanner->first_stray);

	if (scanner->stray_lines == 1)
		warn(reading, "%s:%" PRIu64 ": skipped a line that is no report: %s", name,
		     scanner->first_stray_line, stray);
	else if (scanner->stray_lines)
		warn(reading,
		     "%s:%" PRIu64 ": skipped %" PRIu64
		     " lines that are no reports, the first being: %s",
		     name, scanner->first_stray_line, scanner->stray_lines, stray);
	free(stray);
}

static void warn_of_skipped(struct reading *reading, const struct progress *progress)
{
	const struct scanner *scanner = &progress->scanner;

	if (scanner->damaged_bytes) {
		reading->cut++;
		warn(reading,
		     "%s:%" PRIu64 ": skipped %" PRIu64
		     " bytes of zeros or binary data, where reports may have been",
		     progress->name, scanner->first_damaged_line, scanner->damaged_bytes);
	}
	if (progress->foreign)
		warn(reading, "%s:%" PRIu64 ": skipped JSON that is no report (%" PRIu64 " in all)",
		     progress->name, progress->first_foreign_line, progress->foreign);
	warn_of_strays(reading, progress->name, scanner);
}

static int scan_all(struct reading *reading, struct progress *progress, struct error *error)
{
	struct scanner *scanner = &progress->scanner;

	for (enum scanned found; (found = scanner_next(scanner, error)) != SCANNED_END;) {
		if (found == SCANNED_CUT)
			leave_out(reading, progress, "is cut short");
		else if (found == SCANNED_HEADLESS)
			leave_out(reading, progress,
				  "lacks its start (pdsh keeps 128 KiB of a line; --top shortens "
				  "it)");
		else if (found == SCANNED_REFUSED || take_object(reading, progress, error) < 0)
			return error_prefix(error, "%s:%" PRIu64, progress->name,
					    scanner->first_line);
		if (reading->was_stopped)
			return 0;
	}
	if (!scanner->has_given_report)
		return judge_lack(reading, progress, error);
	warn_of_skipped(reading, progress);
	return 0;
}

int reading_scan(struct reading *reading, const char *name, struct stream stream,
		 struct error *error)
{
	struct progress *progress = xcalloc(1, sizeof(*progress));

	progress->name = name;
	progress->scanner.stream = stream;

	int result = scan_all(reading, progress, error);

	scanner_clear(&progress->scanner);
	free(progress);
	return result;
}
