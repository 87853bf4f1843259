/* SIGINT, SIGTERM and SIGHUP, and the end of children, as something to poll. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

struct signals {
	int fd;
	bool stop_asked;
	/* What a child must get back. */
	sigset_t old_mask;
	struct sigaction old_pipe, old_file_size, old_child;
};

/* Call it early: a signal during start-up then gives a report too. */
int signals_open(struct signals *signals, struct error *error);

/* Reads what has arrived, and returns whether a stop was ever asked for. */
bool signals_poll(struct signals *signals);
void signals_restore_in_child(const struct signals *signals);
