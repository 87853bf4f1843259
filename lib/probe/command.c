#include "probe/command.h"

#include <string.h>

#include "base/parse.h"
#include "base/suggest.h"

/* The build writes one COMMAND(name) for each file in cmd/. */
#define COMMAND(name) extern const struct command name##_command;
#include "commands.inc"
#undef COMMAND

const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "commands.inc"
#undef COMMAND
	NULL,
};

const struct command *command_find(const char *name, struct error *error)
{
	struct strings known = { 0 };

	for (size_t i = 0; commands[i]; i++)
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	for (size_t i = 0; commands[i]; i++)
		strings_add(&known, commands[i]->name);
	fail_unknown(error, "command", name, &known);
	return NULL;
}

int option_list(void *field, const char *value, struct error *error)
{
	return parse_list(value, field, error);
}

unsigned int command_keys(const struct command *command)
{
	unsigned int by = 0;

	for (const struct key *key = command->keys; key && key->name; key++)
		by |= key->bit;
	return by;
}
