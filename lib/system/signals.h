/* SIGINT, SIGTERM and SIGHUP, and the end of children, as something to poll. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/error.h"

/* How long a file or a reader may stall before it is given up on, and any further one then. */
#define STALL_NS (3 * NS_PER_S)
#define BRIEF_STALL_NS (300 * NS_PER_MS)

/* SIGRTMIN and those after it, by which a user steers a command that takes them. */
#define CONTROL_SIGNALS 2

struct signals {
	int fd;
	bool stop_asked;
	unsigned int controls[CONTROL_SIGNALS]; /* how many of each wait to be acted on */
	bool has_given_up;                      /* on something that stalled */
	/* What a child must get back. */
	sigset_t old_mask;
	struct sigaction old_pipe, old_file_size, old_child;
};

/* Call it early: a signal during start-up then gives a report too. */
int signals_open(struct signals *signals, bool takes_controls, struct error *error);

/* Reads what has arrived, and returns whether a stop was ever asked for. */
bool signals_poll(struct signals *signals);
void signals_restore_in_child(const struct signals *signals);

/* For any thread: whether a stop was asked for, even if nobody has read that yet. */
bool signals_ask_to_stop(void);

static inline uint64_t signals_patience_ns(const struct signals *signals)
{
	return signals->has_given_up ? BRIEF_STALL_NS : STALL_NS;
}
