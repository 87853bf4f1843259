/* triage's own probe: slow file calls, failed calls, reclaim, stuck threads and CPU time. */
#pragma once

#include "probe/probe.h"
#include "cmd/triage/history.h"

enum {
	STALLS_STALL = COL_OWN, /* enum stall */
	STALLS_SYSCALL,
	STALLS_ERRNO,
	STALLS_PATH,
	STALLS_MOUNT,
	STALLS_FSTYPE,
	STALLS_DEVICE, /* as the kernel encodes it */
	STALLS_COUNT,
	STALLS_LOST,
	STALLS_LATENCY,
	STALLS_STILL,           /* in flight: how long the thread has not run */
	STALLS_UNINTERRUPTIBLE, /* in flight */
	STALLS_END,
};

/* It is no command of its own, and its report is never written. */
extern const struct command stalls_command;

/* Of the report that was read last. */
const struct history *stalls_history(const struct probe *probe);
