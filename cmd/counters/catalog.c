#include "cmd/counters/catalog.h"

#include <linux/perf_event.h>

#define TLB_MISSES(tlb) \
	((tlb) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define SECTOR 512

#define TASKS (SCOPE_PROCESS | SCOPE_THREAD)
#define TARGETS (TASKS | SCOPE_PROGRAM | SCOPE_CGROUP)
#define ANY (SCOPE_MACHINE | TARGETS)

/* Pressure is weighted by whole jiffies of work since the last read, so quick reads lose it. */
#define PRESSURE_PERIOD_NS (100 * NS_PER_MS)

/* Each CPU passes its changes to these sizes on in batches, or once a second. */
#define MEMINFO_PERIOD_NS (250 * NS_PER_MS)

/* At every tick, formatting these files would be a third of a run's CPU time. */
#define SPARED_PERIOD_NS (200 * NS_PER_MS)

const char *const kind_units[KINDS] = {
	"events/s", "bytes/s", "percent", "count", "bytes", "ratio",
};

/* clang-format off */
static const struct counter stat[] = {
	{ "cpu.busy", KIND_TIME, HEADLINE | IN_TICKS | IS_REST,
	  { NULL, AT(3) | AT(4) }, USER_TICK_NS,
	  "Neither idle nor in iowait" },
	{ "cpu.user", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(0) | AT(1) }, USER_TICK_NS,
	  "In user mode, nice or not" },
	{ "cpu.system", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(2) }, USER_TICK_NS,
	  "In the kernel, for a task" },
	{ "cpu.irq", KIND_TIME, IN_TICKS, { NULL, AT(5) }, USER_TICK_NS,
	  "In hard interrupts" },
	{ "cpu.softirq", KIND_TIME, IN_TICKS, { NULL, AT(6) }, USER_TICK_NS,
	  "In soft interrupts" },
	{ "cpu.iowait", KIND_TIME, IN_TICKS, { NULL, AT(4) }, USER_TICK_NS,
	  "Idle, with a task in I/O" },
	{ "cpu.steal", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(7) }, USER_TICK_NS,
	  "Taken by the hypervisor" },
	{ "sched.context_switches", KIND_EVENTS, HEADLINE, { "ctxt", AT(0) }, 1,
	  "Context switches" },
	{ "sched.forks", KIND_EVENTS, 0, { "processes", AT(0) }, 1,
	  "New processes and threads" },
	{ "sched.runnable", KIND_LEVEL, HEADLINE | COUNTS_US, { "procs_running", AT(0) }, 1,
	  "Threads running or ready" },
	{ "sched.blocked", KIND_LEVEL, 0, { "procs_blocked", AT(0) }, 1,
	  "Threads waiting for I/O" },
	{ "irq.all", KIND_EVENTS, 0, { "intr", AT(0) }, 1,
	  "Hard interrupts" },
	{ "softirq.all", KIND_EVENTS, 0, { "softirq", AT(0) }, 1,
	  "Soft interrupts" },
	{ "softirq.hi", KIND_EVENTS, 0, { "softirq", AT(1) }, 1,
	  "High-priority tasklet runs" },
	{ "softirq.timer", KIND_EVENTS, 0, { "softirq", AT(2) }, 1,
	  "Timer runs" },
	{ "softirq.net_tx", KIND_EVENTS, 0, { "softirq", AT(3) }, 1,
	  "Transmit runs" },
	{ "softirq.net_rx", KIND_EVENTS, 0, { "softirq", AT(4) }, 1,
	  "Receive runs" },
	{ "softirq.block", KIND_EVENTS, 0, { "softirq", AT(5) }, 1,
	  "Block completion runs" },
	{ "softirq.irq_poll", KIND_EVENTS, 0, { "softirq", AT(6) }, 1,
	  "Polled completion runs" },
	{ "softirq.tasklet", KIND_EVENTS, 0, { "softirq", AT(7) }, 1,
	  "Tasklet runs" },
	{ "softirq.sched", KIND_EVENTS, 0, { "softirq", AT(8) }, 1,
	  "Load-balancing runs" },
	{ "softirq.hrtimer", KIND_EVENTS, 0, { "softirq", AT(9) }, 1,
	  "High-resolution timer runs" },
	{ "softirq.rcu", KIND_EVENTS, 0, { "softirq", AT(10) }, 1,
	  "RCU runs" },
	{ 0 },
};

