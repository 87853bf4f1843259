/* What a process uses of the things that have limits, and the cgroups that set limits on it. */
#pragma once

#include "bpf/core/task_identity.h"
#include "bpf/kernel/mm.h"
#include "bpf/kernel/socket.h"
#include "bpf/top/abi.h"

/* Descriptors are counted in the kernel's bitmap, in three levels that keep each loop short. */
#define WORDS_PER_BLOCK 16
#define FILES_PER_BLOCK (WORDS_PER_BLOCK * 64)
#define BLOCKS_PER_GROUP 64
#define FILES_PER_GROUP (BLOCKS_PER_GROUP * FILES_PER_BLOCK)
#define MOST_GROUPS 64

/* A counter can be below zero while other CPUs hold its increments. */
static __always_inline __u64 pages(__s64 count)
{
	return count & ~(count >> 63);
}

static __always_inline bool kernel_counts_pages(void)
{
	return bpf_core_type_exists(struct mm_rss_stat) ||
	       bpf_core_field_exists(((struct mm_struct *)0)->rss_stat[0].count);
}

/* Verifiers before 6.2 refuse a direct read from an array of typedefs. */
#define PAGES_OF(mm, kind)                                                   \
	pages(bpf_core_type_exists(struct mm_rss_stat)                       \
		      ? BPF_CORE_READ((struct mm_struct___before_6_2 *)(mm), \
				      rss_stat.count[kind].counter)          \
		      : (mm)->rss_stat[kind].count)

static __always_inline __u64 resident_pages(struct mm_struct *mm)
{
	return PAGES_OF(mm, MM_FILEPAGES) + PAGES_OF(mm, MM_ANONPAGES) +
	       PAGES_OF(mm, MM_SHMEMPAGES);
}

static __always_inline struct cgroup_subsys_state *state_at(struct css_set *set, __u64 number)
{
	struct cgroup_subsys_state *state = NULL;

	bpf_probe_read_kernel(&state, sizeof(void *),
			      (void *)address_of(set) + bpf_core_field_offset(set->subsys) +
				      number * sizeof(void *));
	return state;
}

/* NULL if the kernel was built without that controller. */
#define CONTROLLER_STATE(set, name)                                                \
	(bpf_core_enum_value_exists(enum cgroup_subsys_id, name)                   \
		 ? state_at(set, bpf_core_enum_value(enum cgroup_subsys_id, name)) \
		 : NULL)

/* Reading the ids takes 16 calls of a helper, so each CPU keeps those that it read last. */
struct latest_cgroups {
	__u64 set;
	__u64 jiffies; /* the address may be that of another set later */
	__u32 ids[TOP_CONTROLLERS];
};

/* The exit hook can interrupt a scan, so each has an entry of its own. */
PERCPU_ARRAY(latest_cgroups, struct latest_cgroups, 2);

static __always_inline __u32 short_id(struct cgroup_subsys_state *state)
{
	return state ? BPF_CORE_READ(state, cgroup, kn, id) : 0;
}

static __always_inline void read_cgroups(__u32 *ids, struct task_struct *task, bool at_exit)
{
	struct latest_cgroups *latest = array_at(&latest_cgroups, at_exit);
	struct css_set *set = task->cgroups;
	__u64 jiffies = bpf_jiffies64();

	if (!latest)
		return;
	if (latest->set != address_of(set) || latest->jiffies != jiffies) {
		latest->ids[TOP_CPU] = short_id(CONTROLLER_STATE(set, cpu_cgrp_id));
		latest->ids[TOP_IO] = short_id(CONTROLLER_STATE(set, io_cgrp_id));
		latest->ids[TOP_MEMORY] = short_id(CONTROLLER_STATE(set, memory_cgrp_id));
		latest->ids[TOP_PIDS] = short_id(CONTROLLER_STATE(set, pids_cgrp_id));
		latest->set = address_of(set);
		latest->jiffies = jiffies;
	}
	__builtin_memcpy(ids, latest->ids, sizeof(latest->ids));
}

/* Only scans use this, and they run one at a time. */
__u64 bitmap_block[WORDS_PER_BLOCK];

__noinline int count_block(__u64 bitmap, __u64 files)
{
	__u64 words = files / 64;
	int count = 0;

	if (words > WORDS_PER_BLOCK)
		words = WORDS_PER_BLOCK;
	bpf_probe_read_kernel(bitmap_block, words * sizeof(__u64), (void *)bitmap);
	for (__u64 i = 0; i < WORDS_PER_BLOCK && i < words; i++)
		count += __builtin_popcountll(bitmap_block[i]);
	return count;
}

__noinline int count_group(__u64 bitmap, __u64 files)
{
	int count = 0;

	for (__u64 at = 0; at < FILES_PER_GROUP && at < files; at += FILES_PER_BLOCK)
		count += count_block(bitmap + at / 8, files - at);
	return count;
}

__noinline int count_files(__u64 bitmap, __u64 files)
{
	int count = 0;

	for (__u64 at = 0; at < (__u64)MOST_GROUPS * FILES_PER_GROUP && at < files;
	     at += FILES_PER_GROUP)
		count += count_group(bitmap + at / 8, files - at);
	return count;
}

/* As the kernel has it since 6.8: the last port in the upper half. */
static __always_inline __u32 local_port_range(struct net *net)
{
	struct local_ports *ports =
		(void *)address_of(net) + bpf_core_field_offset(net->ipv4.ip_local_ports);
	struct local_ports___before_6_8 *old = (void *)ports;

	if (bpf_core_field_exists(old->range[1]))
		return BPF_CORE_READ(old, range[0]) | (__u32)BPF_CORE_READ(old, range[1]) << 16;
	return BPF_CORE_READ(ports, range);
}

/* Without a branch, which would double the paths that the verifier follows. */
static __always_inline __u32 saturated(__u64 limit)
{
	return limit | -(limit >> 32) >> 32;
}

/* User space sets this while it will not read the limits for the next report. */
bool skips_limits;

static __always_inline void describe_process(struct top_process *process, struct task_struct *task)
{
	process->age_ns = bpf_ktime_get_boot_ns() - task->group_leader->start_boottime;
	process->parent_pid = task_pid(task->real_parent);
	if (skips_limits && gate.scan_kind != SCAN_FINAL)
		return;

	/* An exiting task drops these, and Linux 5.10 can panic on a direct load through NULL. */
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	struct net *net = BPF_CORE_READ(task, nsproxy, net_ns);
	__u32 range = local_port_range(net);
	__u8 tw_reuse = 0; /* older kernels have an int, whose low byte comes first */

	process->uid = task->real_cred->uid.val;
	process->files =
		count_files((__u64)BPF_CORE_READ(table, open_fds), BPF_CORE_READ(table, max_fds));
	process->files_limit = saturated(task->signal->rlim[RLIMIT_NOFILE].rlim_cur);
	process->tasks_limit = saturated(task->signal->rlim[RLIMIT_NPROC].rlim_cur);
	process->mount_ns = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	process->net_ns = BPF_CORE_READ(net, ns.inum);
	process->first_port = range;
	process->last_port = range >> 16;
	bpf_probe_read_kernel(&tw_reuse, sizeof(tw_reuse),
			      (void *)net + bpf_core_field_offset(net->ipv4.sysctl_tcp_tw_reuse));
	process->tcp_tw_reuse = tw_reuse;
}
