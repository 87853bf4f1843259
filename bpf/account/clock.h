/*
 * Each measured thread has a struct usage, whose counters only grow, and a timestamp. Every hook
 * that changes what the thread is doing adds the time since that timestamp to one of the counters.
 */
#pragma once

#include "bpf/account/abi.h"
#include "bpf/track/throttle.h"

enum run_state {
	UNMEASURED,
	ON_CPU,
	RUNNABLE,
	BLOCKED,
};

/* Memory management that interrupts a system call, or the program's own code. */
enum {
	IN_FAULT = 1 << 0,
	IN_RECLAIM = 1 << 1,
};

struct task_state {
	__u64 since;
	__u8 run_state;
	__u8 in_kernel;
	__u8 subsystem;
	__u8 in_mm; /* IN_FAULT and IN_RECLAIM */
	__u8 blocked_in;
	__u8 in_action;
	__u8 on_tcp;
	__u16 traits;
	__u16 call;
	__u64 call_ns;
	__u64 file; /* the id of the one that the call reads or writes */

	__u64 woken;
	__u64 left_at; /* by the scheduler's clock, whose records fill in for unseen hooks */
	__u64 run_delay;
	__u64 steal; /* its CPU's, when it got there */
	struct throttle_mark throttle;
	__u64 throttled_before_move;

	__u64 started;
	__u64 action;
	__u64 mark_address; /* of the last one */
	__u64 mark_file;
	__u64 large_allocation; /* the last one, if none has followed */
	__u64 large_site;
	struct usage usage;
	__u64 calls[CALLS_PER_MARK];
};

#include "bpf/core/task_state.h"

RING_BUFFER(records);

const volatile bool with_marks;
__u32 drops;

static __always_inline struct task_state *measured(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	return state && state->run_state != UNMEASURED ? state : NULL;
}

static __always_inline __u64 *entry_of(struct usage *usage, __u64 entry)
{
	_Static_assert(ENTRIES == 32, "the mask below bounds the index");
	barrier_var(entry);
	return &usage->entries[entry & (ENTRIES - 1)];
}

static __always_inline __u32 cpu_entry(const struct task_state *state)
{
	return state->in_mm       ? ENTRY_CPU + SUBSYSTEM_MEMORY
	       : state->in_kernel ? ENTRY_CPU + state->subsystem
				  : ENTRY_USER;
}

static __always_inline __u64 clamp(__u64 time, __u64 earliest, __u64 latest)
{
	return (__s64)(time - earliest) < 0 ? earliest : time > latest ? latest : time;
}

static __always_inline struct rq *run_queue(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return NULL;

	struct cfs_rq *queue = READ(task, se.cfs_rq);

	return READ(queue, rq);
}

static __always_inline __u64 steal_clock(struct task_struct *task)
{
	struct rq *queue = run_queue(task);

	return bpf_core_field_exists(queue->prev_steal_time_rq) && queue
		       ? READ(queue, prev_steal_time_rq)
		       : 0;
}

static __always_inline __u64 stolen_since_arrival(const struct task_state *state,
						  struct task_struct *task)
{
	__s64 stolen = steal_clock(task) - state->steal;

	return stolen > 0 ? stolen : 0;
}

static __always_inline void record_switch_out(struct task_state *state, struct task_struct *task)
{
	state->woken = 0;
	state->throttle.queue = NULL;
	state->throttled_before_move = 0;
	if (!scheduler_keeps_records(task))
		return;

	struct rq *queue = run_queue(task);

	state->left_at = queue ? READ(queue, clock) : 0;
	state->run_delay = READ(task, sched_info.run_delay);
}

/* The time off the CPU, up to `end`. */
struct off_cpu {
	__u64 woken;
	__u64 end;
	__u64 throttled;
};

/* For a thread that is still off the CPU, or is just getting one. */
static __always_inline struct off_cpu off_cpu_until(const struct task_state *state,
						    struct task_struct *task, __u64 now)
{
	struct off_cpu off_cpu = { state->woken, now, throttle_since(&state->throttle, task) };

	if (!off_cpu.woken) {
		bool queued = scheduler_keeps_records(task) && task->sched_info.last_queued &&
			      task_run_state(task) == TASK_RUNNING;

		off_cpu.woken =
			queued ? state->since + task->sched_info.last_queued - state->left_at : now;
	}
	return off_cpu;
}

/* For a thread that runs, though no hook saw it get its CPU. Some kernels drop a few switches. */
static __always_inline struct off_cpu off_cpu_from_sched_info(const struct task_state *state,
							      struct task_struct *task, __u64 now)
{
	struct off_cpu off_cpu = { state->woken, now,
				   TASKS_ARE_TYPED ? throttle_since(&state->throttle, task) : 0 };

	if (!scheduler_keeps_records(task))
		return (struct off_cpu){ state->since, state->since, 0 };
	off_cpu.end = clamp(state->since + READ(task, sched_info.last_arrival) - state->left_at,
			    state->since, now);
	if (!off_cpu.woken)
		off_cpu.woken = off_cpu.end + state->run_delay - READ(task, sched_info.run_delay);
	return off_cpu;
}

