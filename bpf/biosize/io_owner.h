/* Who submitted a bio, kept until its I/O ends: the task may be gone by then. */
#pragma once

#include "bpf/kernel/block.h"
#include "bpf/core/filter.h"

struct owner {
	__u64 since; /* 0 if it is not known */
	bool wanted;
	bool is_worker;
	struct who thread;
	__u64 process;
	__u64 process_comm[2];
	__u64 cgroup_address;
};

/* The current task, but a kernel thread works for the cgroup that the bio is charged to. */
static __always_inline void owner_read(struct owner *owner, struct bio *bio)
{
	const __u32 by_cgroup = FILTER_CGROUP_V1 | FILTER_CGROUP_V2;
	struct task_struct *task = current_task();
	struct task_info *info = &owner->thread.task;
	__u32 flags = READ(task, flags);
	struct cgroup *charged = NULL;

	if ((config.by & BY_CGROUP || config.filters & by_cgroup) && flags & PF_KTHREAD)
		charged = bio_cgroup(bio);
	if (charged && config.filters && !(config.filters & ~by_cgroup))
		owner->wanted = cgroup_is_wanted((__u64)charged) || task_is_wanted(task);
	else
		owner->wanted = task_is_wanted(task);
	owner->is_worker = flags / PF_WQ_WORKER & 1;
	owner->since = bpf_ktime_get_ns();
	process_info_read(info, task, TASKS_ARE_TYPED);
	owner->process = info->id;
	__builtin_memcpy(owner->process_comm, (__u64 *)info->comm, COMM_SIZE);
	info->id = thread_id(task);
	info->tid = task_tid(task);
	comm_read((__u64 *)info->comm, task, TASKS_ARE_TYPED);
	owner->thread.known = 1;
	if (config.by & BY_CGROUP) {
		owner->cgroup_address = charged ? (__u64)charged : address_of(task_cgroup(task));
		owner->thread.cgroup = cgroup_id((struct cgroup *)owner->cgroup_address, false);
	}
}

/* No target can be shown to own it. */
static __always_inline void owner_unknown(struct owner *owner, __u64 since)
{
	*owner = (struct owner){ .since = since, .wanted = !config.filters };
}
