/*
 * A process's own disk bytes. /proc/PID/io jumps by those of each child that it waits for, and the
 * files of its threads forget a thread that exits. So the first is used, except across such a jump.
 */
#pragma once

#include <sys/types.h>

#include "base/index.h"
#include "system/procfs.h"

#define IO_PICKS 2

struct io_counts {
	uint64_t of[IO_PICKS];
};

/* All zero but for the pid, to begin with. */
struct own_io {
	pid_t pid;
	struct io_counts whole, own; /* as of the latest reading */

	/* As of the latest pass over the threads. */
	struct index threads; /* of struct io_counts */
	struct io_counts scanned_whole, scanned_own;
	uint64_t children_faults; /* grows with every child that it waits for */
	uint64_t next_scan_ns;    /* 0 before the first */
};

/*
 * Takes the children out of a record of the process's file, which is open as `fd`. Returns false
 * if the last bytes of a thread could not be told from a child's, and were taken out too.
 */
bool own_io_correct(struct own_io *io, const struct parser *parser, int fd, struct record *record);
void own_io_free(struct own_io *io);
