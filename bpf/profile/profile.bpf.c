#include "bpf/abi/path.h"
#include "bpf/profile/abi.h"

#include "bpf/core/probe.h"
#include "bpf/track/call_stack.h"

struct wait {
	__u64 since; /* 0 for none */
	__u64 stack;
};

struct task_state {
	struct wait current;
	__u64 switches; /* the task's count when the wait began: any other shows that it ran */
	/* One that spanned the last change of epoch, and may have ended before the scan came by. */
	struct wait spanning;
	__u64 spanning_epoch;
};

#include "bpf/core/task_state.h"

const volatile __u64 period_ns; /* 0 with --off-cpu */
const volatile bool wants_stacks;
const volatile bool can_read_sleepers;

/* The oldest epoch that is still to be read, and when it began. User space moves them on. */
__u64 unread_since;
__u32 unread_epoch;

__u32 sleeper_pass;

/* A CPU has no timer when it comes online, so user space watches this. */
__u64 hotplug_steps;

SEC("tp_btf/cpuhp_exit")
int on_hotplug(__u64 *ctx)
{
	__sync_fetch_and_add(&hotplug_steps, 1);
	return 0;
}

struct last_sample {
	__u64 time; /* 0 unless it was of a wanted task */
	__u64 hotplug_steps;
};

PERCPU_ARRAY(last_samples, struct last_sample, 1);

/* The timer does not make up for periods in which it was throttled or its virtual CPU stopped. */
static __always_inline void count_missed_samples(bool is_wanted)
{
	__u32 zero = 0, cpu = bpf_get_smp_processor_id();
	struct last_sample *last = bpf_map_lookup_elem(&last_samples, &zero);
	struct cpu_status *status = bpf_map_lookup_elem(&cpu_status, &cpu);
	struct last_sample now = { is_wanted ? bpf_ktime_get_ns() : 0, hotplug_steps };

	if (!last || !status)
		return;
	if (now.time && last->time && now.hotplug_steps == last->hotplug_steps &&
	    now.time - last->time >= 2 * period_ns)
		status->lost[LOST_SAMPLES_MISSED] += (now.time - last->time) / period_ns - 1;
	*last = now;
}

SEC("perf_event")
int on_sample(void *ctx)
{
	struct task_struct *task = current_task();
	struct row row;
	WINDOW(window);

	if (!window_is_open(&window))
		return 0;

	bool is_wanted = READ(task, pid) && task_is_wanted(task);

	count_missed_samples(is_wanted);
	if (!is_wanted)
		return 0;

	/* The row counts the task's samples exactly, and user space divides them by stack. */
	row_of_task(&row, &window, task, &(struct row_key){ NO_STACK });
	row_count(&row, COUNTER_SAMPLES, 1);
	if (wants_stacks && row.id != ROW_OTHER)
		call_stack_sample(ctx, task, window.epoch, row.id);
	return 0;
}

static __always_inline __u64 switches_of(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

/* Kernel threads that wait for work say so, and are no more blocked than an idle CPU is. */
static __always_inline bool is_blocked(struct task_struct *task)
{
	__u32 state = task_run_state(task);

	return state != TASK_RUNNING && !(state & (TASK_DEAD | TASK_NOLOAD)) && task->pid;
}

/* The first moments of an epoch pass before user space has published its start. */
static __always_inline __u64 start_of_epoch(__u32 epoch, __u64 now)
{
	__u32 known = ONCE(unread_epoch);
	__u64 *start = after_load(&unread_since, known);

	if (known == epoch)
		return ONCE(*start);
	known = ONCE(gate.scan_epoch);
	start = after_load(&gate.scan_time, known);
	return epoch > 1 && known + 1 == epoch ? ONCE(*start) : now;
}

static __always_inline void charge(const struct window *window, struct task_struct *task,
				   __u64 stack, __u64 from, __u64 to, bool has_ended)
{
	struct row_key key = { stack };
	struct row row;

	row_of_task(&row, window, task, &key);
	row_count(&row, COUNTER_BLOCKED_NS, to > from ? to - from : 0);
	if (has_ended)
		row_count(&row, COUNTER_WAITS, 1);
}

/* Charges only this epoch's part. The scans have charged, or will charge, the earlier parts. */
static __always_inline void end_wait(const struct window *window, struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	if (!state || !state->current.since)
		return;
	if (window_is_open(window) && state->switches == switches_of(task)) {
		__u64 now = bpf_ktime_get_ns(), from = start_of_epoch(window->epoch, now);

		if (state->current.since < from) {
			state->spanning = state->current;
			ONCE(state->spanning_epoch) = window->epoch - 1;
		} else {
			from = state->current.since;
		}
		charge(window, task, state->current.stack, from, now, true);
	}
	ONCE(state->current.since) = 0;
}

static __always_inline void begin_wait(struct task_state *state, __u64 stack, __u64 switches,
				       __u64 since)
{
	ONCE(state->current.stack) = stack;
	ONCE(state->switches) = switches;
	ONCE(state->current.since) = since;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *ctx)
{
	WINDOW(window);

	if (window.epoch != EPOCH_AFTER)
		end_wait(&window, (struct task_struct *)ctx[0]);
	return 0;
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[1];
	bool is_preempted = ctx[0];
	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;
	/* In case the kernel skipped the hook at its wake-up. */
	end_wait(&window, (struct task_struct *)ctx[2]);
	if (is_preempted || !is_blocked(task) || !task_is_wanted(task))
		return 0;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return 0;
	}
	if (state->current.since && window_is_open(&window))
		lose(LOST_UNMATCHED);

	__u64 stack = wants_stacks
			      ? call_stack_of_current(ctx, task, window.epoch ? window.epoch : 1)
			      : NO_STACK;

	begin_wait(state, stack, switches_of(task), bpf_ktime_get_ns());
	return 0;
}

