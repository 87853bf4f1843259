#include "abi.h"

#define RUNS_PER_CPU 256

struct row_key {
	__u64 unused;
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

#include "probe.h"
#include "blame.h"

/* Below this, finding the cause would cost a good part of the wait itself. */
#define SHORTEST_BLAMED_NS 50000
#define LONG_WAIT_NS 1000000

/* How far blaming may run ahead of its budget. Long waits get the last of it. */
#define SHORT_WAIT_CREDIT_NS 10000000
#define LONG_WAIT_CREDIT_NS 50000000
#define SCAN_CREDIT_NS 400000000

#define EARLIER_CPUS 2

/* The part of a wait spent on a CPU from which the thread was moved. */
struct leg {
	__u64 from;
	__u64 to;
	__u32 cpu;
};

struct task_state {
	__u64 since;    /* 0 unless it waits */
	__u32 switches; /* the kernel's count then: if that moves on, a switch went unseen */
	__u8 seen;
	__u8 early; /* found waiting by the opening scan, so `since` is too late */
	__u8 moves;
	struct throttle_mark throttle;
	struct run_handle last_run;
	__u64 throttled_before_move;
	struct leg legs[EARLIER_CPUS]; /* latest first */
};

#include "task_state.h"

__u64 scan_debt;
bool blame_cut_short;

static const struct row_key no_key;

static __always_inline __u32 switch_count(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline void wait_begin(struct task_state *state, struct task_struct *task,
				       __u64 now)
{
	state->since = now;
	state->switches = switch_count(task);
	state->early = 0;
	state->moves = 0;
	throttle_begin(&state->throttle, task);
}

static __always_inline __u64 wait_throttled(struct task_state *state, struct task_struct *task,
					    __u64 wait)
{
	__u64 throttled = throttle_since(&state->throttle, task);

	if (state->moves)
		throttled += state->throttled_before_move;
	return throttled < wait ? throttled : wait;
}

struct wait {
	__u64 owner;
	__u64 end;
	__u64 throttled;
	__u64 *debt;
	__u64 credit;
	__u32 epoch;
};

static __noinline void wait_explain(const struct wait *wait, struct task_state *state,
				    struct task_struct *task)
{
	if (wait->throttled)
		charge_quota(wait->epoch, wait->owner, address_of(task), state->throttle.level,
			     wait->throttled);

	__u64 debt = *wait->debt > wait->end ? *wait->debt : wait->end;

	if (!config.strict && debt - wait->end > wait->credit) {
		if (!blame_cut_short)
			blame_cut_short = true;
		return;
	}

	/* Throttling comes first in a wait, and whoever ran meanwhile is innocent. */
	__u64 from = state->since + wait->throttled;
	__u64 arrived = state->moves && state->legs[0].to > from ? state->legs[0].to : from;
	__u64 steps = charge_holders(wait->epoch, wait->owner, task_cpu(task), arrived, wait->end);

	for (int i = 0; i < EARLIER_CPUS && i < state->moves; i++) {
		const struct leg *leg = &state->legs[i];

		steps += charge_holders(wait->epoch, wait->owner, leg->cpu,
					leg->from > from ? leg->from : from, leg->to);
	}
	*wait->debt = debt + steps * STEP_PRICE_NS;
}

static __noinline void count_untimed(const struct window *window, struct task_struct *task)
{
	struct row row;

	row_of_task(&row, window, task, &no_key);
	row_count(&row, COUNTER_UNTIMED, 1);
}

static __always_inline void count_unmatched(const struct window *window, struct task_struct *task)
{
	if (window_is_open(window) && task_is_wanted(task)) {
		struct window copy = *window;

		count_untimed(&copy, task);
		lose(LOST_UNMATCHED);
	}
}

/* A wait in flight has no row, so its causes are kept under an id of its own. */
static __always_inline struct wait wait_in_flight(struct event *event, struct task_state *state,
						  struct task_struct *task, __u64 end)
{
	struct wait wait = {
		.owner = mix(thread_id(task), state->since) | 1,
		.end = end,
		.throttled = wait_throttled(state, task, end - state->since),
		.debt = &scan_debt,
		.credit = SCAN_CREDIT_NS,
		.epoch = event->head.epoch,
	};

	event->head.values[VALUE_THROTTLED_NS] = wait.throttled;
	event->head.values[VALUE_OWNER] = wait.owner;
	return wait;
}

static __always_inline void wait_end(const struct window *window, struct cpu_runner *runner,
				     struct task_state *state, struct task_struct *task, __u64 end)
{
	if (!window_is_open(window) || !task_is_wanted(task))
		return;

	__u64 length = end > state->since ? end - state->since : 0;
	struct event *event;

	if (state->early) {
		struct window copy = *window;

		count_untimed(&copy, task);
		event = finished_reserve(window, task, &no_key, length, 0);
		if (event) {
			struct wait wait = wait_in_flight(event, state, task, end);

			wait_explain(&wait, state, task);
		}
		event_submit(event);
		return;
	}

	__u64 throttled = wait_throttled(state, task, length);
	struct row row;

	row_of_task(&row, window, task, &no_key);
	row_measure(&row, SERIES_LATENCY, length, ONE_WRITER);
	if (throttled)
		row_count(&row, COUNTER_THROTTLED_NS, throttled);
	if (length >= SHORTEST_BLAMED_NS || throttled || config.strict) {
		struct wait wait = {
			.owner = row.id,
			.end = end,
			.throttled = throttled,
			.debt = &runner->debt,
			.credit =
				length < LONG_WAIT_NS ? SHORT_WAIT_CREDIT_NS : LONG_WAIT_CREDIT_NS,
			.epoch = window->epoch,
		};

		wait_explain(&wait, state, task);
	}
	if (is_over(length)) {
		event = event_reserve(window, task, &no_key, length);
		if (event)
			event->head.values[VALUE_THROTTLED_NS] = throttled;
		event_submit(event);
	}
}

static __always_inline int woken(struct task_struct *task)
{
	/* A thread woken before it got off its CPU never waits. */
	if (window_has_closed() || task_is_on_cpu(task))
		return 0;

	struct task_state *state = task_state_make(task);

	if (!state)
		return 0; /* counted when it runs */
	/* Preempted on its way to sleep, it has been waiting since then. */
	if (state->since && state->switches == switch_count(task))
		return 0;
	state->seen = 1;
	wait_begin(state, task, bpf_ktime_get_ns());
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *ctx)
{
	return woken((struct task_struct *)ctx[0]);
}

SEC("tp_btf/sched_wakeup_new")
int on_first_wakeup(__u64 *ctx)
{
	return woken((struct task_struct *)ctx[0]);
}

/* When the task that leaves the CPU got it, by the scheduler's record; 0 if it keeps none. */
static __always_inline __u64 arrival_time(struct task_struct *task, __u64 now)
{
	if (!bpf_core_field_exists(task->sched_info.last_arrival) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	__u64 ran = task->se.cfs_rq->rq->clock - task->sched_info.last_arrival;

	return ran < now ? now - ran : 0;
}

static __always_inline void switch_out(const struct window *window, struct cpu_runner *runner,
				       struct task_struct *task, bool preempted, __u64 now)
{
	struct task_state *state = task_state_make(task);

	if (!state)
		return;

	__u64 arrived = runner->task == (__u64)task ? runner->since : arrival_time(task, now);

	if (state->since && !state->early)
		count_unmatched(window, task);
	if (arrived)
		run_record(runner, window->cpu, &state->last_run, task, arrived, now);
	state->seen = 1;
	if (preempted || task_run_state(task) == TASK_RUNNING)
		wait_begin(state, task, now);
	else
		state->since = 0;
}

static __always_inline void switch_in(const struct window *window, struct cpu_runner *runner,
				      struct task_struct *task, __u64 now)
{
	struct task_state *state = task_state_make(task);

	if (state && state->since && state->switches == switch_count(task)) {
		wait_end(window, runner, state, task, now);
	} else if (window_is_open(window) && task_is_wanted(task)) {
		struct window copy = *window;

		count_untimed(&copy, task);
		if (!state)
			lose(LOST_NO_MEMORY);
		else if (state->seen)
			lose(LOST_UNMATCHED);
	}
	if (state) {
		state->since = 0;
		state->seen = 1;
	}
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	struct task_struct *previous = (struct task_struct *)ctx[1];
	struct task_struct *next = (struct task_struct *)ctx[2];
	WINDOW(window);
	struct cpu_runner *runner = runner_of(window.cpu);

	if (window.epoch == EPOCH_AFTER || !runner)
		return 0;

	__u64 now = bpf_ktime_get_ns();

	if (previous->pid)
		switch_out(&window, runner, previous, (bool)(__u8)ctx[0], now);
	runner->task = (__u64)next;
	runner->since = now;
	if (next->pid)
		switch_in(&window, runner, next, now);
	return 0;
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
	__u64 from = state->moves ? state->legs[0].to : state->since;

	state->throttled_before_move = wait_throttled(state, task, now - state->since);
	state->throttle.queue = NULL;
	state->legs[1] = state->legs[0];
	state->legs[0] = (struct leg){ .from = from, .to = now, .cpu = task_cpu(task) };
	if (state->moves < EARLIER_CPUS)
		state->moves++;
	return 0;
}

static __always_inline void scan_opening(struct task_struct *task)
{
	struct task_state *state = task_state_make(task);
	struct cpu_runner *runner = runner_of(task_cpu(task));

	if (!state || !runner)
		return;
	if (task_is_on_cpu(task)) {
		if (!runner->task) {
			runner->since = gate.scan_time;
			runner->task = (__u64)task;
		}
	} else if (!state->seen && task_run_state(task) == TASK_RUNNING) {
		wait_begin(state, task, gate.scan_time); /* the hooks saw any wait begun since */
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

	struct wait wait = wait_in_flight(&event, state, task, gate.scan_time);

	if (!in_flight_write(ctx, task, &event))
		return 0;
	wait_explain(&wait, state, task);
	if (gate.scan_kind == SCAN_FINAL && !state->early)
		count_untimed(&window, task);
	return 0;
}
