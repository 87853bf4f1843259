/*
 * How a process ended. The kernel marks a victim of the OOM killer, but does not record which limit
 * it died of. So when the kernel itself sends a SIGKILL, a hook notes the fullest memory cgroup
 * above the victim, before the victim can free anything.
 */
#pragma once

#include "bpf/core/filter.h"
#include "bpf/top/resources.h"

/* Others may free a little between the failed charge and the kill. */
#define FULL_WITHIN_PAGES 64
#define FULL_WITHIN_SHARE 32

/* With memory.oom.group, the first victims have freed their memory when the last are killed. */
#define SAME_OOM_NS 1000000000ULL

struct kill {
	__u64 rss_pages; /* the OOM reaper may take them before the kernel notes the peak */
	__u64 memory_cgroup;
	__u64 room_pages;
};

MAP(kills, LRU_HASH, __u64, struct kill, 1024, 0);

__u64 latest_oom_cgroup;
__u64 latest_oom_at;

/* The pages left under the cgroup's limit, or ~0 if it is not full. */
__noinline __u64 room_if_full(__u64 address)
{
	if (!bpf_core_field_exists(struct mem_cgroup, memory))
		return ~0ULL;

	struct mem_cgroup *cgroup = (struct mem_cgroup *)address;
	__u64 limit = BPF_CORE_READ(cgroup, memory.max);
	__u64 room = pages(limit - BPF_CORE_READ(cgroup, memory.usage.counter));

	if (room <= FULL_WITHIN_PAGES + limit / FULL_WITHIN_SHARE)
		return room;
	if (address == latest_oom_cgroup && bpf_ktime_get_ns() - latest_oom_at < SAME_OOM_NS)
		return room;
	return ~0ULL;
}

SEC("tp_btf/signal_generate")
int on_kill(__u64 *ctx)
{
	if ((int)ctx[0] != SIGKILL || address_of((void *)ctx[1]) != SEND_SIG_PRIV)
		return 0;

	struct task_struct *task = (struct task_struct *)ctx[2];
	struct cgroup_subsys_state *state = CONTROLLER_STATE(task->cgroups, memory_cgrp_id);
	struct kill first = { .room_pages = ~0ULL };
	__u64 process = process_id(task);

	if (kernel_counts_pages())
		first.rss_pages = resident_pages(task->mm);
	if (bpf_map_update_elem(&kills, &process, &first, BPF_NOEXIST))
		return 0;

	/* In the map, so that the verifier does not follow each value through the loop. */
	struct kill *kill = bpf_map_lookup_elem(&kills, &process);

	if (!kill)
		return 0;
	for (int depth = 0; state && depth < MAX_CGROUP_DEPTH; depth++) {
		__u64 room = room_if_full((__u64)state);

		if (room < ONCE(kill->room_pages)) {
			kill->room_pages = room;
			kill->memory_cgroup = (__u64)state;
		}
		state = BPF_CORE_READ(state, parent);
	}
	if (kill->memory_cgroup) {
		latest_oom_cgroup = kill->memory_cgroup;
		latest_oom_at = bpf_ktime_get_ns();
	}
	return 0;
}

static __always_inline void describe_oom(struct top_exit *exit, __u64 process, __u32 epoch)
{
	struct kill *kill = bpf_map_lookup_elem(&kills, &process);

	exit->is_oom = true;
	if (!kill)
		return;
	if (kill->rss_pages > exit->peak_rss_pages)
		exit->peak_rss_pages = kill->rss_pages;
	if (!kill->memory_cgroup || !bpf_core_field_exists(struct mem_cgroup, memory))
		return;

	/* The victim is still in it or below it, so it has not been freed. */
	struct mem_cgroup *limited = (struct mem_cgroup *)kill->memory_cgroup;
	struct cgroup *cgroup = BPF_CORE_READ(limited, css.cgroup);

	exit->oom_cgroup = cgroup_id(cgroup, false);
	exit->oom_limit_pages = BPF_CORE_READ(limited, memory.max);
	cgroup_remember(epoch, (__u64)cgroup);
}

/* Threads that exit together may each find that none is left, so cmd/top drops the repeats. */
static __always_inline void describe_exit(struct top_thread *thread, struct task_struct *task,
					  __u32 epoch)
{
	struct signal_struct *signal = task->signal;
	struct top_exit *exit = &thread->exit;

	if (bpf_core_field_exists(task->ioac.wchar)) {
		exit->output_bytes = task->ioac.wchar;
		thread->has |= TOP_HAS_OUTPUT;
	}
	if (BPF_CORE_READ(signal, live.counter))
		return;
	thread->tells_of_process = true;
	if (epoch == EPOCH_BEFORE)
		return;

	struct task_struct *leader = task->group_leader, *parent = leader->real_parent;
	struct cgroup *cgroup = task_cgroup(task);

	exit->cgroup = cgroup_id(cgroup, true);
	cgroup_remember(epoch, address_of(cgroup));
	exit->lifetime_ns = bpf_ktime_get_boot_ns() - leader->start_boottime;
	exit->peak_rss_pages = signal->maxrss;
	exit->wait_status =
		signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code : leader->exit_code;
	exit->parent_pid = task_pid(parent);
	comm_read((__u64 *)exit->parent_comm, parent->group_leader, true);
	exit->parent_is_wanted = task_is_wanted(parent);
	if (exit->wait_status == SIGKILL && address_of(signal->oom_mm))
		describe_oom(exit, thread->process, epoch);
}
