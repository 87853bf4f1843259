#include "bpf/account/abi.h"
#include "bpf/abi/interrupt.h"
#include "bpf/abi/path.h"

struct row_key {
};

#include "bpf/core/probe.h"

/* A thread can come to match these, or cease to. That is checked when it gets or leaves a CPU. */
#define FILTERS_THAT_CHANGE (FILTER_COMM | FILTER_CGROUP_V1 | FILTER_CGROUP_V2)

#include "bpf/account/calls.h"
#include "bpf/account/marks.h"
#include "bpf/account/work.h"
#include "bpf/track/held_file.h"
#include "bpf/track/interrupt.h"

static __always_inline void stop_working(struct task_state *state,
					 const struct thread_record *record, __u32 kind)
{
	if (with_marks && keeps_totals)
		end_stint(state, record);
	if (kind == RECORD_LAST_READING)
		state->run_state = UNMEASURED;
}

/* Sends the reading of the current thread, which exits or is measured no more. */
__noinline int send_reading(__u32 kind)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (!state)
		return 0;

	struct thread_record *record = record_reserve(sizeof(*record));

	/* Older verifiers take a record for leaked if it is tested for NULL twice. */
	if (!record) {
		stop_working(state, NULL, kind);
		return 0;
	}
	reading_fill(record, state, task, kind, state->since);
	stop_working(state, record, kind);
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline __u32 blocking_subsystem(const struct task_state *state,
						struct task_struct *task)
{
	if (state->in_mm & IN_RECLAIM)
		return SUBSYSTEM_MEMORY;
	/* io_uring books any wait for a completion as I/O wait, be it for a socket or a timer. */
	if (!(state->traits & CALL_IO_URING) && BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
		return SUBSYSTEM_BLOCK;
	return state->in_mm       ? SUBSYSTEM_MEMORY
	       : state->in_kernel ? state->subsystem
				  : SUBSYSTEM_OTHER;
}

static __always_inline void switch_out(struct task_state *state, struct task_struct *task,
				       bool preempted)
{
	__u64 now = charge(state, cpu_entry(state));
	__u32 run_state = task_run_state(task);

	if ((!preempted && run_state & TASK_DEAD) ||
	    (config.filters & FILTERS_THAT_CHANGE && !(task->flags & PF_EXITING) &&
	     !task_is_wanted(task))) {
		send_reading(RECORD_LAST_READING);
		return;
	}
	state->usage.entries[ENTRY_STEAL] += stolen_since_arrival(state, task);
	record_switch_out(state, task);
	if (preempted || run_state == TASK_RUNNING) {
		state->woken = now;
		throttle_begin(&state->throttle, task, false);
		state->run_state = RUNNABLE;
	} else {
		state->blocked_in = blocking_subsystem(state, task);
		state->run_state = BLOCKED;
	}
}

/* Starts on a thread that may be in the middle of a call. */
static __noinline void start_measuring(struct task_struct *task)
{
	struct task_state *state = prepare_to_measure(task);

	if (!state)
		return;

	struct pt_regs *regs = task_regs(task);

	if (task->flags & PF_IO_WORKER) {
		state->in_kernel = 1;
	} else if (regs_are_in_call(regs, task)) {
		struct syscall_id call = syscall_id_of(task, regs_number(regs, false));

		call_begin(state, call);
		if (state->traits & CALL_BY_FD) {
			struct file *file = task_file(task, saved_argument(regs, call.abi, 0));

			state->subsystem = subsystem_of_type(file_type(file));
			state->on_tcp =
				state->subsystem == SUBSYSTEM_NETWORK && tcp_socket_of(file);
		}
	}
	state->blocked_in = blocking_subsystem(state, task);

	/* Last, because an iterator looks at a thread that may be moving on another CPU. */
	bool can_run = task_run_state(task) == TASK_RUNNING;

	state->woken = can_run ? state->since : 0;
	order_memory();
	state->run_state = task_is_on_cpu(task) ? ON_CPU : can_run ? RUNNABLE : BLOCKED;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *previous = (struct task_struct *)ctx[1];
	struct task_struct *next = (struct task_struct *)ctx[2];

	if (window_has_closed())
		return 0;

	struct task_state *state = measured(previous);

	if (state)
		switch_out(state, previous, (bool)(__u8)ctx[0]);
	state = measured(next);
	if (!state && config.filters & FILTERS_THAT_CHANGE) {
		start_measuring(next);
		state = measured(next);
	}
	if (!state)
		return 0;

	struct off_cpu off_cpu = off_cpu_until(state, next, bpf_ktime_get_ns());

	/* It was not seen to leave, so the time stays unaccounted. */
	if (state->run_state == ON_CPU)
		state->since = off_cpu.end;
	switch_in(state, next, &off_cpu);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct task_state *state = measured(task);

	if (state && state->run_state == BLOCKED && !window_has_closed()) {
		state->woken = bpf_ktime_get_ns();
		throttle_begin(&state->throttle, task, true);
		state->run_state = RUNNABLE;
	}
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct task_state *state = window_has_closed() ? NULL : prepare_to_measure(task);

	if (state) {
		state->in_kernel = 1; /* until it returns from its parent's call */
		state->woken = state->since;
		throttle_begin(&state->throttle, task, true);
		state->run_state = RUNNABLE;
	}
	return 0;
}

/* Each CPU has its own throttle clock. */
SEC("tp_btf/sched_migrate_task")
int on_migrate(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct task_state *state = measured(task);

	if (state && state->run_state == RUNNABLE && task_cpu(task) != (__u32)ctx[1]) {
		state->throttled_before_move += throttle_since(&state->throttle, task);
		state->throttle.queue = NULL;
	}
	return 0;
}

/* Runs after the filter's hook, which has let PROGRAM in. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	forget_stint();
	if (window_has_closed())
		return 0;
	measure_running_thread(true);

	struct task_state *state = measured(current_task());

	if (state) {
		state->mark_address = 0;
		state->in_action = 0;
		send_notice(RECORD_EXEC);
	}
	return 0;
}

/* The window may close before the last switch of a thread that task iterators no longer find. */
SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *ctx)
{
	struct task_struct *task = (void *)ctx[0];
	struct task_state *state = measured(task);

	if (!state) {
		forget_stint();
		return 0;
	}
	if (!window_has_closed())
		charge(state, cpu_entry(state));
	if (!state->in_kernel)
		state->subsystem = SUBSYSTEM_OTHER;
	state->in_kernel = 1;
	send_reading(task->signal->live.counter ? RECORD_READING : RECORD_PROCESS_EXIT);
	state->in_action = 0;
	forget_stint();
	return 0;
}

