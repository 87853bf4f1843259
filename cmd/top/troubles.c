#include "cmd/top/troubles.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/top/screen.h"
#include "cmd/top/tables.h"

#define NEAR_LIMIT_PCT 80
#define FULL_PCT 99.5
#define NOTABLE_CPU_PCT 20
#define INDENT "        "

static const char *text_or(const struct row *row, int column, const char *otherwise)
{
	return row_has(row, column) ? row_text(row, column) : otherwise;
}

static void say_process(FILE *out, const struct row *row, int comm, int pid)
{
	fputs(text_or(row, comm, "?"), out);
	if (row_has(row, pid))
		fprintf(out, " (%" PRIu64 ")", row_number(row, pid));
}

static bool say_exit(FILE *out, const struct row *row)
{
	const char *signal = row_text(row, EXIT_SIGNAL);
	uint64_t count = row_number(row, EXIT_COUNT);

	/* SIGPIPE is how a pipeline ends early. */
	if (signal ? strcmp(signal, "SIGPIPE") == 0 : !row_number(row, EXIT_STATUS))
		return false;
	say_process(out, row, EXIT_COMM, EXIT_PID);
	if (row_number(row, EXIT_OOM))
		fprintf(out, " was OOM-killed at %s",
			show_bytes(row_number(row, EXIT_PEAK_RSS)).text);
	else if (signal)
		fprintf(out, " was killed by %s", signal);
	else
		fprintf(out, " exited with %" PRIu64, row_number(row, EXIT_STATUS));
	if (row_has(row, EXIT_LIFETIME))
		fprintf(out, " after %s",
			show_ns(hist_percentile(row->values[EXIT_LIFETIME].hist, 500)).text);
	if (count > 1)
		fprintf(out, ", %" PRIu64 " times", count);
	if (row_has(row, EXIT_OOM_CGROUP))
		fprintf(out, "; the limit of %s is %s",
			text_or(row, EXIT_OOM_NAME, row_text(row, EXIT_OOM_CGROUP)),
			show_bytes(row_number(row, EXIT_OOM_LIMIT)).text);
	else if (row_number(row, EXIT_OOM))
		fputs("; the machine ran out", out);
	return true;
}

static struct word amount(const struct row *row, int column)
{
	return show_number(row_number(row, column), row_unit(row, column));
}

static void say_holder(FILE *out, const struct row *row)
{
	const struct table *files =
		row_has(row, LIMIT_FILES) ? row->values[LIMIT_FILES].table : NULL;
	const struct row *file = files && files->rows.count ? files->rows.items[0] : NULL;

	if (file) {
		fputs("; ", out);
		say_process(out, file, OPEN_FILE_COMM, OPEN_FILE_PID);
		fprintf(out, " holds %s in %s%s", show_bytes(row_number(file, OPEN_FILE_SIZE)).text,
			text_or(file, OPEN_FILE_PATH, "a file"),
			row_number(file, OPEN_FILE_DELETED) ? ", which is deleted" : "");
	} else if (row_has(row, LIMIT_COMM)) {
		fputs("; ", out);
		say_process(out, row, LIMIT_COMM, LIMIT_PID);
		fprintf(out, " uses %s",
			row_has(row, LIMIT_HOLDER_USED) ? amount(row, LIMIT_HOLDER_USED).text
							: "most");
	}
}

static bool say_limit(FILE *out, const struct row *row)
{
	const char *unit = text_or(row, LIMIT_UNIT, "");
	const char *per = strcmp(unit, "bytes/s") == 0 ? "/s"
			  : strcmp(unit, "iops") == 0  ? " IOPS"
						       : "";
	bool is_own = strcmp(text_or(row, LIMIT_SETTING, ""), "RLIMIT_NOFILE") == 0;
	uint64_t refusals = row_number(row, LIMIT_REFUSALS);

	if (!row_has(row, LIMIT_USED_PCT) ||
	    (row_real(row, LIMIT_USED_PCT) < NEAR_LIMIT_PCT && !refusals))
		return false;
	fprintf(out, "%s %.0f%%: ", text_or(row, LIMIT_RESOURCE, "?"),
		row_real(row, LIMIT_USED_PCT));
	if (is_own)
		say_process(out, row, LIMIT_COMM, LIMIT_PID);
	else
		fputs(text_or(row, LIMIT_NAME, text_or(row, LIMIT_OBJECT, "?")), out);
	fprintf(out, " has %s%s of %s%s", amount(row, LIMIT_USED).text, *per == '/' ? per : "",
		amount(row, LIMIT_LIMIT).text, per);
	if (row_has(row, LIMIT_SETTING))
		fprintf(out, " (%s)", row_text(row, LIMIT_SETTING));
	if (row_has(row, LIMIT_DEVICE) && *per)
		fprintf(out, " on %s", row_text(row, LIMIT_DEVICE));
	if (row_number(row, LIMIT_CACHE))
		fprintf(out, ", %s of it page cache",
			show_bytes(row_number(row, LIMIT_CACHE)).text);
	if (refusals)
		fprintf(out, ", hit %" PRIu64 " time%s", refusals, refusals == 1 ? "" : "s");
	if (!is_own)
		say_holder(out, row);
	return true;
}

