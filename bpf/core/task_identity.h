/* Who a task is: its ids, its pid in rztool's namespace, its name and its cgroup. */
#pragma once

#include "bpf/core/window.h"

#define MAX_CGROUP_DEPTH 24

EPOCH_MAP(names, struct name_record, 1);
EPOCH_MAP(cgroups, struct cgroup_record, 1);

/* rztool runs this once, in its own context, to learn how the kernel sees it. */
SEC("raw_tp")
int identify_self(void *ctx)
{
	struct task_struct *task = (struct task_struct *)bpf_get_current_task();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (__u64)level * bpf_core_type_size(struct upid);

	gate.self = bpf_get_current_pid_tgid() >> 32;
	gate.own_mm = (__u64)BPF_CORE_READ(task, mm);
	gate.identified_at = bpf_ktime_get_ns();
	gate.pidns_level = level;
	gate.pidns = (__u64)BPF_CORE_READ(upid, ns);
	return 0;
}

/* A task's number in rztool's pid namespace, or 0. Global, so that it is verified once. */
__noinline int pid_in_namespace(__u64 task_address)
{
	if (!config.in_container)
		return 0;

	struct task_struct *task = (struct task_struct *)task_address;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (__u64)gate.pidns_level * bpf_core_type_size(struct upid);

	if (BPF_CORE_READ(pid, level) < gate.pidns_level ||
	    (__u64)BPF_CORE_READ(upid, ns) != gate.pidns)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

/* The id of a process's leader is the id of the process. */
static __always_inline __u64 task_id_from(__u64 started_ns, __u32 pid)
{
	return started_ns * 0x9e3779b97f4a7c15ULL + pid;
}

static __always_inline __u64 thread_id(struct task_struct *task)
{
	return task_id_from(READ(task, start_boottime), READ(task, pid));
}

static __always_inline __u64 process_id(struct task_struct *task)
{
	struct task_struct *leader = READ(task, group_leader);

	return task_id_from(READ(leader, start_boottime), READ(task, tgid));
}

static __always_inline __u32 task_pid(struct task_struct *task)
{
	if (config.in_container)
		return pid_in_namespace(address_of(READ(task, group_leader)));
	return READ(task, tgid);
}

static __always_inline __u32 task_tid(struct task_struct *task)
{
	return config.in_container ? pid_in_namespace(address_of(task)) : READ(task, pid);
}

static __always_inline void comm_read(__u64 words[2], struct task_struct *task, bool typed)
{
	if (typed) {
		words[0] = ((__u64 *)task->comm)[0];
		words[1] = ((__u64 *)task->comm)[1];
	} else {
		bpf_core_read(words, COMM_SIZE, &task->comm);
	}
}

static __always_inline void process_info_read(struct task_info *info, struct task_struct *task,
					      bool typed)
{
	struct task_struct *leader = READ_IF_TYPED(typed, task, group_leader);
	__u32 tgid = READ_IF_TYPED(typed, task, tgid);

	info->started_ns = READ_IF_TYPED(typed, leader, start_boottime);
	info->id = task_id_from(info->started_ns, tgid);
	info->pid = config.in_container ? pid_in_namespace(address_of(leader)) : tgid;
	info->tid = 0;
	comm_read((__u64 *)info->comm, leader, typed);
}

/* The v2 cgroup, unless that is the root: on hybrid hosts the cpu controller then says more. */
static __always_inline struct cgroup *cgroup_of(struct task_struct *task, bool typed)
{
	struct css_set *set = READ_IF_TYPED(typed, task, cgroups);
	struct cgroup *cgroup = READ_IF_TYPED(typed, set, dfl_cgrp);

	if (!READ_IF_TYPED(typed, cgroup, level) && bpf_core_field_exists(task->sched_task_group)) {
		struct task_group *group = READ_IF_TYPED(typed, task, sched_task_group);
		struct cgroup *cpu_cgroup = READ_IF_TYPED(typed, group, css.cgroup);

		if (cpu_cgroup && READ_IF_TYPED(typed, cpu_cgroup, level))
			return cpu_cgroup;
	}
	return cgroup;
}

static __always_inline struct cgroup *task_cgroup(struct task_struct *task)
{
	return cgroup_of(task, TASKS_ARE_TYPED);
}

/* Hierarchies number their cgroups apart, so the top byte tells them apart. */
static __always_inline __u64 cgroup_id(struct cgroup *cgroup, bool typed)
{
	struct kernfs_node *node = READ_IF_TYPED(typed, cgroup, kn);
	struct cgroup_root *root = READ_IF_TYPED(typed, cgroup, root);

	return READ_IF_TYPED(typed, node, id) ^ (__u64)READ_IF_TYPED(typed, root, hierarchy_id)
							<< 56;
}

/* Saves a cgroup's path now: by the time of the report it may be gone, or never be mounted. */
__noinline int cgroup_remember(__u32 epoch, __u64 cgroup_address)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;
	__u64 id = cgroup_id(cgroup, false);
	__u64 key = epoch_key(epoch, id);
	struct cgroup_record *record = lookup_or_add(&cgroups, &key);

	if (!record || record->epoch)
		return 0;

	struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);
	volatile __u64 size = 0;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH; depth++) {
		struct kernfs_node *parent = bpf_core_field_exists(node->__parent)
						     ? BPF_CORE_READ(node, __parent)
						     : BPF_CORE_READ(node, parent);
		__u64 at = size;

		if (!parent) {
			record->whole = 1;
			break;
		}
		if (at >= CGROUP_NAMES_SIZE)
			break;
		size = at + (__u16)bpf_probe_read_kernel_str(&record->names[at], CGROUP_NAME_SIZE,
							     BPF_CORE_READ(node, name));
		node = parent;
	}
	record->size = size;
	record->id = id;
	record->epoch = epoch;
	return 0;
}