static const struct counter vmstat[] = {
	{ "mem.page_faults", KIND_EVENTS, HEADLINE, { "pgfault", AT(0) }, 1,
	  "Page faults of both kinds" },
	{ "mem.major_faults", KIND_EVENTS, HEADLINE | TROUBLE, { "pgmajfault", AT(0) }, 1,
	  "Faults that needed I/O" },
	{ "mem.direct_scans", KIND_EVENTS, HEADLINE, { "pgscan_direct", AT(0) }, 1,
	  "Pages scanned by allocators" },
	{ "mem.kswapd_scans", KIND_EVENTS, 0, { "pgscan_kswapd", AT(0) }, 1,
	  "Pages scanned by kswapd" },
	{ "mem.oom_kills", KIND_EVENTS, HEADLINE | TROUBLE, { "oom_kill", AT(0) }, 1,
	  "Kills for want of memory" },
	{ "swap.in_bytes", KIND_BYTES, HEADLINE | IN_PAGES, { "pswpin", AT(0) }, 1,
	  "Read from swap" },
	{ "swap.out_bytes", KIND_BYTES, HEADLINE | IN_PAGES, { "pswpout", AT(0) }, 1,
	  "Written to swap" },
	{ 0 },
};

static const struct counter meminfo[] = {
	{ "mem.available_bytes", KIND_SIZE, HEADLINE, { "MemAvailable", AT(0) }, 1024,
	  "Usable without swapping" },
	{ "mem.free_bytes", KIND_SIZE, 0, { "MemFree", AT(0) }, 1024,
	  "Not in use at all" },
	{ "mem.cached_bytes", KIND_SIZE, 0, { "Cached", AT(0) }, 1024,
	  "In the page cache" },
	{ "mem.dirty_bytes", KIND_SIZE, 0, { "Dirty", AT(0) }, 1024,
	  "Waiting to be written" },
	{ "swap.free_bytes", KIND_SIZE, 0, { "SwapFree", AT(0) }, 1024,
	  "Swap space left" },
	{ 0 },
};

static const struct counter cpu_pressure[] = {
	{ "pressure.cpu_some", KIND_TIME, HEADLINE, { "some", 0 }, NS_PER_US,
	  "A task waited for a CPU" },
	{ 0 },
};

static const struct counter memory_pressure[] = {
	{ "pressure.memory_some", KIND_TIME, HEADLINE, { "some", 0 }, NS_PER_US,
	  "A task waited for memory" },
	{ "pressure.memory_full", KIND_TIME, 0, { "full", 0 }, NS_PER_US,
	  "All waited for memory" },
	{ 0 },
};

static const struct counter io_pressure[] = {
	{ "pressure.io_some", KIND_TIME, HEADLINE, { "some", 0 }, NS_PER_US,
	  "A task waited for I/O" },
	{ "pressure.io_full", KIND_TIME, 0, { "full", 0 }, NS_PER_US,
	  "All waited for I/O" },
	{ 0 },
};

static const struct counter diskstats[] = {
	{ "disk.read_bytes", KIND_BYTES, HEADLINE, { NULL, AT(2) }, SECTOR,
	  "Bytes read" },
	{ "disk.write_bytes", KIND_BYTES, HEADLINE, { NULL, AT(6) }, SECTOR,
	  "Bytes written" },
	{ "disk.reads", KIND_EVENTS, 0, { NULL, AT(0) }, 1,
	  "Reads completed" },
	{ "disk.writes", KIND_EVENTS, 0, { NULL, AT(4) }, 1,
	  "Writes completed" },
	{ 0 },
};

