/* Writes man/ and completions/ from the tables that --help reads. It is no part of rztool. */
#pragma once

#include <stdio.h>

#include "cli/help.h"
#include "cli/options.h"

void man_overview(FILE *out, FILE *template);
void man_command(FILE *out, const struct command *command);

void complete_bash(FILE *out);
void complete_zsh(FILE *out);
void complete_fish(FILE *out);
