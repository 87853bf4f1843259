/*
 * The few kernel fields that the shared code reads. libbpf finds each by name in the running
 * kernel's BTF, so order and omissions do not matter. A command declares further fields in a
 * flavour of its own, such as `struct task_struct___runqlat`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define PF_IO_WORKER 0x10
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

struct list_head {
	struct list_head *next;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

struct kernfs_node {
	struct kernfs_node *parent;
	struct kernfs_node *__parent; /* its name since 6.15 */
	const char *name;
	__u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup_root {
	int hierarchy_id;
} KERNEL_TYPE;

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} KERNEL_TYPE;

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
} KERNEL_TYPE;

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
} KERNEL_TYPE;

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
} KERNEL_TYPE;

struct task_group {
	struct cgroup_subsys_state css;
	struct task_group *parent;
	struct cfs_bandwidth cfs_bandwidth;
} KERNEL_TYPE;

struct rq {
	__u64 clock;
	__u64 clock_task;
	__u64 clock_pelt;
	unsigned long lost_idle_time;
} KERNEL_TYPE;

struct cfs_rq {
	struct rq *rq;
	struct task_group *tg;
	int throttled;
	int throttle_count;
	__u64 throttled_clock_self; /* since 6.6 */
	__u64 throttled_clock_self_time;
	__u64 throttled_clock_pelt; /* since 5.19 */
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_task;
	__u64 throttled_clock_task_time;
} KERNEL_TYPE;

struct sched_entity {
	struct sched_entity *parent;
	struct cfs_rq *cfs_rq;
} KERNEL_TYPE;

struct sched_info {
	unsigned long long last_arrival;
	unsigned long long last_queued;
} KERNEL_TYPE;

struct thread_info {
	unsigned long flags;
	__u32 status;
	__u32 cpu; /* since 5.16 */
} KERNEL_TYPE;

struct task_struct {
	struct thread_info thread_info;
	long state;
	unsigned int __state; /* its name since 5.14 */
	void *stack;
	unsigned int flags;
	unsigned int cpu;
	int on_cpu; /* one byte in newer kernels */
	int prio;
	struct sched_entity se;
	struct task_group *sched_task_group;
	bool throttled; /* since 6.18 */
	struct sched_info sched_info;
	struct mm_struct *mm;
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_boottime;
	char comm[16];
	struct css_set *cgroups;
} KERNEL_TYPE;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_TYPE;

enum bpf_func_id___probe {
	BPF_FUNC_get_current_task_btf___probe,
	BPF_FUNC_task_pt_regs___probe,
};
#define HAS_HELPER(name) \
	bpf_core_enum_value_exists(enum bpf_func_id___probe, BPF_FUNC_##name##___probe)

/*
 * A pointer whose type the verifier knows is read with a plain load, several times cheaper than
 * the helper that any other needs. Before 5.11 the current task is not such a pointer.
 */
#ifndef TASKS_ARE_TYPED /* true in a command that takes every task from its hooks' arguments */
#define TASKS_ARE_TYPED HAS_HELPER(get_current_task_btf)
#endif
#define READ_IF_TYPED(typed, pointer, field) \
	((typed) ? (pointer)->field : BPF_CORE_READ(pointer, field))
#define READ(pointer, field) READ_IF_TYPED(TASKS_ARE_TYPED, pointer, field)

#define ONCE(variable) (*(volatile typeof(variable) *)&(variable))

/* A pointer as a plain number, to hash or to pass to a global function. A cast keeps its type. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	__asm__("%0 = -%0; %0 = -%0" : "+r"(address));
	return address;
}

static __always_inline struct task_struct *current_task(void)
{
	if (TASKS_ARE_TYPED)
		return bpf_get_current_task_btf();
	return (struct task_struct *)bpf_get_current_task();
}

static __always_inline __u32 task_run_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return task->__state;
	return READ(task, state);
}

static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	/* 0 or 1, so its first byte will do. The barrier stops libbpf from checking the width. */
	__u64 offset = bpf_core_field_offset(task->on_cpu);

	barrier_var(offset);
	return *((__u8 *)task + offset);
}

static __always_inline __u32 cpu_of(struct task_struct *task, bool typed)
{
	if (bpf_core_field_exists(task->thread_info.cpu))
		return READ_IF_TYPED(typed, task, thread_info.cpu);
	return READ_IF_TYPED(typed, task, cpu);
}

static __always_inline __u32 task_cpu(struct task_struct *task)
{
	return cpu_of(task, TASKS_ARE_TYPED);
}
