/* triage's pass over all threads: which are stuck, in what, and for how long. */
#pragma once

#include "bpf/triage/cpu_history.h"
#include "bpf/core/events.h"
#include "bpf/kernel/run_state.h"
#include "bpf/track/held_file.h"
#include "bpf/track/last_run.h"
#include "bpf/track/run_time.h"
#include "bpf/triage/calls.h"
#include "bpf/track/wchan.h"

const volatile bool lists_futexes;

/* Kept here, because the stack is small. */
static struct event stuck;

static __always_inline __u32 state_or_stopped(struct task_struct *task)
{
	__u32 run_state = task_run_state(task);

	return is_stopped(run_state) || is_frozen(task, run_state) ? TASK_STOPPED : run_state;
}

/* Returns whether the lookup has got to a FIFO or a device, whose opening waits for a peer. */
__noinline int name_stuck_lookup(__u64 task)
{
	struct nameidata *lookup = BPF_CORE_READ((struct task_struct *)task, nameidata);

	if (!lookup)
		return false;
	if (path_copy(PATH_USER_SCAN, BPF_CORE_READ(lookup, name, name), IN_KERNEL_MEMORY))
		stuck.key.path = path_remember_copy(gate.scan_epoch, PATH_USER_SCAN);

	struct dentry *reached = BPF_CORE_READ(lookup, path.dentry);
	struct mount *mount = mount_of(BPF_CORE_READ(lookup, path.mnt));
	__u32 type = BPF_CORE_READ(reached, d_inode, i_mode) & S_IFMT;

	if (type != S_IFREG && type != S_IFDIR)
		return type != 0;
	name_mount(&stuck.key, mount_id(mount), (__u64)mount, gate.scan_epoch, PATH_USER_SCAN);
	return false;
}

__noinline int name_stuck_file(__u64 file)
{
	return name_file(&stuck.key, file, gate.scan_epoch, PATH_USER_SCAN);
}

__noinline int name_awaited_file(__u64 address)
{
	struct file *file = (struct file *)address;
	struct mount *mount = mount_of(BPF_CORE_READ(file, f_path.mnt));
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);

	if (!file)
		return 0;
	stuck.key.file_kind = file_kind_of(file);
	if (stuck.key.file_kind == FILE_PIPE || stuck.key.file_kind == FILE_SOCKET)
		return 0;
	if (!mount_is_internal(mount))
		stuck.key.path = path_remember(gate.scan_epoch, PATH_USER_SCAN, mount_id(mount),
					       (__u64)mount, (__u64)dentry);
	else if (path_copy(PATH_USER_SCAN, BPF_CORE_READ(dentry, d_name.name), IN_KERNEL_MEMORY))
		stuck.key.path = path_remember_copy(gate.scan_epoch, PATH_USER_SCAN);
	return 0;
}

/* FUSE also passes on the waits for a lock, and those of a device that a daemon provides. */
static __always_inline bool awaits_filesystem(struct task_struct *task, __u32 call_traits,
					      __u64 file)
{
	return !(call_traits & CALL_LOCKS) && sleeps_in_filesystem(task) &&
	       (BPF_CORE_READ((struct file *)file, f_inode, i_mode) & S_IFMT) != S_IFCHR;
}

#define NOT_STUCK (-1)

/*
 * Returns an enum stall, or NOT_STUCK for a thread that merely waits for work, and names the file
 * in stuck.key. FUSE waits interruptibly, so the state alone does not tell.
 */
