/* A timer on each CPU that runs a BPF program. It is the kernel's cpu-clock, which needs no PMU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "report/report.h"

/* All zero is closed. */
struct cpu_clocks {
	int *fds; /* by CPU; -1 while it is offline */
	int cpus;
	int program;
	uint64_t period_ns;

	const volatile __u64 *hotplug_steps; /* it grows while CPUs come or go */
	uint64_t steps_seen;
	uint64_t followed_at;

	/* Since the last report. */
	bool has_seen_hotplug;
	uint64_t missed;
	int refusal; /* an errno, while an online CPU has no clock */
};

int cpu_clocks_open(struct cpu_clocks *clocks, int program, uint64_t period_ns,
		    const __u64 *hotplug_steps, struct error *error);

/* Starts those of CPUs that have come online. It costs nothing unless one has. */
void cpu_clocks_follow(struct cpu_clocks *clocks);

/* Adds what hotplug may have cost since the last report. */
void cpu_clocks_explain(struct cpu_clocks *clocks, struct report *report);
void cpu_clocks_close(struct cpu_clocks *clocks);