static const struct counter net_dev[] = {
	{ "net.rx_bytes", KIND_BYTES, HEADLINE, { NULL, AT(0) }, 1,
	  "Bytes received" },
	{ "net.tx_bytes", KIND_BYTES, HEADLINE, { NULL, AT(8) }, 1,
	  "Bytes sent" },
	{ "net.rx_packets", KIND_EVENTS, HEADLINE, { NULL, AT(1) }, 1,
	  "Packets received" },
	{ "net.tx_packets", KIND_EVENTS, 0, { NULL, AT(9) }, 1,
	  "Packets sent" },
	{ "net.rx_errors", KIND_EVENTS, HEADLINE | TROUBLE, { NULL, AT(2) }, 1,
	  "Bad packets received" },
	{ "net.tx_errors", KIND_EVENTS, HEADLINE | TROUBLE, { NULL, AT(10) }, 1,
	  "Failures to send" },
	{ "net.rx_drops", KIND_EVENTS, HEADLINE | TROUBLE, { NULL, AT(3) }, 1,
	  "Dropped on the way in" },
	{ "net.tx_drops", KIND_EVENTS, HEADLINE | TROUBLE, { NULL, AT(11) }, 1,
	  "Dropped on the way out" },
	{ 0 },
};

static const struct counter snmp[] = {
	{ "tcp.rx_segments", KIND_EVENTS, 0, { "Tcp:InSegs", 0 }, 1,
	  "Segments received" },
	{ "tcp.tx_segments", KIND_EVENTS, 0, { "Tcp:OutSegs", 0 }, 1,
	  "Segments sent, once each" },
	{ "tcp.retransmits", KIND_EVENTS, HEADLINE | TROUBLE, { "Tcp:RetransSegs", 0 }, 1,
	  "Segments sent again" },
	{ "tcp.active_opens", KIND_EVENTS, 0, { "Tcp:ActiveOpens", 0 }, 1,
	  "Connections tried" },
	{ "tcp.passive_opens", KIND_EVENTS, 0, { "Tcp:PassiveOpens", 0 }, 1,
	  "Connections taken" },
	{ "tcp.tx_resets", KIND_EVENTS, 0, { "Tcp:OutRsts", 0 }, 1,
	  "Resets sent" },
	{ "tcp.rx_errors", KIND_EVENTS, HEADLINE | TROUBLE, { "Tcp:InErrs", 0 }, 1,
	  "Bad segments received" },
	{ "tcp.established", KIND_LEVEL, 0, { "Tcp:CurrEstab", 0 }, 1,
	  "Open connections" },
	{ "udp.rx_datagrams", KIND_EVENTS, 0, { "Udp:InDatagrams", 0 }, 1,
	  "IPv4 datagrams read" },
	{ "udp.tx_datagrams", KIND_EVENTS, 0, { "Udp:OutDatagrams", 0 }, 1,
	  "IPv4 datagrams sent" },
	{ "udp.no_port", KIND_EVENTS, 0, { "Udp:NoPorts", 0 }, 1,
	  "IPv4, to a closed port" },
	{ "udp.rx_errors", KIND_EVENTS, HEADLINE | TROUBLE, { "Udp:InErrors", 0 }, 1,
	  "IPv4, bad or without room" },
	{ 0 },
};

static const struct counter snmp6[] = {
	{ "udp6.rx_datagrams", KIND_EVENTS, ON_REQUEST, { "Udp6InDatagrams", AT(0) }, 1,
	  "IPv6 datagrams read" },
	{ "udp6.tx_datagrams", KIND_EVENTS, ON_REQUEST, { "Udp6OutDatagrams", AT(0) }, 1,
	  "IPv6 datagrams sent" },
	{ "udp6.no_port", KIND_EVENTS, ON_REQUEST, { "Udp6NoPorts", AT(0) }, 1,
	  "IPv6, to a closed port" },
	{ "udp6.rx_errors", KIND_EVENTS, HEADLINE | TROUBLE | ON_REQUEST,
	  { "Udp6InErrors", AT(0) }, 1,
	  "IPv6, bad or without room" },
	{ 0 },
};

