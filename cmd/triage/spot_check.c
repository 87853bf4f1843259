#include "cmd/triage/spot_check.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cmd/triage/sources.h"
#include "loader/open.h"
#include "run/runner.h"

#define RUNNING_WINDOW_NS (200 * NS_PER_MS)
#define SLEEPING_WINDOW_NS (50 * NS_PER_MS)
#define MOST_ROWS 1000

static const struct row *heaviest_row(const struct report *report, const char *weight)
{
	const struct row *heaviest = NULL;

	FOR_EACH_ROW(row, report->rows)
		if (number_in(row, weight) > number_in(heaviest, weight))
			heaviest = row;
	return heaviest;
}

/* A function without a symbol, such as [nginx+0x2600], already has its file in its name. */
static void say_function(struct finding *finding, const char *function, const char *module)
{
	row_set_text(finding->evidence, SEEN_FUNCTION, function);
	finding_say(finding, "%s", function);
	if (!text_starts_with(function, "[") && module)
		finding_say(finding, " (%s)",
			    strcmp(module, "[kernel]") == 0 ? "in the kernel" : module);
}

static void say_hottest(struct finding *finding, const struct report *report)
{
	const struct row *hottest = heaviest_row(report, "samples");

	if (!text_in(hottest, "function"))
		return;
	finding_say(finding, " Thread %d spends %.0f%% of its CPU time in ", finding->sampled_tid,
		    100 * real_in(hottest, "samples") / real_in(report->total, "samples"));
	say_function(finding, text_in(hottest, "function"), text_in(hottest, "module"));
	finding_say(finding, ".");
}

/* Every sleep ends in the C library and the kernel, so it is their caller that tells. */
static int frame_priority(const char *function, const char *module)
{
	if (*function == '[')
		return 0;
	if (text_ends_with(module, ".py") || strcmp(module, "[jit]") == 0)
		return 2;
	return *module != '[' && !text_starts_with(module, "libc.so") &&
	       !text_starts_with(module, "libc-") && !text_starts_with(module, "libpthread");
}

static void say_sleeping_place(struct finding *finding, const struct report *report)
{
	const struct row *longest = heaviest_row(report, "blocked_ns");
	char *stack = xstrdup(or_else(text_in(longest, "stack"), "")), *frames = stack;
	char *runs = xstrdup(or_else(text_in(longest, "stack_modules"), "")), *rest = runs;
	const char *best = NULL, *best_module = NULL;

	for (char *module; (module = strsep(&rest, ";"));) {
		char *times = strrchr(module, '*');
		long count = times ? strtol(times + 1, NULL, 10) : 1;

		if (times)
			*times = '\0';
		for (const char *function; count-- > 0 && (function = strsep(&frames, ";"));)
			if (*function && frame_priority(function, module) >=
						 (best ? frame_priority(best, best_module) : 1)) {
				best = function;
				best_module = module;
			}
	}
	if (best) {
		finding_say(finding, " Thread %d waits in ", finding->sampled_tid);
		say_function(finding, best, best_module);
		finding_say(finding, ".");
	}
	free(stack);
	free(runs);
}

static enum delivery take_report(void *context, struct report *report, struct error *error)
{
	struct finding *finding = context;

	(void)error;
	(finding->samples_sleep ? say_sleeping_place : say_hottest)(finding, report);
	return DELIVERED;
}

void finding_say_function(struct finding *finding)
{
	struct word tid = show_count((uint64_t)finding->sampled_tid);
	const char *const *line =
		finding->samples_sleep
			? NAMES("profile", "--tid", tid.text, "--by", "stack", "--off-cpu")
			: NAMES("profile", "--tid", tid.text, "--by", "function", "--rate", "499");
	struct settings settings = {
		.duration_ns = finding->samples_sleep ? SLEEPING_WINDOW_NS : RUNNING_WINDOW_NS,
		.format = FORMAT_JSON,
		.is_part = true,
		.max_rows = MOST_ROWS,
		.ready_fd = -1,
	};
	/* A signal stays for the outer run to read. */
	struct signals signals = { .fd = -1 };
	struct error error;
	struct run run = {
		.settings = &settings,
		.probe = source_open(command_find(line[0], &error), &settings, line, &error),
		.interval_ns = NS_PER_S, /* so that no countdown is shown */
		.signals = &signals,
		.reader_fd = -1,
		.deliver = take_report,
		.context = finding,
	};

	if (run.probe)
		run_window(&run, &error);
	probe_free(run.probe);
	settings_free(&settings);
}