static __noinline int classify(struct task_struct *task, __u32 run_state, __u32 call_traits,
			       __u64 file)
{
	bool opens_peer = name_stuck_lookup(address_of(task)) && call_traits & CALL_OPENS;
	bool is_uninterruptible =
		(run_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE;

	if (run_state & TASK_STOPPED)
		return STALL_STOPPED;
	if (call_traits & CALL_USES_DESCRIPTOR && name_stuck_file(file))
		return STALL_FILE;
	if (call_traits & CALL_FORKS)
		return NOT_STUCK;
	if (call_traits & (CALL_PATH_ARGUMENT | CALL_WORKS_ON_FILES) &&
	    (is_uninterruptible || !opens_peer))
		return STALL_FILE;
	if (is_uninterruptible)
		return STALL_KERNEL;
	/* Outside a call a thread sleeps for a page or to close its files, never for work. */
	if (stuck.key.number < 0)
		return run_state & TASK_NOLOAD || task->flags & PF_USER_WORKER ? NOT_STUCK
									       : STALL_KERNEL;
	if (awaits_filesystem(task, call_traits, file))
		return STALL_FILE;
	if (call_traits & CALL_IS_FUTEX && lists_futexes &&
	    !saved_argument(task_regs(task), stuck.key.abi,
			    call_traits & CALL_TIMEOUT_IS_FIFTH ? 4 : 3))
		return STALL_FUTEX;
	if (!(call_traits & (CALL_AWAITS_PEER | CALL_OPENS)))
		return NOT_STUCK;
	name_awaited_file(file);
	return STALL_PEER;
}

static __always_inline __u64 file_of_first_argument(struct task_struct *task, __u32 abi)
{
	return held_file(task, saved_argument(task_regs(task), abi, 0));
}

static __always_inline __u64 larger(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

/* A lower bound, for a sleep that began before the hooks. */
static __always_inline __u64 length_of_sleep(const struct task_state *state,
					     struct task_struct *task)
{
	__u64 since = ONCE(state->asleep_since);

	if (!since || state->asleep_number != task->nvcsw)
		return time_since_it_ran(task);
	return gate.scan_time > since ? gate.scan_time - since : 0;
}

static __always_inline void list_if_stuck(struct bpf_iter__task *ctx, struct task_struct *task,
					  const struct task_state *state, int number)
{
	__u32 run_state = state_or_stopped(task);

	if (!(run_state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_STOPPED)) ||
	    task_is_on_cpu(task))
		return;

	bool in_call = number >= 0 && ONCE(state->in_call) && state->number == number;
	__u64 in_call_ns = in_call ? asleep_ns(state, task, gate.scan_time) : 0;
	__u64 still =
		larger(gate.scan_time - state->still_since,
		       in_call && call_tells_stillness(state, task) ? in_call_ns
								    : length_of_sleep(state, task));
	__u64 age = larger(still, in_call_ns), file = 0;

	if (age < slow_call_ns)
		return;

	struct syscall_id call = syscall_id_of(task, number);
	__u32 call_traits = traits_of(call);

	if (in_call && call_traits & CALL_USES_DESCRIPTOR)
		file = state->file;
	else if (call_traits & (CALL_USES_DESCRIPTOR | CALL_AWAITS_PEER))
		file = file_of_first_argument(task, call.abi);
	stuck.key = key_of_call(call, STALL_KERNEL);

	int stall = classify(task, run_state, call_traits, file);
	struct window window = window_of_scan();

	/* What was read of a thread that ran meanwhile is a mixture. */
	if (stall == NOT_STUCK || task->nvcsw + task->nivcsw != state->scanned_switches)
		return;
	stuck.key.stall = stall;
	event_fill(&stuck, &window, task, &stuck.key, age, stall >= STALL_PEER ? EVENT_IDLE : 0);
	stuck.head.values[VALUE_STILL_NS] = still;
	stuck.head.values[VALUE_INODE] = file_inode_number((struct file *)file);
	in_flight_write(ctx, task, &stuck);
}

static __always_inline void note_early_call(struct task_struct *task, struct task_state *state,
					    int number)
{
	struct syscall_id call = syscall_id_of(task, number);
	__u64 file =
		traits_of(call) & CALL_USES_DESCRIPTOR ? file_of_first_argument(task, call.abi) : 0;

	if (ONCE(state->seen))
		return;
	state->file = file;
	call_begins(state, task, number, gate.scan_time);
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (gate.scan_kind == SCAN_OPENING)
		path_learn_root(task);

	struct task_state *state = state_of_wanted(task);

	if (!state)
		return 0;

	__u64 booked = state->booked_ns, used = cpu_ns(task);

	if (task_is_on_cpu(task))
		used += unbooked_run_time(task);

	/* A thread that keeps its CPU has no switch at which to book its time. */
	if (gate.scan_kind == SCAN_OPENING || task_is_on_cpu(task)) {
		state->booked_ns = used;
		if (gate.scan_kind != SCAN_OPENING && used > booked)
			history_add_run(gate.scan_epoch, address_of(task), gate.scan_time,
					used - booked);
	}
	/* Many drivers leave an idle thread of theirs in uninterruptible sleep. */
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;

	__u64 switches = task->nvcsw + task->nivcsw;
	struct pt_regs *regs = task_regs(task);
	int number = !(task->flags & PF_EXITING) && regs_are_in_call(regs, task)
			     ? regs_number(regs, false)
			     : -1;

	if (!state->still_since || state->scanned_switches != switches) {
		state->scanned_switches = switches;
		state->still_since = gate.scan_time;
	}
	if (gate.scan_kind != SCAN_OPENING)
		list_if_stuck(ctx, task, state, number);
	else if (number >= 0)
		note_early_call(task, state, number);
	return 0;
}
