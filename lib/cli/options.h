/* The options that mean the same in every command. */
#pragma once

#include "probe/command.h"

/* Both end with an entry of zeros. The first is parsed into struct settings. */
extern const struct option_spec common_options[];
extern const struct option_spec help_options[];

struct option_list {
	const struct option_spec **items;
	size_t count;
	size_t capacity;
};

/* Why the command cannot honour a common option, or NULL. */
const char *command_refusal(const struct command *command, const char *option);

/* The options that a command takes: its own first. The caller frees `items`. */
struct option_list command_options(const struct command *command);
bool option_is_own(const struct command *command, const struct option_spec *option);

/* What can follow an option, where that is a known list. */
void option_choices(const struct command *command, const struct option_spec *option,
		    struct strings *choices);

/* Its help, with the command's keys or tables where they belong. The caller frees it. */
char *option_help(const struct command *command, const struct option_spec *option);

/* Parsers of common options, for a command that measures nothing and still offers them. */
int option_top(void *field, const char *value, struct error *error);
int option_format(void *field, const char *value, struct error *error);
int option_json(void *field, const char *value, struct error *error);
int option_condition(void *field, const char *value, struct error *error);