/* The time of a wait that began before the window. Only its part within the window is charged. */
#define LONG_AGO 1

static __always_inline bool is_wanted_sleeper(struct task_struct *task)
{
	return is_blocked(task) && !task_is_on_cpu(task) && task_is_wanted(task);
}

static __always_inline bool has_open_wait(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	return state && ONCE(state->current.since) && state->switches == switches_of(task);
}

/* A thread that hangs from before the window meets no hook. `switches` is from before the capture.
 */
static __always_inline void adopt_sleeper(struct task_struct *task, __u64 switches, __u64 stack)
{
	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return;
	}
	order_memory();
	if (!is_blocked(task) || switches != switches_of(task))
		return;
	if (has_open_wait(task))
		ONCE(state->current.stack) = stack;
	else
		begin_wait(state, stack, switches, LONG_AGO);
}

/*
 * User space runs this before the window opens, and again when it has found a Python interpreter.
 * The byte for each stack lets it empty the ring as the iterator goes.
 */
SEC("iter.s/task")
int read_sleepers(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (sleeper_pass == PASS_FIND_ROOT) {
		path_learn_root(task);
		return 0;
	}

	__u64 switches = switches_of(task);
	__u32 epoch = ONCE(gate.epoch);

	if (!is_wanted_sleeper(task) ||
	    (sleeper_pass == PASS_PYTHON && (!has_open_wait(task) || !runs_known_python(task))))
		return 0;
	adopt_sleeper(task, switches, call_stack_of_other(task, epoch ? epoch : 1, true));
	bpf_seq_write(ctx->meta->seq, zeros, 1);
	return 0;
}

/* It only reads the task's state, so it cannot race with a wake-up for the same time. */
static __always_inline void charge_open_wait(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);
	struct window window = window_of_scan();

	if (!state)
		return;

	__u64 stack = ONCE(state->current.stack);
	bool has_run = ONCE(state->switches) != switches_of(task);
	__u64 since = ONCE(state->current.since);

	if (!since || since >= gate.scan_time || (has_run && gate.scan_kind != SCAN_FINAL)) {
		if (ONCE(state->spanning_epoch) != window.epoch)
			return;
		since = state->spanning.since;
		stack = state->spanning.stack;
	}
	charge(&window, task, stack, since > unread_since ? since : unread_since, gate.scan_time,
	       false);
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task)
		return 0;
	if (gate.scan_kind == SCAN_OPENING)
		path_learn_root(task);
	if (period_ns)
		return 0;
	if (gate.scan_kind != SCAN_OPENING) {
		charge_open_wait(task);
		return 0;
	}

	__u64 switches = switches_of(task);

	if (!(wants_stacks && can_read_sleepers) && is_wanted_sleeper(task) && !has_open_wait(task))
		adopt_sleeper(task, switches,
			      wants_stacks ? call_stack_of_other(task, 1, false) : NO_STACK);
	return 0;
}
