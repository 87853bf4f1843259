/*
 * The kernel's tasks, scheduler and cgroups, and the macros that read kernel memory.
 *
 * Each kernel type and constant is declared once, in this folder, with only the fields in use.
 * libbpf finds a field by its name in the running kernel's BTF, so order and omissions do not
 * matter, and a field that was renamed stands under both names. To use a new field, add it to its
 * type. Only a field that changed its type needs a flavour, such as mm_struct___before_6_2.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <linux/types.h>
#include <linux/bpf.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>

#define KERNEL_TYPE __attribute__((preserve_access_index))

/* task_struct.__state; bpf/kernel/run_state.h interprets it. */
#define TASK_RUNNING 0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4 /* by a signal */
#define TASK_TRACED 0x8  /* by a debugger */
#define TASK_PARKED 0x40
#define TASK_DEAD 0x80
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define TASK_NEW 0x800
#define TASK_FROZEN 0x8000 /* since 6.1 */

/* task_struct.flags */
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_WQ_WORKER 0x20
#define PF_MEMALLOC 0x800
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define SIGKILL 9
#define SIGSTOP 19
#define SIGNAL_GROUP_EXIT 0x4
#define SEND_SIG_PRIV 1

#define RLIMIT_NPROC 6
#define RLIMIT_NOFILE 7

typedef struct {
	int counter;
} KERNEL_TYPE atomic_t;

typedef struct {
	__s64 counter;
} KERNEL_TYPE atomic_long_t;

typedef struct {
	__u32 val;
} KERNEL_TYPE kuid_t;

struct list_head {
	struct list_head *next;
	struct list_head *prev;
} KERNEL_TYPE;

struct hlist_node {
	struct hlist_node *next;
} KERNEL_TYPE;

struct hlist_head {
	struct hlist_node *first;
} KERNEL_TYPE;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct nsproxy {
	struct mnt_namespace *mnt_ns;
	struct net *net_ns;
} KERNEL_TYPE;

struct pid_namespace {
	struct task_struct *child_reaper;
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

enum cgroup_subsys_id {
	cpu_cgrp_id,
	io_cgrp_id,
	memory_cgrp_id,
	pids_cgrp_id,
};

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
	struct cgroup_subsys_state *subsys[1];
} KERNEL_TYPE;

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
} KERNEL_TYPE;

struct cfs_bandwidth {
	__s64 period;
	__u64 quota;
	__u64 throttled_time;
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
	__u64 prev_steal_time_rq;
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
	unsigned char sched_delayed; /* since 6.12 */
	__u64 exec_start;
	__u64 sum_exec_runtime;
} KERNEL_TYPE;

struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
} KERNEL_TYPE;

struct thread_info {
	unsigned long flags;
	__u32 status;
	__u32 cpu; /* since 5.16 */
} KERNEL_TYPE;

struct thread_struct {
	unsigned long sp; /* x86 */
	struct {
		unsigned long sp;
	} KERNEL_TYPE cpu_context; /* arm64 */
	struct {
		unsigned long tp_value;
	} KERNEL_TYPE uw;     /* arm64 */
	unsigned long fsbase; /* x86 */
} KERNEL_TYPE;

struct task_io_accounting {
	__u64 wchar;
	__u64 read_bytes;
	__u64 write_bytes;
} KERNEL_TYPE;

struct rlimit {
	unsigned long rlim_cur;
} KERNEL_TYPE;

struct signal_struct {
	atomic_t live;
	int nr_threads;
	int group_exit_code;
	unsigned int flags;
	unsigned long maxrss;
	struct rlimit rlim[16];
	struct mm_struct *oom_mm;
} KERNEL_TYPE;

struct cred {
	kuid_t uid;
	kuid_t euid;
} KERNEL_TYPE;

struct task_struct {
	struct thread_info thread_info;
	long state;
	unsigned int __state; /* its name since 5.14 */
	void *stack;
	unsigned int flags;
	unsigned int cpu;
	int on_cpu; /* one byte in newer kernels */
	int on_rq;  /* likewise */
	int prio;
	struct sched_entity se;
	struct task_group *sched_task_group;
	bool throttled; /* since 6.18 */
	struct sched_info sched_info;
	struct mm_struct *mm;
	int exit_state;
	int exit_code;
	unsigned long jobctl;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	unsigned int in_memstall : 1; /* with CONFIG_PSI */
	int pid;
	int tgid;
	struct task_struct *real_parent;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long nvcsw;
	unsigned long nivcsw;
	__u64 start_boottime;
	unsigned long min_flt;
	unsigned long maj_flt;
	const struct cred *real_cred;
	const struct cred *cred;
	char comm[16];
	struct nameidata *nameidata;
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	__u64 self_exec_id;
	int softirq_disable_cnt; /* with PREEMPT_RT */
	struct task_io_accounting ioac;
	struct css_set *cgroups;
	struct thread_struct thread;
	unsigned int in_thrashing : 1; /* since 6.1 */
	struct mutex *blocked_on;      /* since 6.17 */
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
	BPF_FUNC_snprintf___probe,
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

/* Bounds an offset in a way that the compiler cannot drop and the verifier can follow. */
static __always_inline __u64 bounded(__u64 value, __u64 power_of_two)
{
	barrier_var(value);
	return value & (power_of_two - 1);
}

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

/* As D in ps. Idle kernel threads sleep uninterruptibly too, but add TASK_NOLOAD. */
static __always_inline bool is_uninterruptible_state(__u32 state)
{
	return (state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;
}

/* It changes whenever the task leaves a CPU. */
static __always_inline __u64 task_switches(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Whether sched_info and the run queue's clock can be read, which kernel options decide. */
static __always_inline bool scheduler_keeps_records(struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info.last_arrival) &&
	       bpf_core_field_exists(task->se.cfs_rq);
}

/* For a flag whose width differs between kernels. The barrier stops libbpf from checking it. */
static __always_inline __u8 first_byte(const void *object, __u64 offset)
{
	barrier_var(offset);
	return *((const __u8 *)object + offset);
}

static __always_inline bool task_is_on_cpu(struct task_struct *task)
{
	return first_byte(task, bpf_core_field_offset(task->on_cpu));
}

/* Where the kernel stack of a task ended when it last left a CPU. */
static __always_inline __u64 saved_stack_pointer(struct task_struct *task)
{
#if defined(__TARGET_ARCH_x86)
	return task->thread.sp;
#else
	return task->thread.cpu_context.sp;
#endif
}

/* The register through which a thread finds its own data in user space. */
static __always_inline __u64 thread_pointer_of(struct task_struct *task, bool typed)
{
#if defined(__TARGET_ARCH_x86)
	return READ_IF_TYPED(typed, task, thread.fsbase);
#else
	return READ_IF_TYPED(typed, task, thread.uw.tp_value);
#endif
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return thread_pointer_of(task, true);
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
