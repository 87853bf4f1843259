/* Whether a task is one that the user asked about. */
#pragma once

#include "who.h"

#define MAX_HIERARCHIES 24

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct target_key);
	__type(value, __u8);
} targets SEC(".maps");

/* PROGRAM and its living descendants, by process id. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u8);
} family SEC(".maps");

static __always_inline bool is_target(__u64 kind, __u64 id)
{
	struct target_key key = { .kind = kind, .id = id };

	return bpf_map_lookup_elem(&targets, &key);
}

static __always_inline bool is_family(__u64 process)
{
	return bpf_map_lookup_elem(&family, &process);
}

/* Whether the cgroup or an ancestor is a target. Id 0 marks a hierarchy that has any. */
__noinline int cgroup_is_wanted(__u64 cgroup_address)
{
	if (!(config.filters & (FILTER_CGROUP_V1 | FILTER_CGROUP_V2)))
		return 0;

	struct cgroup *cgroup = (struct cgroup *)cgroup_address;
	__u64 kind = TARGET_CGROUP + BPF_CORE_READ(cgroup, root, hierarchy_id);

	if (!is_target(kind, 0))
		return 0;
	for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
		if (is_target(kind, BPF_CORE_READ(cgroup, kn, id)))
			return 1;
		/* A cgroup begins with its own css. */
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return 0;
}

/* The list of links is the only way to hierarchies without a controller, such as systemd's. */
__noinline int any_cgroup_is_wanted(__u64 set_address)
{
	if (!(config.filters & FILTER_CGROUP_V1))
		return 0;

	struct list_head *head =
		(void *)set_address + bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *node = BPF_CORE_READ(head, next);

	for (int i = 0; node && node != head && i < MAX_HIERARCHIES; i++) {
		struct cgrp_cset_link *link =
			(void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);

		if (cgroup_is_wanted((__u64)BPF_CORE_READ(link, cgrp)))
			return 1;
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

__noinline int comm_is_wanted(__u64 first_half, __u64 second_half)
{
	for (__u32 i = 0; i < MAX_COMM_FILTERS && i < config.comm_count; i++) {
		const volatile struct comm_filter *filter = &config.comms[i];

		if ((first_half & filter->mask[0]) == filter->name[0] &&
		    (second_half & filter->mask[1]) == filter->name[1])
			return 1;
	}
	return 0;
}

static __always_inline bool task_has_wanted_comm(struct task_struct *task)
{
	__u64 comm[2];

	comm_read(comm, task, TASKS_ARE_TYPED);
	return comm_is_wanted(comm[0], comm[1]);
}

static __noinline bool task_is_targeted(struct task_struct *task)
{
	__u32 filters = config.filters;

	if (filters & FILTER_PROGRAM && !is_family(process_id(task)))
		return false;
	if (filters & (FILTER_PID | FILTER_TID) &&
	    !(filters & FILTER_PID && is_target(TARGET_PID, task_pid(task))) &&
	    !(filters & FILTER_TID && is_target(TARGET_TID, task_tid(task))))
		return false;
	if (filters & FILTER_COMM && !task_has_wanted_comm(task) &&
	    !task_has_wanted_comm(READ(task, group_leader)))
		return false;
	if (filters & FILTER_CGROUP_V1)
		return any_cgroup_is_wanted(address_of(READ(task, cgroups)));
	if (filters & FILTER_CGROUP_V2) {
		struct css_set *set = READ(task, cgroups);

		return cgroup_is_wanted(address_of(READ(set, dfl_cgrp)));
	}
	return true;
}

/* Takes the task, because at a wake-up or a completion the current one is a bystander. */
static __always_inline bool task_is_wanted(struct task_struct *task)
{
	if ((__u64)READ(task, mm) == gate.own_mm)
		return false;
	return !config.filters || task_is_targeted(task);
}

static __always_inline void family_add(struct task_struct *task)
{
	__u64 process = process_id(task);
	__u8 member = 1;

	if (!is_family(process) && bpf_map_update_elem(&family, &process, &member, BPF_ANY))
		lose(LOST_NO_MEMORY);
}

/* PROGRAM joins at its exec: until then it runs rztool's code. */
SEC("tp_btf/sched_process_exec")
int family_exec(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];

	if (process_id(task) == gate.program)
		family_add(task);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int family_fork(__u64 *ctx)
{
	struct task_struct *parent = (struct task_struct *)ctx[0],
			   *child = (struct task_struct *)ctx[1];

	/* rztool may have other children: of the shell that it replaced, or of its own threads. */
	if ((__u32)parent->pid == gate.self && child->tgid != parent->tgid)
		gate.program = process_id(child);
	else if (is_family(process_id(parent)))
		family_add(child);
	return 0;
}

/* The leader is freed last, and only a leader's thread id is a process id. */
SEC("tp_btf/sched_process_free")
int family_free(__u64 *ctx)
{
	__u64 id = thread_id((struct task_struct *)ctx[0]);

	bpf_map_delete_elem(&family, &id);
	return 0;
}