static const struct counter netstat[] = {
	{ "tcp.listen_drops", KIND_EVENTS, HEADLINE | TROUBLE | ON_REQUEST,
	  { "TcpExt:ListenDrops", 0 }, 1,
	  "Dropped by a listener" },
	{ "tcp.timeouts", KIND_EVENTS, HEADLINE | TROUBLE | ON_REQUEST,
	  { "TcpExt:TCPTimeouts", 0 }, 1,
	  "Retransmission timeouts" },
	{ 0 },
};

/* Reading perf events interrupts every CPU, which these few are not worth by default. */
static const struct counter machine_software[] = {
	{ "sched.migrations", KIND_EVENTS, ON_REQUEST | KERNEL_ONLY,
	  { NULL, PERF_COUNT_SW_CPU_MIGRATIONS }, 1,
	  "Moves to another CPU" },
	{ "mem.minor_faults", KIND_EVENTS, ON_REQUEST, { NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN }, 1,
	  "Faults served from memory" },
	{ "cpu.alignment_faults", KIND_EVENTS, ON_REQUEST,
	  { NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS }, 1,
	  "Unaligned accesses fixed up" },
	{ "cpu.emulation_faults", KIND_EVENTS, ON_REQUEST,
	  { NULL, PERF_COUNT_SW_EMULATION_FAULTS }, 1,
	  "Instructions emulated" },
	{ 0 },
};

static const struct counter target_clock[] = {
	{ "cpu.busy", KIND_TIME, HEADLINE, { NULL, PERF_COUNT_SW_TASK_CLOCK }, 1,
	  "On a CPU (100 is one CPU)" },
	{ 0 },
};

static const struct counter target_software[] = {
	{ "sched.context_switches", KIND_EVENTS, HEADLINE | KERNEL_ONLY,
	  { NULL, PERF_COUNT_SW_CONTEXT_SWITCHES }, 1,
	  "Context switches" },
	{ "sched.migrations", KIND_EVENTS, HEADLINE | KERNEL_ONLY,
	  { NULL, PERF_COUNT_SW_CPU_MIGRATIONS }, 1,
	  "Moves to another CPU" },
	{ "mem.page_faults", KIND_EVENTS, HEADLINE, { NULL, PERF_COUNT_SW_PAGE_FAULTS }, 1,
	  "Page faults of both kinds" },
	{ "mem.minor_faults", KIND_EVENTS, 0, { NULL, PERF_COUNT_SW_PAGE_FAULTS_MIN }, 1,
	  "Faults served from memory" },
	{ "mem.major_faults", KIND_EVENTS, HEADLINE | TROUBLE,
	  { NULL, PERF_COUNT_SW_PAGE_FAULTS_MAJ }, 1,
	  "Faults that needed I/O" },
	{ "cpu.alignment_faults", KIND_EVENTS, ON_REQUEST,
	  { NULL, PERF_COUNT_SW_ALIGNMENT_FAULTS }, 1,
	  "Unaligned accesses fixed up" },
	{ "cpu.emulation_faults", KIND_EVENTS, ON_REQUEST,
	  { NULL, PERF_COUNT_SW_EMULATION_FAULTS }, 1,
	  "Instructions emulated" },
	{ 0 },
};

