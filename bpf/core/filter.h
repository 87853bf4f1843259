/* Whether a task is one that the user asked about. */
#pragma once

#include "bpf/core/task_identity.h"

#define MAX_HIERARCHIES 24
#define LEVELS_PER_SEARCH 16
#define MOST_SEARCHES 16

/* The value is the hash of a path for TARGET_ON_PATH, and otherwise unused. */
HASH_MAP(targets, struct target_key, __u64, 1);

HASH_MAP(path_steps, struct path_step_key, struct path_step, 1);

/* PROGRAM and its living descendants, by process id. */
HASH_MAP(family, __u64, __u8, 1);

static __always_inline bool is_target(__u64 kind, __u64 id)
{
	struct target_key key = { .kind = kind, .id = id };

	return bpf_map_lookup_elem(&targets, &key);
}

static __always_inline bool is_family(__u64 process)
{
	return bpf_map_lookup_elem(&family, &process);
}

/*
 * Looks at the cgroup and its nearest ancestors. Returns 1 for a target, 0 if there is none, or the
 * address of the ancestor to go on from. Id 0 marks a hierarchy that has any targets.
 */
__noinline __u64 cgroup_search(__u64 cgroup_address)
{
	if (!(config.filters & (FILTER_CGROUP_V1 | FILTER_CGROUP_V2)))
		return 0;

	struct cgroup *cgroup = (struct cgroup *)cgroup_address;
	__u64 kind = TARGET_CGROUP + BPF_CORE_READ(cgroup, root, hierarchy_id);

	if (!is_target(kind, 0))
		return 0;
	for (int depth = 0; cgroup && depth < LEVELS_PER_SEARCH; depth++) {
		if (is_target(kind, BPF_CORE_READ(cgroup, kn, id)))
			return 1;
		/* A cgroup begins with its own css. */
		cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	}
	return (__u64)cgroup;
}

/* Whether the cgroup or an ancestor is a target. The verifier walks the inner loop only once. */
static __always_inline bool cgroup_is_wanted(__u64 cgroup_address)
{
	__u64 found = cgroup_search(cgroup_address);

#pragma nounroll
	for (int i = 1; found > 1 && i < MOST_SEARCHES; i++)
		found = cgroup_search(found);
	if (found > 1)
		lose(LOST_UNMATCHED);
	return found == 1;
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

static __always_inline void forget_target(__u64 kind, __u64 id)
{
	struct target_key key = { .kind = kind, .id = id };

	bpf_map_delete_elem(&targets, &key);
}

/* A new task that gets the id of a target that has exited is somebody else. */
SEC("tp_btf/sched_process_fork")
int target_id_reused(__u64 *ctx)
{
	__u32 id = task_tid((struct task_struct *)ctx[1]);

	if (is_target(TARGET_PID, id) || is_target(TARGET_TID, id)) {
		forget_target(TARGET_PID, id);
		forget_target(TARGET_TID, id);
	}
	return 0;
}

/* This runs before any task can enter the cgroup, and never on two CPUs at once. */
SEC("tp_btf/cgroup_mkdir")
int target_cgroup_made(__u64 *ctx)
{
	struct cgroup *cgroup = (struct cgroup *)ctx[0];
	struct cgroup *parent = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
	__u64 hierarchy = BPF_CORE_READ(cgroup, root, hierarchy_id);
	struct target_key key = { TARGET_ON_PATH + hierarchy, BPF_CORE_READ(parent, kn, id) };
	const __u64 *parent_path = bpf_map_lookup_elem(&targets, &key);

	if (!parent_path)
		return 0;

	struct path_step_key name = { .parent_path = *parent_path };

	bpf_probe_read_kernel_str(name.name, sizeof(name.name), BPF_CORE_READ(cgroup, kn, name));

	struct path_step *step = bpf_map_lookup_elem(&path_steps, &name);

	if (!step)
		return 0;
	key.kind = (step->is_target ? TARGET_CGROUP : TARGET_ON_PATH) + hierarchy;
	key.id = BPF_CORE_READ(cgroup, kn, id);
	if (step->latest_ids[1])
		forget_target(key.kind, step->latest_ids[1]);
	step->latest_ids[1] = step->latest_ids[0];
	step->latest_ids[0] = key.id;
	if (bpf_map_update_elem(&targets, &key, &step->path, BPF_ANY))
		lose(LOST_NO_MEMORY);
	return 0;
}
