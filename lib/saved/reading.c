#include "saved/reading.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "saved/decode.h"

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

static int take_object(struct reading *reading, struct scanner *scanner, struct error *error)
{
	uint64_t lines = 0;
	json_t *json = decode_json(scanner->text.items, scanner->text.count, &lines, error);
	int result = json ? reading->take(reading->context, json,
					  scanner->host[0] ? scanner->host : NULL, error)
			  : -1;

	scanner->first_line += lines;
	reading->reports += result >= 0;
	reading->was_stopped = result > 0;
	json_decref(json);
	return result;
}

static void warn_of_cut(struct reading *reading, const char *name, uint64_t line,
			enum scanned found)
{
	if (++reading->cut <= MOST_WARNINGS)
		warn(reading, "%s:%" PRIu64 ": this report %s, and is left out%s", name, line,
		     found == SCANNED_CUT
			     ? "is cut short"
			     : "lacks its start (pdsh keeps 128 KiB of a line; --top shortens it)",
		     reading->cut == MOST_WARNINGS ? "; further ones are not named" : "");
}

static char *quoted(const char *line)
{
	char *clean = text_clean(line), *brief = text_shorten(clean, QUOTED_WIDTH);

	free(clean);
	return brief;
}

/* Text and nothing else is the wrong file. But one host that gave nothing is only a warning. */
static int judge_lack(struct reading *reading, const char *name, const struct scanner *scanner,
		      bool was_cut, struct error *error)
{
	if (was_cut)
		return 0;
	if (!scanner->stray_lines) {
		if (++reading->empty <= MOST_WARNINGS)
			warn(reading, "%s holds no report", name);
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

static int scan_all(struct reading *reading, const char *name, struct scanner *scanner,
		    struct error *error)
{
	uint64_t before = reading->reports, cut_before = reading->cut;

	for (enum scanned found; (found = scanner_next(scanner, error)) != SCANNED_END;) {
		if (found == SCANNED_CUT || found == SCANNED_HEADLESS) {
			warn_of_cut(reading, name, scanner->first_line, found);
			continue;
		}
		if (found == SCANNED_REFUSED || take_object(reading, scanner, error) < 0)
			return error_prefix(error, "%s:%" PRIu64, name, scanner->first_line);
		if (reading->was_stopped)
			return 0;
	}
	if (reading->reports == before)
		return judge_lack(reading, name, scanner, reading->cut > cut_before, error);
	warn_of_strays(reading, name, scanner);
	return 0;
}

int reading_scan(struct reading *reading, const char *name, read_bytes *read, void *source,
		 struct error *error)
{
	struct scanner *scanner = xcalloc(1, sizeof(*scanner));

	scanner->read = read;
	scanner->context = source;

	int result = scan_all(reading, name, scanner, error);

	scanner_clear(scanner);
	free(scanner);
	return result;
}
