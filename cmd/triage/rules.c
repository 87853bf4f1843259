#include "cmd/triage/rules.h"

#define MS NS_PER_MS
#define OF(kind) (1U << (kind))

/* docs/triage.md gives these thresholds in words. */
/* clang-format off */
const struct rule rules[FINDING_KINDS] = {
	/*                     name               check              source           slow       lost      %  count  rate  symptoms */
	[CPU_CONTENTION]  = { "cpu_contention",  check_contention,  FROM_RUNQLAT,    1 * MS,    200 * MS, 5, 0,     0,    0 },
	[CPU_THROTTLED]   = { "cpu_throttled",   check_throttling,  FROM_RUNQLAT,    0,         100 * MS, 2, 0,     0,    OF(CPU_CONTENTION) },
	[CPU_BURST]       = { "cpu_burst",       check_bursts,      FROM_STALLS,     150 * MS,  0,        0, 0,     0,    0 },
	[FS_STALL]        = { "fs_stall",        check_files,       FROM_STALLS,     100 * MS,  200 * MS, 2, 0,     0,    OF(HUNG) },
	[DISK_LATENCY]    = { "disk_latency",    check_disks,       FROM_BIOSIZE,    50 * MS,   200 * MS, 2, 0,     0,    OF(FS_STALL) | OF(HUNG) },
	[TCP_LOSS]        = { "tcp_loss",        check_flows,       FROM_TCPRETRANS, 0,         500 * MS, 2, 10,    1,    OF(HUNG) },
	[SYSCALL_ERRORS]  = { "syscall_errors",  check_errors,      FROM_STALLS,     0,         0,        0, 10000, 1000, 0 },
	[HUNG]            = { "hung",            check_hangs,       FROM_STALLS,     1000 * MS, 0,        0, 0,     0,    0 },
	[KERNEL_ALLOC]    = { "kernel_alloc",    check_allocations, FROM_KMALLOC,    0,         0,        0, 500,   50,   0 },
	[MEMORY_PRESSURE] = { "memory_pressure", check_memory,      FROM_STALLS,     0,         100 * MS, 5, 0,     0,    OF(FS_STALL) | OF(DISK_LATENCY) | OF(HUNG) },
};
/* clang-format on */
