#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/options.h"

#define HELP_COLUMN 25
#define TERM_COLUMN 20

const struct example overview_examples[] = {
	{ "rztool triage", "Why is it slow?" },
	{ "rztool runqlat -d 10", "Who waited for a CPU, and because of whom" },
	{ "rztool syscalls --paths -p 1234", "What a process asks of the kernel, and what fails" },
	{ "rztool doctor", "What works on this host" },
	{ 0 },
};

char *command_synopsis(const struct command *command)
{
	return xasprintf("[OPTION...]%s%s%s", command->operand ? " " : "",
			 command->operand ? command->operand : "",
			 command->run ? "" : " [-- PROGRAM [ARG...]]");
}

static void print_entry(FILE *out, const char *term, int column, const char *help)
{
	bool fits = (int)strlen(term) + 4 <= column;
	char *indent = xasprintf("%*s", column, "");
	char *lead = xasprintf("  %-*s", column - 2, term);

	if (!fits)
		fprintf(out, "  %s\n", term);
	text_wrap(out, fits ? lead : indent, indent, help);
	free(lead);
	free(indent);
}

static void print_examples(FILE *out, const struct example *examples)
{
	fputs("\nExamples:\n", out);
	for (const struct example *example = examples; example->line; example++)
		print_entry(out, example->line, 6, example->help);
}

static void print_commands(FILE *out, enum question question)
{
	static const char *const headings[QUESTIONS] = {
		[QUESTION_WHAT_IS_WRONG] = "What is wrong? Start here.",
		[QUESTION_WHAT_IS_BUSY] = "What keeps the machine busy?",
		[QUESTION_WHY_WAITING] = "What is my program waiting for?",
		[QUESTION_STORAGE] = "Is it the storage?",
		[QUESTION_NETWORK] = "Is it the network, or another service?",
		[QUESTION_KERNEL_WORK] = "What is asked of the kernel?",
		[QUESTION_OTHER] = "What works here, and what did I save?",
	};

	fprintf(out, " %s\n", headings[question]);
	for (size_t i = 0; commands[i]; i++)
		if (commands[i]->question == question)
			print_entry(out, commands[i]->name, 14, commands[i]->summary);
}

void help_overview(FILE *out)
{
	fputs("Usage: rztool COMMAND [OPTION...] [-- PROGRAM [ARG...]]\n\n"
	      "rztool: " RZTOOL_SUMMARY ".\n\nCommands:\n",
	      out);
	for (enum question question = QUESTION_WHAT_IS_WRONG; question < QUESTIONS; question++)
		print_commands(out, question);
	print_commands(out, QUESTION_OTHER);
	print_examples(out, overview_examples);
	fputs("\n`rztool COMMAND --help` shows a command's options; `man rztool` has the rest.\n",
	      out);
}

static void print_option(FILE *out, const struct command *command, const struct option_spec *option)
{
	char letter[] = { '-', option->letter, ',', '\0' };
	char *term = xasprintf("%3s --%s %s", option->letter ? letter : "", option->name,
			       option->value ? option->value : "");
	char *help = option_help(command, option);

	print_entry(out, term, HELP_COLUMN, help);
	free(help);
	free(term);
}

void help_command(FILE *out, const struct command *command)
{
	struct option_list options = command_options(command);
	char *synopsis = command_synopsis(command);
	char *paragraphs = xstrdup(command->description), *rest = paragraphs;

	fprintf(out, "Usage: rztool %s %s\n", command->name, synopsis);
	for (const char *paragraph; (paragraph = strsep(&rest, "\n"));) {
		fputc('\n', out);
		text_wrap(out, "", "", paragraph);
	}
	if (command->term)
		fprintf(out, "\n%s:\n", command->terms_title);
	for (size_t i = 0; command->term && command->term(i).line; i++)
		print_entry(out, command->term(i).line, TERM_COLUMN, command->term(i).help);
	fputs("\nOptions:\n", out);
	for (size_t i = 0; i < options.count; i++) {
		if (i && !command->run && option_is_own(command, options.items[i - 1]) &&
		    !option_is_own(command, options.items[i]))
			fputs("\nCommon options:\n", out);
		print_option(out, command, options.items[i]);
	}
	if (!command->run)
		fputs("\nTIME is seconds, or a number with ns, us, ms, s, m or h. A LIST is split "
		      "at\n"
		      "commas or spaces.\n",
		      out);
	print_examples(out, command->examples);
	free(paragraphs);
	free(synopsis);
	free(options.items);
}
