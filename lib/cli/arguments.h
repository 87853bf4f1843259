/* One command's command line. */
#pragma once

#include "probe/settings.h"
#include "probe/command.h"

struct arguments {
	const struct command *command;
	struct settings *settings;
	void *state; /* the command's */
	struct strings operands;
	bool wants_help;
};

/* `argv[0]` is the command's name. */
int arguments_parse(struct arguments *arguments, int argc, char **argv, struct error *error);

/* Its last step, for a command whose own options fill settings: checks that they go together. */
int arguments_settle(struct settings *settings, struct error *error);
