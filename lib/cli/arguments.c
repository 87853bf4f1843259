#include "cli/arguments.h"

#include <argp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/suggest.h"
#include "base/text.h"
#include "cli/options.h"

#define FIRST_LONG_KEY 0x100

struct parsing {
	struct arguments *arguments;
	struct option_list options; /* refused ones too, so that the error can say why */
	struct error *error;
	int next_word; /* after the last that was understood */
	bool failed;
};

static int key_of(const struct parsing *parsing, size_t position)
{
	char letter = parsing->options.items[position]->letter;

	return letter ? letter : FIRST_LONG_KEY + (int)position;
}

static int apply(struct parsing *parsing, const struct option_spec *option, const char *value)
{
	struct arguments *arguments = parsing->arguments;
	bool own = option_is_own(arguments->command, option);
	const char *refusal = own ? NULL : command_refusal(arguments->command, option->name);
	void *field = (char *)(own ? arguments->state : arguments->settings) + option->offset;

	if (option == &help_options[0])
		arguments->wants_help = true;
	else if (refusal)
		return fail(parsing->error, STATUS_USAGE, "%s cannot take --%s: %s",
			    arguments->command->name, option->name, refusal);
	else if (option->parse && option->parse(field, value, parsing->error))
		return error_prefix(parsing->error, "--%s", option->name);
	else if (!option->parse && option->value)
		*(const char **)field = value;
	else if (!option->parse)
		*(bool *)field = true;
	return 0;
}

static int take_operand(struct parsing *parsing, const char *word)
{
	const struct command *command = parsing->arguments->command;

	for (size_t i = 0; command->operand_option && i < parsing->options.count; i++)
		if (strcmp(parsing->options.items[i]->name, command->operand_option) == 0)
			return apply(parsing, parsing->options.items[i], word);
	if (command->operand) {
		strings_add(&parsing->arguments->operands, word);
		return 0;
	}
	fail(parsing->error, STATUS_USAGE, "unexpected argument '%s'", word);
	if (*word >= '0' && *word <= '9')
		return error_advise(parsing->error, "Did you mean -d %s, -i %s or -p %s?", word,
				    word, word);
	return error_advise(parsing->error, "To run and measure a program, put -- before it.");
}

static error_t on_key(int key, char *value, struct argp_state *state)
{
	struct parsing *parsing = state->input;
	size_t at = 0;

	while (at < parsing->options.count && key_of(parsing, at) != key)
		at++;
	if (key != ARGP_KEY_ARG && at == parsing->options.count)
		return ARGP_ERR_UNKNOWN;
	parsing->next_word = state->next;
	parsing->failed = key == ARGP_KEY_ARG ? take_operand(parsing, value)
					      : apply(parsing, parsing->options.items[at], value);
	return parsing->failed ? EINVAL : 0;
}

static int explain_long(const struct parsing *parsing, const char *word)
{
	const struct command *command = parsing->arguments->command;
	char *typed = xstrndup(word, strcspn(word, "="));
	struct strings known = { 0 };
	const struct option_spec *match = NULL;

	for (size_t i = 0; i < parsing->options.count; i++) {
		const struct option_spec *option = parsing->options.items[i];

		if (strcmp(typed + 2, option->name) == 0)
			match = option;
		if (!command_refusal(command, option->name))
			VECTOR_ADD(known, xasprintf("--%s", option->name));
	}

	const char *nearest = suggest(typed, &known);

	if (match && match->value) {
		fail(parsing->error, STATUS_USAGE, "%s needs a value: %s", typed, match->value);
	} else if (match) {
		fail(parsing->error, STATUS_USAGE, "%s takes no value", typed);
	} else {
		fail(parsing->error, STATUS_USAGE, "unknown option '%s'", typed);
		if (nearest)
			error_advise(parsing->error, "Did you mean '%s'?", nearest);
		else
			error_advise(parsing->error, "See `rztool %s --help`.", command->name);
	}
	strings_free(&known);
	free(typed);
	return -1;
}

