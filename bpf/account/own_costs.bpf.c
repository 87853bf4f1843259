/*
 * Writes the costs of the action that a thread has just ended to where that thread asks for them.
 * It is an object of its own because a kernel may refuse a program that writes to a process.
 */
#include "bpf/account/own_costs.h"
#include "lib/include/rztool.h"

/* Of the first two arguments in struct pt_regs, whose layout is part of the ABI. */
#ifdef __TARGET_ARCH_arm64
#define FIRST_ARGUMENT 0
#define SECOND_ARGUMENT 1
#else
#define FIRST_ARGUMENT 14
#define SECOND_ARGUMENT 13
#endif

char LICENSE[] SEC("license") = "Dual MIT/GPL";

static __always_inline __u64 in_subsystem(const __u64 *entries, int subsystem)
{
	return entries[ENTRY_CPU + subsystem] + entries[ENTRY_BLOCKED + subsystem];
}

SEC("uprobe")
int give_costs(__u64 *regs)
{
	__u64 task = bpf_get_current_task(), size = regs[SECOND_ARGUMENT], accounted = 0;
	struct stint *stint = bpf_map_lookup_elem(&stints, &task);

	if (!stint || !stint->has_ended || stint->pid_tgid != bpf_get_current_pid_tgid())
		return 0;
	stint->has_ended = 0;

	const __u64 *entries = stint->ended.entries;
	struct rztool_costs costs = {
		.latency_ns = stint->latency,
		.wall_ns = entries[ENTRY_WALL],
		.user_ns = entries[ENTRY_USER],
		.runq_ns = entries[ENTRY_RUNQ],
		.throttled_ns = entries[ENTRY_THROTTLED],
		.paused_ns = entries[ENTRY_PAUSED],
		.filesystem_ns = in_subsystem(entries, SUBSYSTEM_FILESYSTEM),
		.block_ns = in_subsystem(entries, SUBSYSTEM_BLOCK),
		.network_ns = in_subsystem(entries, SUBSYSTEM_NETWORK),
		.memory_ns = in_subsystem(entries, SUBSYSTEM_MEMORY),
		.locks_ns = in_subsystem(entries, SUBSYSTEM_LOCKS),
		.sleep_ns = in_subsystem(entries, SUBSYSTEM_SLEEP),
		.other_ns = in_subsystem(entries, SUBSYSTEM_OTHER),
		.syscalls = entries[ENTRY_SYSCALLS],
		.page_faults = entries[ENTRY_PAGE_FAULTS],
		.major_faults = entries[ENTRY_MAJOR_FAULTS],
		.context_switches = entries[ENTRY_SWITCHES],
		.disk_read_bytes = entries[ENTRY_READ_BYTES],
		.disk_write_bytes = entries[ENTRY_WRITE_BYTES],
		.tcp_sent_bytes = entries[ENTRY_TCP_SENT],
		.tcp_received_bytes = entries[ENTRY_TCP_RECEIVED],
		.allocations = entries[ENTRY_ALLOCATIONS],
		.work_items = entries[ENTRY_WORK_ITEMS],
	};

	for (int i = 0; i < SUBSYSTEMS; i++) {
		costs.kernel_ns += entries[ENTRY_CPU + i];
		costs.blocked_ns += entries[ENTRY_BLOCKED + i];
	}
	for (int i = 0; i < ENTRY_UNKNOWN; i++)
		accounted += entries[i];
	costs.unaccounted_ns = costs.wall_ns > accounted ? costs.wall_ns - accounted : 0;

	/* A later header may have more fields. `measured` is set only once the rest is there. */
	void *to = (void *)regs[FIRST_ARGUMENT];

	if (size < sizeof(costs) || bpf_probe_write_user(to, &costs, sizeof(costs)))
		return 0;
	costs.measured = 1;
	bpf_probe_write_user(to, &costs.measured, sizeof(costs.measured));
	return 0;
}
