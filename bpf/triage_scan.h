/* triage's pass over all threads: which are stuck, in what, and for how long. */
#pragma once

#include "cpu_history.h"
#include "events.h"
#include "last_run.h"
#include "triage_calls.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED 0x4
#define TASK_FROZEN 0x8000
#define JOBCTL_TRAP_FREEZE (1UL << 23)

/* A call that has slept more often than this is making progress. */
#define MOST_SLEEPS_OF_A_HANG 8

const volatile bool lists_futexes;

/* Kept here, because the stack is small. */
static struct event stuck;

struct filename___triage {
	const char *name;
} KERNEL_TYPE;

struct nameidata___triage {
	struct filename___triage *name;
} KERNEL_TYPE;

struct task_struct___lookup {
	struct nameidata___triage *nameidata;
} KERNEL_TYPE;

struct task_struct___freezer {
	unsigned long jobctl;
} KERNEL_TYPE;

/* A paused container is as good as stopped. Version 1's freezer has a state, and 2's a trap. */
static __always_inline __u32 state_or_stopped(struct task_struct *task)
{
	__u32 run_state = task_run_state(task);
	__u64 jobctl = BPF_CORE_READ((struct task_struct___freezer *)task, jobctl);

	return run_state & TASK_FROZEN ||
			       (run_state & TASK_INTERRUPTIBLE && jobctl & JOBCTL_TRAP_FREEZE)
		       ? TASK_STOPPED
		       : run_state;
}

__noinline int name_stuck_lookup(__u64 task)
{
	const char *given =
		BPF_CORE_READ((struct task_struct___lookup *)task, nameidata, name, name);

	if (path_copy(PATH_USER_SCAN, given, IN_KERNEL_MEMORY))
		stuck.key.path = path_remember_copy(gate.scan_epoch, PATH_USER_SCAN);
	return 0;
}

/* Completes stuck.key. False for a thread that merely waits for work. */
static __always_inline bool classify(struct task_struct *task, __u32 run_state, __u32 call_traits)
{
	bool is_uninterruptible = run_state & TASK_UNINTERRUPTIBLE;

	if (call_traits & CALL_PATH_ARGUMENT)
		name_stuck_lookup(address_of(task));
	if (run_state & TASK_STOPPED)
		stuck.key.stall = STALL_STOPPED;
	else if (call_traits & CALL_USES_DESCRIPTOR &&
		 name_file(&stuck.key, task, saved_argument(task_regs(task), stuck.key.abi, 0),
			   gate.scan_epoch, PATH_USER_SCAN))
		stuck.key.stall = STALL_FILE;
	else if (call_traits & CALL_IS_FUTEX && !is_uninterruptible && lists_futexes)
		stuck.key.stall = STALL_FUTEX;
	else if (call_traits & CALL_FORKS)
		return false;
	else if (is_uninterruptible)
		stuck.key.stall =
			call_traits & (CALL_PATH_ARGUMENT | CALL_SYNCS) ? STALL_FILE : STALL_KERNEL;
	else if (call_traits & (CALL_AWAITS_PEER | CALL_PATH_ARGUMENT))
		stuck.key.stall = STALL_PEER;
	else
		return false;
	return true;
}

static __always_inline __u64 larger(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline void list_if_stuck(struct bpf_iter__task *ctx, struct task_struct *task,
					  const struct task_state *state, int number)
{
	__u32 run_state = state_or_stopped(task);

	if (!(run_state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_STOPPED)) ||
	    run_state & TASK_NOLOAD)
		return;

	bool in_call = number >= 0 && ONCE(state->in_call) && state->number == number;
	__u64 in_call_ns = in_call ? asleep_ns(state, task, gate.scan_time) : 0;
	__u64 still = gate.scan_time - state->still_since;

	if (!in_call && run_state & (TASK_UNINTERRUPTIBLE | TASK_STOPPED))
		still = larger(still, time_since_it_ran(task));
	else if (task->nvcsw - state->sleeps <= MOST_SLEEPS_OF_A_HANG)
		still = larger(still, in_call_ns);

	__u64 age = larger(still, in_call_ns);
	struct syscall_id call = syscall_id_of(task, number);
	struct window window = window_of_scan();

	stuck.key = key_of_call(call, STALL_KERNEL);
	if (age < slow_call_ns || !classify(task, run_state, traits_of(call)))
		return;
	event_fill(&stuck, &window, task, &stuck.key, age,
		   stuck.key.stall >= STALL_PEER ? EVENT_IDLE : 0);
	stuck.head.values[VALUE_STILL_NS] = still;
	in_flight_write(ctx, task, &stuck);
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

	struct pt_regs *regs = task_regs(task);
	int number = !(task->flags & PF_EXITING) && regs_are_in_call(regs, task)
			     ? regs_number(regs, false)
			     : -1;
	__u64 switches = task->nvcsw + task->nivcsw;

	if (!state->still_since || state->scanned_switches != switches) {
		state->scanned_switches = switches;
		state->still_since = gate.scan_time;
	}
	if (gate.scan_kind != SCAN_OPENING)
		list_if_stuck(ctx, task, state, number);
	else if (number >= 0 && !ONCE(state->seen))
		call_begins(state, task, number, gate.scan_time);
	return 0;
}