static __noinline int set_mm_work(__u32 begun, __u32 ended)
{
	struct task_state *state = measured(current_task());

	if (state && (begun || state->in_mm & ended) && !window_has_closed()) {
		charge(state, state->in_mm & begun & IN_FAULT ? ENTRY_UNKNOWN : cpu_entry(state));
		state->in_mm = (state->in_mm | begun) & ~ended;
	}
	return 0;
}

#define MM_HOOK(section, name, begun, ended)      \
	SEC(section)                              \
	int name(void *ctx)                       \
	{                                         \
		return set_mm_work(begun, ended); \
	}

/* No tracepoint ends a fault, but perf counts it once as it begins and again as it ends. */
MM_HOOK("perf_event", on_fault, IN_FAULT, 0)
MM_HOOK("perf_event", on_fault_end, 0, IN_FAULT)
MM_HOOK("tp_btf/signal_deliver", on_failed_fault, 0, IN_FAULT)
MM_HOOK("tp_btf/mm_vmscan_direct_reclaim_end", on_reclaim_end, 0, IN_RECLAIM)
MM_HOOK("tp_btf/mm_vmscan_direct_reclaim_begin", on_reclaim, IN_RECLAIM, 0)
MM_HOOK("tp_btf/mm_vmscan_memcg_reclaim_end", on_limit_end, 0, IN_RECLAIM)
MM_HOOK("tp_btf/mm_vmscan_memcg_reclaim_begin", on_limit, IN_RECLAIM, 0)

