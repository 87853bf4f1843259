#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/options.h"
#include "run/output.h"
#include "run/watchdog.h"
#include "cmd/report/files.h"
#include "cmd/report/job.h"

struct reader {
	struct settings settings;
	struct job job;
	struct signals signals;
	struct output output;
	struct reading reading;
};

static int check_options(struct reader *reader, const struct strings *paths, struct error *error)
{
	const struct job *job = &reader->job;
	enum format format = reader->settings.format;

	if (arguments_settle(&reader->settings, error) ||
	    (job->only && !command_find(job->only, error)))
		return -1;
	if (job->is_diff && paths->count != 2)
		return fail(error, STATUS_USAGE, "--diff takes two files: BEFORE and AFTER");
	if (job->is_diff && job->prints_each)
		return fail(error, STATUS_USAGE,
			    "--diff merges each of its files, so it cannot take --each");
	if (job->is_diff && format >= FORMAT_PROM && format != FORMAT_HTML && format != FORMAT_SVG)
		return fail(error, STATUS_USAGE,
			    "--diff is written as text, json, csv, html or svg");
	if (job->prints_each && format >= FORMAT_PROM)
		return fail(error, STATUS_USAGE,
			    "-f %s is of all the reports together, so it cannot take --each",
			    format_names[format]);
	if (paths->count || !isatty(STDIN_FILENO))
		return 0;
	fail(error, STATUS_USAGE, "name a file of saved reports, or pipe them in");
	return error_advise(error,
			    "For example: rztool runqlat --json -o FILE; rztool report FILE");
}

/* The output would replace the only copy of what was measured. */
static int check_output_is_no_input(const char *output, const struct strings *paths,
				    struct error *error)
{
	struct stat to, from;

	if (!output || stat(output, &to) || !S_ISREG(to.st_mode))
		return 0;
	for (size_t i = 0; i < paths->count; i++)
		if (!(strcmp(paths->items[i], "-") == 0 ? fstat(STDIN_FILENO, &from)
							: stat(paths->items[i], &from)) &&
		    from.st_dev == to.st_dev && from.st_ino == to.st_ino)
			return fail(error, STATUS_USAGE,
				    "--output: %s is also read; write to another file", output);
	return 0;
}

static enum delivery write_output(void *context, const char *bytes, size_t size,
				  struct error *error)
{
	return output_write(context, bytes, size, error);
}

static void prepare_job(struct reader *reader)
{
	const struct settings *settings = &reader->settings;
	struct job *job = &reader->job;

	job->request.settings = settings;
	job->request.by = settings->by;
	job->request.prefers_names = job->is_diff;
	job->request.with_idle |= job->is_diff;
	job->write = write_output;
	job->context = &reader->output;
	output_describe(&reader->output, settings->wide, &job->printer);
	job->printer.top = settings->top                     ? settings->top
			   : settings->format == FORMAT_TEXT ? DEFAULT_TEXT_ROWS
							     : SIZE_MAX;
	reader->reading = (struct reading){ .take = job_take, .context = job, .warnings = stderr };
}

static int read_all(struct reader *reader, const struct strings *paths, struct error *error)
{
	const char *last = paths->items[paths->count - 1];

	for (size_t i = 0; i < paths->count && !reader->reading.was_stopped; i++)
		if (read_saved_file(&reader->reading, paths->items[i], &reader->signals, error) ||
		    (reader->job.is_diff && !i &&
		     job_turn(&reader->job, saved_file_name(paths->items[0]), error)))
			return -1;
	return job_finish(&reader->job,
			  paths->count == 1 || reader->job.is_diff ? saved_file_name(last)
								   : "these files",
			  error);
}

static int report_on(struct reader *reader, const struct strings *operands, struct error *error)
{
	const struct settings *settings = &reader->settings;
	struct strings standard_input = { (char *[]){ "-" }, 1, 0 };
	const struct strings *paths = operands->count ? operands : &standard_input;
	struct error later;

	if (check_options(reader, operands, error) ||
	    check_output_is_no_input(settings->output, paths, error) ||
	    signals_open(&reader->signals, false, error) ||
	    output_open(&reader->output, settings->output, settings->format, &reader->signals,
			error))
		return -1;
	prepare_job(reader);

	int result = read_all(reader, paths, error);

	return output_close(&reader->output, result ? &later : error) ? -1 : result;
}

