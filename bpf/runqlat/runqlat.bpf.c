/*
 * The hooks of `runqlat`: sched_wakeup and sched_switch time each wait. The scheduler's own
 * last_queued will not do, since it reads near zero on an idle machine and restarts when a thread
 * migrates. A thread that migrated is charged against each CPU that it waited on. Throttled time is
 * the cgroup's throttle clock, read at both ends of the wait.
 */
#include "bpf/abi/abi.h"

#define RINGS_PER_CPU 2
#define RUNS_PER_RING 256

struct row_key {
};

enum {
	SERIES_LATENCY,
};

enum {
	COUNTER_UNTIMED,
	COUNTER_THROTTLED_NS,
};

enum {
	VALUE_WAIT_NS,
	VALUE_THROTTLED_NS,
	VALUE_OWNER, /* of the charges of a wait in flight */
};

/* Waiting time that one process, or one quota, cost a row or a wait in flight. */
struct charge {
	__u32 epoch;
	__u32 is_quota;
	__u64 owner;
	__u64 ns;
	union {
		struct task_info process;
		struct {
			__u64 cgroup;
			__u64 quota_ns;
			__u64 period_ns;
		} quota;
	};
};

#define TASKS_ARE_TYPED true
#include "bpf/core/probe.h"
#include "bpf/runqlat/wait.h"

/* When the task that leaves the CPU got it, by the scheduler's record; 0 if it keeps none. */
static __always_inline __u64 arrival_time(struct task_struct *task, __u64 now)
{
	if (!scheduler_keeps_records(task))
		return 0;

	__u64 ran = task->se.cfs_rq->rq->clock - task->sched_info.last_arrival;

	return ran < now ? now - ran : 0;
}

static __always_inline __u64 run_start(const struct cpu_log *log, struct task_struct *task,
				       __u64 now)
{
	return log->task == (__u64)task ? log->since : arrival_time(task, now);
}

/*
 * Some kernels drop a switch now and then, so a task that leaves the CPU may seem to be waiting
 * still. The scheduler's record says when it got there.
 */
static __noinline void end_wait_with_missed_switch(struct task_struct *task, __u64 now, __u32 epoch,
						   const struct cpu_log *log)
{
	struct task_state *state = task_state_find(task);

	/* If its wake-up was dropped too, all that shows is that the CPU's log has another task. */
	if (!state ||
	    (state->since ? state->early : !state->seen || !log->task || log->task == (__u64)task))
		return;

	struct window window = { .epoch = epoch, .cpu = bpf_get_smp_processor_id() };
	__u64 arrived = state->since ? run_start(log, task, now) : 0;

	/* If more than one went unseen, the record is of a later wait. */
	if (arrived && state->switches + 1 == switch_count(task))
		wait_end(&window, state, task, arrived);
	else if (count_untimed(&window, task))
		lose(LOST_UNMATCHED);
}

static __always_inline void run_end(struct task_state *state, struct task_struct *task,
				    bool preempted, __u64 now)
{
	if (preempted || task_run_state(task) == TASK_RUNNING)
		wait_begin(state, task, now, false);
	else
		state->since = 0;
}

/*
 * Each half of a switch has a quick form for the usual case, which is straight code with little on
 * the stack. Any other case it leaves to the full form, having changed nothing.
 */
static __noinline void switch_out_fully(struct task_struct *task, bool preempted, __u64 now,
					struct cpu_log *log)
{
	struct task_state *state = task_state_make(task);

	if (!state)
		return;

	__u64 arrived = run_start(log, task, now);

	if (arrived)
		run_record(log, bpf_get_smp_processor_id(), &state->last_run, task, arrived, now);
	state->seen = 1;
	run_end(state, task, preempted, now);
}

static __always_inline bool switch_out_quickly(struct task_struct *task, const __u64 *ctx,
					       __u64 now, __u32 cpu, struct cpu_log *log)
{
	struct task_slot *slot = task_slot_owned(task);

	if (UNLIKELY(!slot) || UNLIKELY(slot->state.since) || UNLIKELY(log->task != (__u64)task))
		return false;
	run_record(log, cpu, &slot->state.last_run, task, log->since, now);
	run_end(&slot->state, task, (__u8)ctx[0], now);
	return true;
}

static __noinline void switch_in_fully(struct task_struct *task, __u64 now, __u32 epoch)
{
	struct window window = { .epoch = epoch, .cpu = bpf_get_smp_processor_id() };
	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return;
	}

	bool has_start = state->since && state->switches == switch_count(task);

	if (has_start && !state->early) {
		wait_end(&window, state, task, now);
	} else if (count_untimed(&window, task)) {
		if (has_start)
			list_early_wait(&window, state, task, now);
		else if (state->seen)
			lose(LOST_UNMATCHED);
	}
	state->since = 0;
	state->seen = 1;
}

