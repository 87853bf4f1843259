/* The PROGRAM after `--`. */
#pragma once

#include <sys/types.h>

#include "report/report.h"
#include "system/signals.h"
#include "system/process.h"

struct program {
	pid_t pid;
	enum program_state state;
	int status;         /* as a shell gives it */
	bool stopped_by_us; /* its status then says nothing about it */
};

int program_start(struct program *program, char **arguments, bool output_to_stderr,
		  const struct signals *signals, struct error *error);

/* Whether it has ended. It stays a zombie, so that procfs still shows its last figures. */
bool program_has_ended(struct program *program);

/* Sends SIGTERM to it and its descendants, if it still runs, and gives it a moment to end. */
void program_stop(struct program *program, struct signals *signals);
