/* --help, and the words that it shares with the man pages. */
#pragma once

#include <stdio.h>

#include "base/version.h"
#include "probe/command.h"

#define RZTOOL_SUMMARY "measure a struggling Linux host, and name the culprit"

extern const struct example overview_examples[];

/* What follows the command's name in its synopsis. The caller frees it. */
char *command_synopsis(const struct command *command);

void help_overview(FILE *out);
void help_command(FILE *out, const struct command *command);