static const struct counter task_stat[] = {
	{ "cpu.busy", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(10) | AT(11) }, USER_TICK_NS,
	  "On a CPU (100 is one CPU)" },
	{ "cpu.user", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(10) }, USER_TICK_NS,
	  "In user mode" },
	{ "cpu.system", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(11) }, USER_TICK_NS,
	  "In the kernel" },
	{ "mem.page_faults", KIND_EVENTS, HEADLINE, { NULL, AT(6) | AT(8) }, 1,
	  "Page faults of both kinds" },
	{ "mem.minor_faults", KIND_EVENTS, 0, { NULL, AT(6) }, 1,
	  "Faults served from memory" },
	{ "mem.major_faults", KIND_EVENTS, HEADLINE | TROUBLE, { NULL, AT(8) }, 1,
	  "Faults that needed I/O" },
	{ 0 },
};

static const struct counter task_statm[] = {
	{ "mem.resident_bytes", KIND_SIZE, HEADLINE | IN_PAGES, { NULL, AT(1) }, 1,
	  "Resident memory" },
	{ 0 },
};

static const struct counter task_io[] = {
	{ "disk.read_bytes", KIND_BYTES, HEADLINE, { "read_bytes", AT(0) }, 1,
	  "Fetched from storage" },
	{ "disk.write_bytes", KIND_BYTES, HEADLINE, { "write_bytes", AT(0) }, 1,
	  "Dirtied or written" },
	{ 0 },
};

static const struct counter cgroup_cpu[] = {
	{ "cpu.busy", KIND_TIME, HEADLINE | IN_TICKS, { "usage_usec", AT(0) }, NS_PER_US,
	  "On a CPU (100 is one CPU)" },
	{ "cpu.user", KIND_TIME, HEADLINE | IN_TICKS, { "user_usec", AT(0) }, NS_PER_US,
	  "In user mode" },
	{ "cpu.system", KIND_TIME, HEADLINE | IN_TICKS, { "system_usec", AT(0) }, NS_PER_US,
	  "In the kernel" },
	{ 0 },
};

static const struct counter cgroup_cpuacct[] = {
	{ "cpu.busy", KIND_TIME, HEADLINE | IN_TICKS, { NULL, AT(0) }, 1,
	  "On a CPU (100 is one CPU)" },
	{ 0 },
};

/* Pairs fit any PMU, and the two of a pair are always counted over the same time. */
static const struct counter cycles[] = {
	{ "cpu.cycles", KIND_EVENTS, HEADLINE, { NULL, PERF_COUNT_HW_CPU_CYCLES }, 1,
	  "CPU cycles" },
	{ "cpu.instructions", KIND_EVENTS, 0, { NULL, PERF_COUNT_HW_INSTRUCTIONS }, 1,
	  "Instructions retired" },
	{ "cpu.ipc", KIND_RATIO, HEADLINE, { NULL, 0 }, 1,
	  "Instructions per cycle" },
	{ 0 },
};

static const struct counter cache[] = {
	{ "cpu.cache_references", KIND_EVENTS, 0, { NULL, PERF_COUNT_HW_CACHE_REFERENCES }, 1,
	  "Last-level cache accesses" },
	{ "cpu.cache_misses", KIND_EVENTS, 0, { NULL, PERF_COUNT_HW_CACHE_MISSES }, 1,
	  "Last-level cache misses" },
	{ 0 },
};

static const struct counter branches[] = {
	{ "cpu.branches", KIND_EVENTS, 0, { NULL, PERF_COUNT_HW_BRANCH_INSTRUCTIONS }, 1,
	  "Branches retired" },
	{ "cpu.branch_misses", KIND_EVENTS, 0, { NULL, PERF_COUNT_HW_BRANCH_MISSES }, 1,
	  "Branches mispredicted" },
	{ 0 },
};

static const struct counter tlb[] = {
	{ "cpu.dtlb_misses", KIND_EVENTS, 0, { NULL, TLB_MISSES(PERF_COUNT_HW_CACHE_DTLB) }, 1,
	  "Data TLB misses on loads" },
	{ "cpu.itlb_misses", KIND_EVENTS, 0, { NULL, TLB_MISSES(PERF_COUNT_HW_CACHE_ITLB) }, 1,
	  "Instruction TLB misses" },
	{ 0 },
};
/* clang-format on */