/* Returns the part spent blocked. */
static __noinline __u64 charge_off_cpu(struct usage *usage, const struct task_state *state,
				       const struct off_cpu *off_cpu)
{
	__u64 since = state->since, end = off_cpu->end;

	if (end <= since)
		return 0;

	__u64 woken = clamp(off_cpu->woken, since, end);
	__u64 throttled = clamp(off_cpu->throttled + state->throttled_before_move, 0, end - woken);

	*entry_of(usage, ENTRY_BLOCKED + state->blocked_in) += woken - since;
	usage->entries[ENTRY_THROTTLED] += throttled;
	usage->entries[ENTRY_RUNQ] += end - woken - throttled;
	return woken - since;
}

static __always_inline void switch_in(struct task_state *state, struct task_struct *task,
				      const struct off_cpu *off_cpu)
{
	state->call_ns += charge_off_cpu(&state->usage, state, off_cpu);
	state->since = off_cpu->end;
	state->steal = steal_clock(task);
	state->run_state = ON_CPU;
}

/* Global, so that it is verified once. */
__noinline int recover_switch_in(__u64 now)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (state) {
		struct off_cpu off_cpu = off_cpu_from_sched_info(state, task, now);

		switch_in(state, task, &off_cpu);
	}
	return 0;
}

/* Charges the current thread's CPU time up to now, and returns the time. */
static __always_inline __u64 charge(struct task_state *state, __u32 entry)
{
	__u64 now = bpf_ktime_get_ns();

	if (__builtin_expect(state->run_state != ON_CPU, 0))
		recover_switch_in(now);

	__s64 elapsed = now - ONCE(state->since);

	if (elapsed > 0) {
		/* An add, not a store: this hook may be preempted, and the switch moves it on. */
		__sync_fetch_and_add(&state->since, elapsed);
		*entry_of(&state->usage, entry) += elapsed;
		state->call_ns += elapsed;
	}
	return now;
}

/* What the kernel counts by itself. `sign` is -1 to make them count from now. */
static __noinline void add_kernel_counts(struct usage *usage, struct task_struct *task, long sign)
{
	__u64 major = READ(task, maj_flt);

	usage->entries[ENTRY_PAGE_FAULTS] += sign * (READ(task, min_flt) + major);
	usage->entries[ENTRY_MAJOR_FAULTS] += sign * major;
	usage->entries[ENTRY_SWITCHES] += sign * (READ(task, nvcsw) + READ(task, nivcsw));
	if (bpf_core_field_exists(task->ioac.read_bytes)) {
		usage->entries[ENTRY_READ_BYTES] += sign * READ(task, ioac.read_bytes);
		usage->entries[ENTRY_WRITE_BYTES] += sign * READ(task, ioac.write_bytes);
	}
}

/* Returns the state of a thread that was not measured. The caller sets `run_state`, which starts
 * it. */
static __noinline struct task_state *prepare_to_measure(struct task_struct *task)
{
	if (READ(task, flags) & (PF_KTHREAD | PF_EXITING) || !task_is_wanted(task))
		return NULL;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return NULL;
	}
	if (state->run_state != UNMEASURED)
		return NULL;
	if (state->started)
		bpf_probe_read_kernel(state, sizeof(*state), zeros);
	state->started = state->since = bpf_ktime_get_ns();
	state->steal = steal_clock(task);
	record_switch_out(state, task);
	add_kernel_counts(&state->usage, task, -1);
	return state;
}

static __noinline void head_fill(struct record_head *head, struct task_struct *task, __u32 kind,
				 __u64 now)
{
	head->kind = kind;
	head->drops = ONCE(drops);
	head->time = now;
	head->action = 0;
	process_info_read(&head->process, task, TASKS_ARE_TYPED);
}

static __always_inline __u64 measured_thread_id(const struct task_state *state,
						struct task_struct *task)
{
	return mix(state->started, address_of(task));
}

/* A reading of the usage, as far as it has been charged. */
static __noinline void reading_fill(struct thread_record *record, const struct task_state *state,
				    struct task_struct *task, __u32 kind, __u64 now)
{
	head_fill(&record->head, task, kind, now);
	record->thread = measured_thread_id(state, task);
	record->tid = task_tid(task);
	comm_read((__u64 *)record->comm, task, TASKS_ARE_TYPED);
	bpf_probe_read_kernel(&record->usage, sizeof(record->usage), &state->usage);
	record->usage.entries[ENTRY_WALL] = now - state->started;
	if (state->run_state == ON_CPU)
		record->usage.entries[ENTRY_STEAL] += stolen_since_arrival(state, task);
	add_kernel_counts(&record->usage, task, 1);
}

static __always_inline void *record_reserve(__u64 size)
{
	void *record = bpf_ringbuf_reserve(&records, size, 0);

	if (!record)
		__sync_fetch_and_add(&drops, 1);
	return record;
}

/* Of the current thread. User space collects on a timer. */
__noinline int send_notice(__u32 kind)
{
	struct record_head *head = with_marks ? record_reserve(sizeof(*head)) : NULL;

	if (head) {
		head_fill(head, current_task(), kind, 0);
		bpf_ringbuf_submit(head, BPF_RB_NO_WAKEUP);
	}
	return 0;
}
