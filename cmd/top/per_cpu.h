/* The table `per_cpu`: each CPU's time, and its most frequent interrupts. */
#pragma once

#include "report/report.h"

struct cpu_counts;

/* The counts of /proc/interrupts or /proc/softirqs. */
struct interrupts {
	struct index lines; /* by label: the count on each CPU */
	uint64_t read_at;
};

struct per_cpu {
	VECTOR(struct cpu_counts) cpus;  /* by number */
	struct interrupts interrupts[2]; /* hard, soft */
};

/* Finds each CPU's most frequent interrupts since the last call. */
void per_cpu_read_interrupts(struct per_cpu *per_cpu);

/* Adds the rows for the time since the last call, from /proc/stat. The first has a NULL table. */
void per_cpu_read(struct per_cpu *per_cpu, const struct bytes *stat, struct table *table);
void per_cpu_free(struct per_cpu *per_cpu);
