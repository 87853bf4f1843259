#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/suggest.h"
#include "base/text.h"
#include "format/json.h"
#include "loader/late.h"
#include "loader/loader.h"
#include "run/watchdog.h"
#include "system/priority.h"
#include "loader/open.h"

struct doctor {
	bool json;
	bool verbose;
	bool no_boost;
};

struct outcome {
	bool works;
	struct error why; /* it fails or works only in part; otherwise the status is STATUS_OK */
};

/* Tries the real thing, because versions and configurations do not tell. */
static struct outcome try_command(const struct command *command, bool verbose)
{
	struct settings settings = SETTINGS_DEFAULT;
	struct probe *probe = probe_new(command, &settings);
	struct outcome outcome = { 0 };

	settings.verbose = verbose;
	if (!probe_configure(probe, &outcome.why) && !probe_open(probe, &outcome.why) &&
	    !(probe->loader && loader_prepare(probe->loader, &outcome.why)) &&
	    !late_programs_verify(&outcome.why))
		outcome = (struct outcome){ .works = true, .why = probe->limitation };
	probe_free(probe);
	return outcome;
}

static void print_outcome(const char *name, const struct outcome *outcome, struct error *previous)
{
	static const char indent[] = "                 ";
	const struct error *why = &outcome->why;

	if (!why->status) {
		printf("%-11s ok\n", name);
		*previous = *why;
		return;
	}

	char *lead = xasprintf("%-11s %-4s %s", name, outcome->works ? "ok" : "no",
			       outcome->works ? "but " : "");
	bool repeated = strcmp(why->message, previous->message) == 0;

	text_wrap(stdout, lead, indent, repeated ? "for the same reason" : why->message);
	if (why->remedy[0] && strcmp(why->remedy, previous->remedy) != 0)
		text_wrap(stdout, indent, indent, why->remedy);
	*previous = *why;
	free(lead);
}

static json_t *json_of_outcome(const char *name, const struct outcome *outcome)
{
	const struct error *why = &outcome->why;
	bool works = outcome->works;

	return json_pack("{ss sb si so so so}", "command", name, "works", works, "status",
			 works ? STATUS_OK : (int)why->status, "reason",
			 json_of_text(works ? NULL : why->message), "remedy",
			 json_of_text(!works && why->remedy[0] ? why->remedy : NULL), "limitation",
			 json_of_text(works && why->status ? why->message : NULL));
}

static int run_doctor(void *state, const struct strings *names)
{
	const struct doctor *doctor = state;
	struct error error, previous = { 0 };
	struct utsname system = { 0 };
	enum status lowest = STATUS_OK;

	for (size_t i = 0; i < names->count; i++)
		if (!command_find(names->items[i], &error))
			return error_print(&error);
	if (!doctor->no_boost)
		priority_raise();
	watchdog_start();
	uname(&system);
	if (!doctor->json)
		printf("What works on Linux %s, %s\n\n", system.release, system.machine);

	json_t *rows = json_array();

	for (size_t i = 0; commands[i]; i++) {
		const struct command *command = commands[i];

		if (command->run || (names->count && !strings_have(names, command->name)))
			continue;

		struct outcome outcome = try_command(command, doctor->verbose);

		if (!outcome.works && (!lowest || outcome.why.status < lowest))
			lowest = outcome.why.status;
		json_array_append_new(rows, json_of_outcome(command->name, &outcome));
		if (!doctor->json)
			print_outcome(command->name, &outcome, &previous);
	}
	if (doctor->json) {
		json_write(stdout, json_pack("{si ss so so sO}", "schema", REPORT_SCHEMA, "command",
					     "doctor", "host", json_of_text(system.nodename),
					     "kernel", json_of_text(system.release), "rows", rows));
		putchar('\n');
	}
	json_decref(rows);
	return names->count ? (int)lowest : STATUS_OK;
}

static const char *const formats[] = { "text", "json", NULL };

static int parse_format(void *json, const char *value, struct error *error)
{
	int format = parse_choice("format", value, formats, error);

	*(bool *)json = format == FORMAT_JSON;
	return format < 0 ? -1 : 0;
}

static const struct option_spec options[] = {
	{ .name = "format",
	  .letter = 'f',
	  .value = "FORMAT",
	  .parse = parse_format,
	  .offset = offsetof(struct doctor, json),
	  .completion = COMPLETE_CHOICES,
	  .choices = formats,
	  .help = "How to write the answer" },
	{ .name = "json",
	  .letter = 'j',
	  .offset = offsetof(struct doctor, json),
	  .help = "The same as --format json" },
	{ .name = "no-boost",
	  .offset = offsetof(struct doctor, no_boost),
	  .help = "Leave rztool's own scheduling priority as it is" },
	{ .name = "verbose",
	  .letter = 'v',
	  .offset = offsetof(struct doctor, verbose),
	  .help = "Show the kernel's whole answer if it refuses a program" },
	{ 0 },
};

static const struct example examples[] = {
	{ "rztool doctor", "Check every command" },
	{ "rztool doctor runqlat >/dev/null || echo skipped", "Test for one in a script" },
	{ 0 },
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Which commands work here, and if not, why and what to do",
	.description = "Starts each command for a moment, with the caller's rights, and says "
		       "whether it works. If not, it says why and what to do.\n"
		       "The status is 0 whatever it finds, unless commands are named: then it is "
		       "the lowest that they would fail with. JSON has one entry of rows for each "
		       "command, with command, works, status, reason and remedy, and with "
		       "limitation, which says why one that works does so only in part.",
	.examples = examples,
	.options = options,
	.operand = "[COMMAND...]",
	.state_size = sizeof(struct doctor),
	.run = run_doctor,
};
