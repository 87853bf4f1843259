/*
 * CPUs in nohz_full stop their tick while one task runs. The kernel then books that task's CPU time
 * only once a second, or when it leaves the CPU.
 */
#pragma once

#include <stdbool.h>

#define TICKLESS_CAUSE "on nohz_full CPUs the kernel books a running thread's time once a second"

bool cpu_is_tickless(int cpu);
bool any_cpu_is_tickless(void);