static __always_inline void who_read_cgroup(struct who *who, struct cgroup *cgroup, __u32 epoch)
{
	who->cgroup = cgroup_id(cgroup, TASKS_ARE_TYPED);
	cgroup_remember(epoch, address_of(cgroup));
}

static __always_inline void who_read_as(struct who *who, struct task_struct *task, bool as_thread,
					__u32 epoch, bool typed)
{
	process_info_read(&who->task, task, typed);
	if (as_thread) {
		__u32 tid = READ_IF_TYPED(typed, task, pid);

		who->task.id = task_id_from(READ_IF_TYPED(typed, task, start_boottime), tid);
		who->task.tid = config.in_container ? pid_in_namespace(address_of(task)) : tid;
	}
	if (as_thread || config.by & BY_COMM)
		comm_read((__u64 *)who->task.comm, task, typed);
	who->cgroup = 0;
	if (config.by & BY_CGROUP) {
		struct cgroup *cgroup = cgroup_of(task, typed);

		who->cgroup = cgroup_id(cgroup, typed);
		cgroup_remember(epoch, address_of(cgroup));
	}
	who->cpu = cpu_of(task, typed);
	who->known = 1;
}

/* Describes the thread, or its process, as far as --by needs. */
static __noinline void who_read(struct who *who, struct task_struct *task, bool as_thread,
				__u32 epoch)
{
	who_read_as(who, task, as_thread, epoch, TASKS_ARE_TYPED);
}

/* Makes room for a later name of this task, so that the report can show the latest. */
static __always_inline void name_watch(__u32 epoch, __u64 task_id)
{
	__u64 key = epoch_key(epoch, task_id);
	struct name_record *record = lookup_or_add(&names, &key);

	if (record)
		record->epoch = epoch;
}

SEC("tp_btf/task_rename")
int note_rename(__u64 *ctx)
{
	WINDOW(window);

	if (!window_is_open(&window))
		return 0;

	__u64 task = thread_id((struct task_struct *)ctx[0]);
	__u64 key = epoch_key(window.epoch, task);
	struct epoch_usage *usage = epoch_usage(window.epoch);
	struct name_record *record = bpf_map_lookup_elem(&names, &key);

	/* A task described a moment ago may get its row later, so keep some unwatched names too. */
	if (!record && usage->names < config.max_rows / 2) {
		__sync_fetch_and_add(&usage->names, 1);
		record = lookup_or_add(&names, &key);
	}
	if (record) {
		record->epoch = window.epoch;
		record->renamed = 1;
		record->task = task;
		bpf_probe_read_kernel_str(record->comm, COMM_SIZE, (const char *)ctx[1]);
	}
	return 0;
}
