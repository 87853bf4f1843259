/* The machine's summary, from files of procfs that stay open. */
#pragma once

#include "report/report.h"

enum machine_file {
	MACHINE_STAT,
	MACHINE_LOAD,
	MACHINE_MEMORY,
	MACHINE_VMSTAT,
	MACHINE_CPU_PRESSURE,
	MACHINE_MEMORY_PRESSURE,
	MACHINE_IO_PRESSURE,
	MACHINE_FILES,
};

/* What is picked from /proc/stat. User time includes nice, and system time interrupts. */
enum cpu_mode {
	MODE_USER,
	MODE_SYSTEM,
	MODE_IDLE,
	MODE_IOWAIT,
	MODE_STEAL,
	CPU_MODES,
};

/* Counts since boot; -1 for one that cannot be read. */
struct machine_counts {
	int64_t ticks[CPU_MODES];
	int64_t swapped_pages[2]; /* in, out */
	int64_t stalled_us[3];    /* in the order of the files */
	uint64_t read_at;
};

struct machine {
	bool is_open;
	int fds[MACHINE_FILES];
	long cpus;
	bool may_swap; /* as of `before` */
	struct machine_counts before;
	struct bytes text;
	struct bytes stat; /* all of /proc/stat, as of `before` */
};

void machine_open(struct machine *machine);
void machine_begin(struct machine *machine);

/* Sets the machine's fields of the total, for the time since the last call or the beginning. */
void machine_read(struct machine *machine, struct report *report);
void machine_close(struct machine *machine);