#define FILE_OF(scope, name, how, table) \
	.scopes = (scope), .file = (name), .syntax = (how), .counters = (table)
#define PRESSURE_OF(scope, name, table) \
	FILE_OF(scope, name, SYNTAX_PRESSURE, table), .period_ns = PRESSURE_PERIOD_NS
#define PERF_OF(scope, type, table) \
	.scopes = (scope), .perf_type = (type), .devices = DEVICES_PERF, .counters = (table)

const struct origin origins[] = {
	{ FILE_OF(SCOPE_MACHINE, "stat", SYNTAX_STAT, stat), .devices = DEVICES_CPUS,
	  .spared_ns = TICKS_PERIOD_NS },
	{ FILE_OF(SCOPE_MACHINE, "vmstat", SYNTAX_NAMED, vmstat), .spared_ns = SPARED_PERIOD_NS },
	{ FILE_OF(SCOPE_MACHINE, "meminfo", SYNTAX_NAMED, meminfo),
	  .period_ns = MEMINFO_PERIOD_NS },
	{ PRESSURE_OF(SCOPE_MACHINE, "pressure/cpu", cpu_pressure), .spared_ns = SPARED_PERIOD_NS },
	{ PRESSURE_OF(SCOPE_MACHINE, "pressure/memory", memory_pressure),
	  .spared_ns = SPARED_PERIOD_NS },
	{ PRESSURE_OF(SCOPE_MACHINE, "pressure/io", io_pressure), .spared_ns = SPARED_PERIOD_NS },
	{ FILE_OF(SCOPE_MACHINE, "diskstats", SYNTAX_DISKS, diskstats), .devices = DEVICES_DISKS },
	{ FILE_OF(SCOPE_MACHINE, "net/dev", SYNTAX_LINKS, net_dev), .devices = DEVICES_LINKS },
	{ FILE_OF(SCOPE_MACHINE, "net/snmp", SYNTAX_HEADED, snmp), .spared_ns = SPARED_PERIOD_NS },
	{ FILE_OF(SCOPE_MACHINE, "net/snmp6", SYNTAX_NAMED, snmp6) },
	{ FILE_OF(SCOPE_MACHINE, "net/netstat", SYNTAX_HEADED, netstat) },
	{ PERF_OF(SCOPE_MACHINE, PERF_TYPE_SOFTWARE, machine_software) },

	{ PERF_OF(TARGETS, PERF_TYPE_SOFTWARE, target_clock) },
	{ PERF_OF(TARGETS, PERF_TYPE_SOFTWARE, target_software) },
	{ FILE_OF(TASKS, "stat", SYNTAX_TASK, task_stat) },
	{ FILE_OF(SCOPE_PROCESS, "statm", SYNTAX_NUMBERS, task_statm) },
	{ FILE_OF(TASKS, "io", SYNTAX_NAMED, task_io), .has_children = true },
	{ FILE_OF(SCOPE_CGROUP, "cpu.stat", SYNTAX_NAMED, cgroup_cpu) },
	{ FILE_OF(SCOPE_CGROUP, "cpuacct.usage", SYNTAX_NUMBERS, cgroup_cpuacct),
	  .controller = "cpuacct" },
	{ PRESSURE_OF(SCOPE_CGROUP, "cpu.pressure", cpu_pressure) },
	{ PRESSURE_OF(SCOPE_CGROUP, "memory.pressure", memory_pressure) },
	{ PRESSURE_OF(SCOPE_CGROUP, "io.pressure", io_pressure) },

	{ PERF_OF(ANY, PERF_TYPE_HARDWARE, cycles) },
	{ PERF_OF(ANY, PERF_TYPE_HARDWARE, cache) },
	{ PERF_OF(ANY, PERF_TYPE_HARDWARE, branches) },
	{ PERF_OF(ANY, PERF_TYPE_HW_CACHE, tlb) },
	{ 0 },
};