static __always_inline bool switch_in_quickly(struct task_struct *task, __u64 now,
					      const struct window *window)
{
	struct task_slot *slot = task_slot_owned(task);

	if (UNLIKELY(!slot))
		return false;

	struct task_state *state = &slot->state;
	/* Without a start this is the time since boot. A wait found early has no row yet. */
	__u64 length = now - state->since;

	if (UNLIKELY(length >= state->quick_below) || UNLIKELY(state->row_epoch != window->epoch) ||
	    UNLIKELY(state->switches != switch_count(task)) ||
	    !row_try_measure(state->row, window, SERIES_LATENCY, length))
		return false;
	state->since = 0;
	return true;
}

/* First in the file, because it takes longest to verify. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	__u64 now = bpf_ktime_get_ns();
	WINDOW(window);
	struct cpu_log *log = array_at(&cpu_logs, window.cpu);

	if (UNLIKELY(window.epoch == EPOCH_AFTER) || UNLIKELY(!log))
		return 0;

	struct task_struct *previous = (struct task_struct *)ctx[1];

	if (previous->pid && !switch_out_quickly(previous, ctx, now, window.cpu, log)) {
		end_wait_with_missed_switch(previous, now, window.epoch, log);
		switch_out_fully(previous, (__u8)ctx[0], now, log);
	}

	struct task_struct *next = (struct task_struct *)ctx[2];

	log_set_current(log, next, now);
	if (next->pid && !switch_in_quickly(next, now, &window))
		switch_in_fully(next, now, window.epoch);
	return 0;
}

static __noinline void wake_fully(struct task_struct *task)
{
	struct task_state *state = task_state_make(task);

	if (!state)
		return; /* counted when it runs */
	/* Preempted on its way to sleep, it has been waiting since then. */
	if (state->since && state->switches == switch_count(task))
		return;
	state->seen = 1;
	wait_begin(state, task, bpf_ktime_get_ns(), true);
}

static __always_inline int on_woken(struct task_struct *task)
{
	/* A thread woken before it got off its CPU never waits. */
	if (UNLIKELY(window_has_closed()) || UNLIKELY(task_is_on_cpu(task)))
		return 0;

	struct task_slot *slot = task_slot_owned(task);

	if (LIKELY(slot) && LIKELY(!slot->state.since))
		wait_begin(&slot->state, task, bpf_ktime_get_ns(), true);
	else
		wake_fully(task);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *ctx)
{
	return on_woken((struct task_struct *)ctx[0]);
}

SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64 *ctx)
{
	return on_woken((struct task_struct *)ctx[0]);
}

/* Without this, a thread moved to an idle CPU would blame nobody, or that CPU's last users. */
SEC("tp_btf/sched_migrate_task")
int on_migrate(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];

	if (window_has_closed())
		return 0;

	struct task_state *state = task_state_find(task);

	if (!state || !state->since || task_cpu(task) == (__u32)ctx[1])
		return 0;

	__u64 now = bpf_ktime_get_ns();
	__u64 from = state->moved ? state->earlier[0].to : state->since;

	state->throttled_before_move = wait_throttled(state, task, now - state->since);
	state->throttle.queue = NULL;
	state->earlier[1] = state->moved ? state->earlier[0] : (struct earlier_wait){ 0 };
	state->earlier[0] = (struct earlier_wait){ .from = from, .to = now, .cpu = task_cpu(task) };
	state->moved = 1;
	return 0;
}

static __always_inline void scan_opening(struct task_struct *task)
{
	struct cpu_log *log = array_at(&cpu_logs, task_cpu(task));

	if (task_is_on_cpu(task)) {
		if (log && !log->since)
			log_set_current(log, task, gate.scan_time);
		return;
	}

	struct task_state *state =
		task_run_state(task) == TASK_RUNNING ? task_state_make(task) : NULL;

	/* The hooks saw any wait that began since the scan did. */
	if (state && !state->seen) {
		wait_begin(state, task, gate.scan_time, false);
		state->early = 1;
	}
}

/* Guards against a start whose switch went unseen. */
static __always_inline bool was_waiting(struct task_state *state, struct task_struct *task)
{
	if (gate.scan_kind != SCAN_FINAL)
		return state->switches == switch_count(task) && !task_is_on_cpu(task);
	/* The hooks have stopped, and the thread may well have got its CPU since. */
	return !task_is_on_cpu(task) || arrival_time(task, bpf_ktime_get_ns()) >= gate.scan_time;
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (gate.scan_kind == SCAN_OPENING) {
		scan_opening(task);
		return 0;
	}

	struct task_state *state = task_state_find(task);

	if (!state || !task_is_wanted(task))
		return 0;

	struct window window = window_of_scan();
	__u64 since = ONCE(state->since);
	struct event event;

	if (!since || since >= gate.scan_time)
		return 0;
	if (!was_waiting(state, task))
		return 0;
	event_fill(&event, &window, task, &no_key, gate.scan_time - since, 0);
	in_flight_fill(&event, state, task);
	if (!in_flight_write(ctx, task, &event))
		return 0;
	in_flight_explain(&event, task, gate.scan_time);
	if (gate.scan_kind == SCAN_FINAL && !state->early)
		count_in_row(&window, task, COUNTER_UNTIMED, 1);
	return 0;
}