static int explain_short(const struct parsing *parsing, const char *word)
{
	for (const char *letter = word + 1; *letter; letter++) {
		const struct option_spec *match = NULL;

		for (size_t i = 0; i < parsing->options.count; i++)
			if (parsing->options.items[i]->letter == *letter)
				match = parsing->options.items[i];
		if (!match)
			break;
		if (match->value)
			return fail(parsing->error, STATUS_USAGE, "-%c needs a value: %s", *letter,
				    match->value);
	}
	fail(parsing->error, STATUS_USAGE, "unknown option '%s'", word);
	return error_advise(parsing->error, "See `rztool %s --help`.",
			    parsing->arguments->command->name);
}

static int check_together(const struct settings *settings, struct error *error)
{
	const struct target *target = &settings->target;

	if (target->program && !target->program[0])
		return fail(error, STATUS_USAGE, "a program must follow --");
	if (target->program && (target->pids.count || target->tids.count)) {
		fail(error, STATUS_USAGE, "a program cannot be combined with -p or -t");
		return error_advise(error, "The program is what is measured; -d sets a time.");
	}
	if (settings->format == FORMAT_PROM && settings->interval_ns && !settings->output)
		return fail(error, STATUS_USAGE,
			    "-f prom with -i needs -o FILE, to replace each time");
	if (settings->expire_ns && (settings->format != FORMAT_PROM || !settings->interval_ns))
		return fail(error, STATUS_USAGE,
			    "--expire needs -f prom and -i; other reports keep nothing of earlier "
			    "ones");
	if (settings->until.count && !settings->interval_ns) {
		fail(error, STATUS_USAGE,
		     "--until needs -i, since it tests the report of each interval");
		return error_advise(error, "For example: -i 1 --until 'count>0'");
	}
	if (settings->keep_ns && !settings->until.count)
		return fail(error, STATUS_USAGE, "--keep needs --until");
	if (settings->format == FORMAT_PROM && settings->over)
		return fail(error, STATUS_USAGE, "-f prom cannot list the single events of --over");
	if (settings->table && settings->format != FORMAT_CSV)
		return fail(error, STATUS_USAGE,
			    "--table needs -f csv; other formats carry every table");
	if (settings->wide && settings->format != FORMAT_TEXT)
		return fail(error, STATUS_USAGE,
			    "--wide is for text; other formats never shorten names");
	if (settings->output && !*settings->output)
		return fail(error, STATUS_USAGE, "--output: the file name is empty");
	if (settings->ready_fd == STDOUT_FILENO && !settings->output)
		return fail(error, STATUS_USAGE,
			    "--ready-fd 1 would close the report's stream; add -o");
	return 0;
}

int arguments_settle(struct settings *settings, struct error *error)
{
	if (settings->output &&
	    (strcmp(settings->output, "-") == 0 || strcmp(settings->output, "/dev/stdout") == 0))
		settings->output = NULL;
	settings->overhead |= settings->times_hooks;
	return check_together(settings, error);
}

static int run_argp(struct parsing *parsing, int argc, char **argv)
{
	struct argp_option *options = xcalloc(parsing->options.count + 1, sizeof(*options));

	for (size_t i = 0; i < parsing->options.count; i++)
		options[i] = (struct argp_option){ .name = parsing->options.items[i]->name,
						   .key = key_of(parsing, i),
						   .arg = parsing->options.items[i]->value };

	/* Silent, because argp's own errors suggest nothing and exit with 64. */
	error_t result = argp_parse(&(struct argp){ .options = options, .parser = on_key }, argc,
				    argv, ARGP_SILENT | ARGP_IN_ORDER, NULL, parsing);

	free(options);
	if (!result || parsing->failed)
		return result ? -1 : 0;

	const char *word = argv[parsing->next_word < argc ? parsing->next_word : argc - 1];

	return text_starts_with(word, "--") ? explain_long(parsing, word)
					    : explain_short(parsing, word);
}

int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error)
{
	const struct command *command = arguments->command;
	struct settings *settings = arguments->settings;
	struct parsing parsing = { arguments, command_options(command), error, 1, false };

	for (const struct option_spec *option = common_options; option->name; option++)
		if (command_refusal(command, option->name))
			VECTOR_ADD(parsing.options, option);
	for (int i = 1; !command->run && i < argc; i++)
		if (strcmp(argv[i], "--") == 0) {
			settings->target.program = &argv[i + 1];
			argc = i;
		}

	int result = run_argp(&parsing, argc, argv);

	free(parsing.options.items);
	if (arguments->wants_help)
		return 0;
	return result ? -1 : arguments_settle(settings, error);
}