static int run_report(void *state, const struct strings *operands)
{
	struct reader *reader = state;
	const struct reading *reading = &reader->reading;
	struct error error;
	int status = STATUS_OK;

	watchdog_start();
	if (report_on(reader, operands, &error))
		status = error_print(&error);
	else if (reader->job.tripped)
		status = STATUS_LIMIT;
	else if (reader->settings.strict && (reader->job.lost || reading->cut || reading->empty))
		status = STATUS_LOST;
	job_clear(&reader->job);
	return status;
}

static void close_report(struct probe *probe)
{
	settings_free(&((struct reader *)probe->state)->settings);
}

#define STATE(member) .offset = offsetof(struct reader, member)

static const struct option_spec options[] = {
	{ .name = "by",
	  .value = "KEY[,KEY]",
	  .parse = option_list,
	  STATE(settings.by),
	  .help = "What a row is: host, or any of the keys that the rows were saved with" },
	{ .name = "sort",
	  .value = "COLUMN",
	  STATE(settings.sort),
	  .help = "Order the rows by a column or a statistic" },
	{ .name = "top",
	  .letter = 'n',
	  .value = "N",
	  .parse = option_top,
	  STATE(settings.top),
	  .help = "Rows per table, or all (text: 20; other formats: all)" },
	{ .name = "each",
	  STATE(job.prints_each),
	  .help = "Print each report as it is read, and merge nothing" },
	{ .name = "diff",
	  STATE(job.is_diff),
	  .help = "Show what changed from the first file to the second" },
	{ .name = "command",
	  .value = "NAME",
	  STATE(job.only),
	  .help = "Take only this command's reports, also from within those of triage" },
	{ .name = "all",
	  STATE(job.request.with_idle),
	  .help = "In text and HTML, keep idle waits among the other system calls" },
	{ .name = "format",
	  .letter = 'f',
	  .value = "FORMAT",
	  .parse = option_format,
	  STATE(settings.format),
	  .completion = COMPLETE_CHOICES,
	  .choices = format_names,
	  .help = "How to write the report" },
	{ .name = "json",
	  .letter = 'j',
	  .parse = option_json,
	  STATE(settings.format),
	  .help = "The same as --format json" },
	{ .name = "table",
	  .value = "NAME",
	  STATE(settings.table),
	  .help = "The table that CSV carries" },
	{ .name = "wide",
	  .letter = 'w',
	  STATE(settings.wide),
	  .help = "In text, never shorten names to fit the width" },
	{ .name = "output",
	  .letter = 'o',
	  .value = "FILE",
	  STATE(settings.output),
	  .completion = COMPLETE_FILE,
	  .help = "Write the report there" },
	{ .name = "fail-if",
	  .value = "EXPR",
	  .parse = option_condition,
	  STATE(settings.fail_if),
	  .help = "Exit 5 if the total passes a limit, such as 'p99>5ms'; with --diff, if its "
		  "change does: 'p99>20%'" },
	{ .name = "strict",
	  STATE(settings.strict),
	  .help = "Refuse reports that overlap in time, and exit 6 if any is cut short or says "
		  "that something was lost" },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool report --by comm --sort p99 saved.json",
	  "The intervals of a saved run as one, by name" },
	{ "pdsh -R ssh -w 'db[1-9]' sudo rztool runqlat -jn 20 | rztool report --by host",
	  "The odd machine out" },
	{ "rztool report --diff before.json after.json --fail-if 'p99>20%'",
	  "What a change did, and status 5 if the tail grew by a fifth" },
	{ "rztool report --diff before.json after.json -f svg -o change.svg",
	  "Two saved profiles as one flame graph, red where a share grew" },
	{ "rztool report -f html -o incident.html *.json", "One page for the postmortem" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.summary = "Merge, compare and plot saved reports; needs no root",
	.description = "Reads reports that were saved with --json, from files or standard input, "
		       "and prints them as one, in any format. "
		       "Intervals, runs and hosts merge without loss: counts add, and percentiles "
		       "come from the merged buckets. Pids of different hosts stay apart.\n"
		       "--by can join rows, and cannot split them. With --by host, --fail-if tests "
		       "each host too, and with --each every report. "
		       "--diff matches processes by name, unless --by says otherwise.\n"
		       "A line may start with 'HOST: ', as pdsh writes it, which then names the "
		       "host. Pretty-printed JSON, arrays and lines of warnings are read too. "
		       "A report that is cut short is left out with a warning, and so are zeros "
		       "and binary data.",
	.limits = "One report may be as large as a quarter of the machine's memory. Memory grows "
		  "with the merged rows and the hosts, and not with the number of reports. Of "
		  "merged events, the largest 300,000 are kept.\n"
		  "Samples of different rates are weighed by their time, so folded stacks are "
		  "then in nanoseconds.\n"
		  "A merged report has merged_reports, their number. If it is of several hosts, "
		  "host is null and hosts names them. Its duration_ns is the longest time that "
		  "any one host was measured. With merge_state and a few members of its rows, "
		  "which are for rztool alone, it merges again as the reports within it would.\n"
		  "A diff has the command diff, with of, before and after. Its rows and totals "
		  "have an entry for each field: field, before, after, change and change_pct.\n"
		  "Counts, sums, buckets and lists such as blamed are added. Rates such as "
		  "cpu_pct are averaged over time and added over hosts. Levels such as rss_bytes "
		  "come from the latest report that has the row, and are added over hosts; names "
		  "come from that report too. The machine's shares and load in top, and mean in "
		  "counters, are averaged over time and hosts, and are null if one report lacks "
		  "them. Percentiles in counters come from the buckets, so they are in whole "
		  "units, and null for a ratio. Events, bursts and findings are listed together. "
		  "Findings go report by report, the one that lost most time first; rank and "
		  "symptom_of count within a report, which host and time name. in_flight keeps "
		  "the 100 oldest, and a hang that many intervals saw stands once. With several "
		  "hosts, rows and list items have host.\n"
		  "Reports of different commands are refused, unless --command picks one, which "
		  "may lie within triage; --each and HTML take all. Reports with different keys "
		  "are refused, unless --by names keys that all have. host is always a key, and "
		  "so is comm for rows of processes. Reports of one host that overlap in time are "
		  "merged with a note, and refused under --strict. A note also tells of rows that "
		  "--top had cut, and of a field that only some reports have. Reports of counters "
		  "at different rates have right totals and means, but their percentiles count "
		  "each sample once.\n"
		  "Pass on merge_state, host_levels, level_age_ns, name_age_ns and mean_over_ns "
		  "unchanged. Merging in groups differs from one merge of all only in these ways. "
		  "Rates and means are saved with three decimals. Events of one millisecond may "
		  "change places. What one merge has cut stays cut, and omitted.in_flight may "
		  "count a hang once for each group. A merge by process leaves each process its "
		  "latest name, so give --by comm from the first merge on.\n"
		  "A diff does not scale counts, and a note says if its sides differ in length. "
		  "If they were sampled at different rates, rows go by time and text leaves out "
		  "the samples. With --diff, --fail-if tests the total's change, as in p99>20%, "
		  "p99>1ms or count<-10%.\n"
		  "A page joins neighbouring intervals past 240 of them, and its times are local "
		  "to the machine that writes it. With -i, a measuring command keeps its page "
		  "within --max-rows, however long it runs. The largest rows, events, bursts and "
		  "findings stay, other rows are added to the row for others, and counters drops "
		  "devices that are gone. Lists keep their 100 largest items and those of the "
		  "latest interval. A note says what gave way, and the totals and their plots are "
		  "not affected.\n"
		  "Input may have CRLF, a byte-order mark, UTF-16, blank lines and a log's time "
		  "stamps. Zeros, binary data, a garbled report and an empty file among others "
		  "give a warning, and status 6 under --strict. Where damage runs into a host "
		  "prefix that no earlier line had, the report keeps the name that it gives "
		  "itself. The status is 2 for a newer schema, invalid JSON in a pretty-printed "
		  "report, a file with no report, and a report that is too large or 32 levels "
		  "deep. So it is for a pipe with 16 MiB of other data before its first report, "
		  "or with 4 GiB of zeros in a row. After Ctrl-C a pipe is read for two more "
		  "seconds, so that its writer's last report counts.",
	.examples = examples,
	.options = options,
	.operand = "[FILE...]",
	.state_size = sizeof(struct reader),
	.close = close_report,
	.run = run_report,
};
