/* What counts as a finding, and which findings explain which. */
#pragma once

#include <stdint.h>

#include "cmd/triage/sources.h"

enum finding_kind {
	CPU_CONTENTION,
	CPU_THROTTLED,
	CPU_BURST,
	FS_STALL,
	DISK_LATENCY,
	TCP_LOSS,
	SYSCALL_ERRORS,
	HUNG,
	KERNEL_ALLOC,
	MEMORY_PRESSURE,
	FINDING_KINDS,
};

struct inquiry;

struct rule {
	const char *name;
	/* Adds what might be findings; those that pass the thresholds below are kept. */
	void (*check)(struct inquiry *inquiry, const struct rule *rule);
	enum source source;
	uint64_t slow_ns;      /* a shorter wait or burst does not count */
	uint64_t least_ns;     /* what one program must lose, */
	uint64_t least_pct;    /* and its least share of the window; */
	uint64_t least_count;  /* or, for the kinds that count, this many events */
	uint64_t least_rate;   /* at this many a second */
	unsigned int symptoms; /* as bits: the kinds that it explains, if they share a subject */
};

extern const struct rule rules[FINDING_KINDS];

/* In cpu.c, burst.c, storage.c, network.c, errors.c, hang.c and memory.c. */
void check_contention(struct inquiry *inquiry, const struct rule *rule);
void check_throttling(struct inquiry *inquiry, const struct rule *rule);
void check_bursts(struct inquiry *inquiry, const struct rule *rule);
void check_files(struct inquiry *inquiry, const struct rule *rule);
void check_disks(struct inquiry *inquiry, const struct rule *rule);
void check_flows(struct inquiry *inquiry, const struct rule *rule);
void check_errors(struct inquiry *inquiry, const struct rule *rule);
void check_hangs(struct inquiry *inquiry, const struct rule *rule);
void check_allocations(struct inquiry *inquiry, const struct rule *rule);
void check_memory(struct inquiry *inquiry, const struct rule *rule);