static double share(const struct row *row, int column)
{
	return row_has(row, column) ? row_real(row, column) : 0;
}

static bool say_cpu(FILE *out, const struct row *row)
{
	double hard = share(row, PER_CPU_IRQ), soft = share(row, PER_CPU_SOFTIRQ);
	const char *source =
		row_text(row, hard > soft ? PER_CPU_IRQ_SOURCE : PER_CPU_SOFTIRQ_SOURCE);

	if (hard + soft < NOTABLE_CPU_PCT && share(row, PER_CPU_STEAL) < NOTABLE_CPU_PCT)
		return false;
	fprintf(out, "CPU %" PRIu64 ": steal %.0f%%, interrupts %.0f%%",
		row_number(row, PER_CPU_CPU), share(row, PER_CPU_STEAL), hard + soft);
	if (source && hard + soft >= NOTABLE_CPU_PCT)
		fprintf(out, ", most often %s", source);
	return true;
}

static const struct section {
	const struct shape *shape;
	const char *lead;
	bool (*say)(FILE *out, const struct row *row); /* false for a row that is no trouble */
} sections[] = {
	{ &limits_shape, "Limit   ", say_limit },
	{ &exits_shape, "Exit    ", say_exit },
	{ &per_cpu_shape, "Busy    ", say_cpu },
};

void print_troubles(const struct printer *printer, const struct report *report)
{
	size_t most = report->style.leaders ? report->style.leaders : DEFAULT_LEADERS;
	const char *gap = "\n";

	for (const struct section *section = sections; section < sections + COUNT_OF(sections);
	     section++) {
		const struct table *table = report_table(report, section->shape->name);
		size_t count = 0;

		for (size_t i = 0; table && i < table->rows.count; i++) {
			char *line;
			size_t size;
			FILE *out = memory_stream(&line, &size);
			bool is_trouble = section->say(out, table->rows.items[i]);

			memory_stream_close(out);
			if (is_trouble && count++ < most) {
				fputs(gap, printer->out);
				gap = "";
				text_wrap(printer->out, section->lead, INDENT, line);
			}
			free(line);
		}
		if (count > most)
			fprintf(printer->out, INDENT "(More are in the table %s of --json.)\n",
				section->shape->name);
	}
}

static enum health health_of_limit(const struct row *row)
{
	/* These slow their users down, and page cache fills any limit on memory. */
	if (text_has_word("memory io dirty", text_or(row, LIMIT_RESOURCE, "")))
		return HEALTH_NORMAL;
	if (row_number(row, LIMIT_REFUSALS) || share(row, LIMIT_USED_PCT) >= FULL_PCT)
		return HEALTH_CRITICAL;
	return share(row, LIMIT_USED_PCT) >= NEAR_LIMIT_PCT ? HEALTH_WARNING : HEALTH_NORMAL;
}

static enum health health_of_exit(const struct row *row)
{
	if (row_number(row, EXIT_OOM))
		return HEALTH_CRITICAL;
	return text_has_word("SIGSEGV SIGABRT SIGBUS SIGILL SIGFPE", text_or(row, EXIT_SIGNAL, ""))
		       ? HEALTH_WARNING
		       : HEALTH_NORMAL;
}

static enum health worst_in(const struct table *table, enum health (*judge)(const struct row *row),
			    enum health worst)
{
	for (size_t i = 0; table && i < table->rows.count; i++)
		if (judge(table->rows.items[i]) > worst)
			worst = judge(table->rows.items[i]);
	return worst;
}

enum health troubles_health(const struct report *report)
{
	return worst_in(
		report_table(report, limits_shape.name), health_of_limit,
		worst_in(report_table(report, exits_shape.name), health_of_exit, HEALTH_NORMAL));
}
