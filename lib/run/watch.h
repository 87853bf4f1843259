/* Noticing that the processes of -p and the threads of -t have exited. */
#pragma once

#include "probe/target.h"

struct watched {
	pid_t id;
	bool is_thread;
	int fd; /* a pidfd, or -1 where there is none to be had */
	uint64_t started_ns;
};

struct watch {
	VECTOR(struct watched) living;
	int fd;             /* readable when one may have exited; -1 with nothing to watch */
	bool needs_polling; /* some have no pidfd */
};

#define WATCH_POLL_NS (50 * NS_PER_MS)

void watch_open(struct watch *watch, const struct target *target);

void watch_drop_exited(struct watch *watch);
void watch_close(struct watch *watch);