/* Newer kernels announce a large allocation twice: from the allocator, and from its caller. */
static __noinline int count_own(enum entry entry, __u64 large, __u64 site)
{
	struct task_struct *task = current_task();
	struct task_state *state = measured(task);

	if (!state || window_has_closed() || in_interrupt(task))
		return 0;
	if (large && large == state->large_allocation && site != state->large_site) {
		state->large_allocation = 0;
		return 0;
	}
	state->large_allocation = large;
	state->large_site = site;
	++*entry_of(&state->usage, entry);
	return 0;
}

SEC("tp_btf/kmalloc")
int on_kmalloc(__u64 *ctx)
{
	__u64 large = 0;

	/* Older verifiers refuse a plain load of a `const void *` argument. */
	if (ctx[3] > 2ULL << page_shift)
		bpf_probe_read_kernel(&large, sizeof(large), &ctx[1]);
	return count_own(ENTRY_ALLOCATIONS, large, ctx[0]);
}

#define COUNT_HOOK(tracepoint, name, entry)    \
	SEC("tp_btf/" tracepoint)              \
	int name(void *ctx)                    \
	{                                      \
		return count_own(entry, 0, 0); \
	}

COUNT_HOOK("kmalloc_node", on_kmalloc_node, ENTRY_ALLOCATIONS)
COUNT_HOOK("kmem_cache_alloc", on_slab, ENTRY_ALLOCATIONS)
COUNT_HOOK("kmem_cache_alloc_node", on_slab_node, ENTRY_ALLOCATIONS)

/* The descriptor of a call that was under way may be that of another file by now. */
static __always_inline void forget_replaced_file(struct task_struct *task)
{
	struct task_state *state = measured(task);

	if (!state || state->run_state != BLOCKED || !(state->traits & CALL_BY_FD) ||
	    held_file(task, saved_argument(task_regs(task), syscall_id_of(task, 0).abi, 0)))
		return;
	state->subsystem = SUBSYSTEM_OTHER;
	state->on_tcp = 0;
	state->blocked_in = blocking_subsystem(state, task);
}

/* Too large for the stack. User space runs one iterator at a time. */
struct thread_record scanned;

/* Reads every usage, with the time that no hook has charged yet. It changes none. */
SEC("iter/task")
int read_usage(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	path_learn_root(task);
	if (!measured(task) && !window_has_closed()) {
		start_measuring(task);
		forget_replaced_file(task);
	}

	struct task_state *state = measured(task);

	if (!state)
		return 0;

	__u64 now = window_has_closed() ? gate.scan_time : bpf_ktime_get_ns();

	reading_fill(&scanned, state, task, RECORD_READING, now);

	/* Read after the usage: if a hook runs in between, time is left out and not doubled. */
	__u64 since = ONCE(state->since);

	if (state->run_state != ON_CPU) {
		bool has_run =
			task_is_on_cpu(task) || (scheduler_keeps_records(task) &&
						 task->sched_info.last_arrival > state->left_at);
		struct off_cpu off_cpu = has_run ? off_cpu_from_sched_info(state, task, now)
						 : off_cpu_until(state, task, now);

		charge_off_cpu(&scanned.usage, state, &off_cpu);
		since = off_cpu.end;
	}
	if (now > since)
		*entry_of(&scanned.usage, cpu_entry(state)) += now - since;
	if (now >= state->started)
		bpf_seq_write(ctx->meta->seq, &scanned, sizeof(scanned));
	return 0;
}
