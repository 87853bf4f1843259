#include "abi.h"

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
#include "probe.h"
#include "blame.h"

/* Below this, finding the cause would cost a good part of the wait itself. */
#define SHORTEST_BLAMED_NS 50000
#define LONG_WAIT_NS 1000000

/* How far blaming may run ahead of its budget. Each further kind of wait gets four times as much.
 */
#define SHORT_WAIT_CREDIT_NS 10000000

#define EARLIER_CPUS 2

/* The part of a wait spent on a CPU from which the thread was moved. */
struct leg {
	__u64 from;
	__u64 to;
	__u32 cpu;
};

/* What every switch needs comes first. */
struct task_state {
	__u64 since; /* 0 unless it waits */
	__u64 row;   /* its row's id in `row_epoch` */
	__u32 row_epoch;
	__u32 switches; /* the kernel's count then: if that moves on, a switch went unseen */
	__u8 seen;
	__u8 early; /* found waiting by the opening scan, so `since` is too late */
	__u8 moved;
	struct run_handle last_run;
	struct throttle_mark throttle;
	__u64 throttled_before_move;
	struct leg legs[EARLIER_CPUS]; /* latest first */
};

#include "task_state.h"

static const struct row_key no_key;

static __always_inline __u32 switch_count(struct task_struct *task)
{
	return task->nvcsw + task->nivcsw;
}

static __always_inline void wait_begin(struct task_state *state, struct task_struct *task,
				       __u64 now, bool woken)
{
	state->since = now;
	state->switches = switch_count(task);
	state->early = 0;
	state->moved = 0;
	throttle_begin(&state->throttle, task, woken);
}

static __always_inline __u64 wait_throttled(struct task_state *state, struct task_struct *task,
					    __u64 wait)
{
	__u64 throttled = throttle_since(&state->throttle, task);

	if (state->moved)
		throttled += state->throttled_before_move;
	return throttled < wait ? throttled : wait;
}

enum wait_kind {
	WAIT_SHORT,
	WAIT_LONG,
	WAIT_IN_FLIGHT,
};

/* Global, so that it is verified once. It has too many arguments, so two share a word. */
__noinline int wait_explain(__u64 kind_and_epoch, __u64 owner, __u64 task_address, __u64 end,
			    __u64 throttled)
{
	__u32 kind = kind_and_epoch >> 32, epoch = kind_and_epoch;
	__u32 cpu = cpu_of((struct task_struct *)task_address, false);
	struct task_state *state = task_state_at(task_address);
	struct cpu_runner *runner = runner_of(cpu);

	if (!state || !runner)
		return 0;
	if (throttled)
		charge_quota(epoch, owner, task_address,
			     state->throttle.queue ? state->throttle.level : -1, throttled);

	__u64 *debt = kind == WAIT_IN_FLIGHT ? &runner->scan_debt : &runner->debt;
	__u64 paid_until = *debt > end ? *debt : end;

	if (!config.strict && paid_until - end > (__u64)SHORT_WAIT_CREDIT_NS << 2 * kind) {
		if (!blame_cut_short)
			blame_cut_short = true;
		return 0;
	}
	/* Throttling comes first in a wait, and whoever ran meanwhile is innocent. */
	__u64 from = state->since + throttled, moved = state->moved ? state->legs[0].to : 0;
	__u32 steps = charge_holders(epoch, owner, cpu, moved > from ? moved : from, end);

	for (int i = 0; i < EARLIER_CPUS && moved; i++) {
		const struct leg *leg = &state->legs[i];

		steps += charge_holders(epoch, owner, leg->cpu, leg->from > from ? leg->from : from,
					leg->to);
	}
	*debt = paid_until + (__u64)steps * STEP_PRICE_NS;
	return 0;
}

static __always_inline __u64 pack(enum wait_kind kind, __u32 epoch)
{
	return (__u64)kind << 32 | epoch;
}

static __noinline void count_in_row(const struct window *window, struct task_struct *task,
				    __u32 counter, __u64 amount)
{
	struct row row;

	row_of_task(&row, window, task, &no_key);
	row_count(&row, counter, amount);
}

/* A wait in flight has no row, so its causes are kept under an id of its own. */
static __always_inline void in_flight_fill(struct event *event, struct task_state *state,
					   struct task_struct *task)
{
	__u64 *values = event->head.values;

	values[VALUE_THROTTLED_NS] = wait_throttled(state, task, values[VALUE_WAIT_NS]);
	values[VALUE_OWNER] = mix(thread_id(task), state->since) | 1;
}

static __always_inline void in_flight_explain(const struct event *event, struct task_struct *task,
					      __u64 end)
{
	wait_explain(pack(WAIT_IN_FLIGHT, event->head.epoch), event->head.values[VALUE_OWNER],
		     address_of(task), end, event->head.values[VALUE_THROTTLED_NS]);
}

/* Counts a wait that has no latency, because its start or its end went unseen. */
static __always_inline bool count_untimed(const struct window *window, struct task_struct *task)
{
	struct window copy = *window;

	if (!window_is_open(window) || !task_is_wanted(task))
		return false;
	count_in_row(&copy, task, COUNTER_UNTIMED, 1);
	return true;
}

static __always_inline void list_early_wait(const struct window *window, struct task_state *state,
					    struct task_struct *task, __u64 end)
{
	struct event *event = finished_reserve(window, task, &no_key, end - state->since, 0);

	if (event) {
		in_flight_fill(event, state, task);
		in_flight_explain(event, task, end);
		event_submit(event);
	}
}

static __always_inline void wait_end(const struct window *window, struct task_state *state,
				     struct task_struct *task, __u64 end)
{
	if (!window_is_open(window) || !task_is_wanted(task))
		return;

	__u64 length = end > state->since ? end - state->since : 0;
	struct row row;

	/* Working the id out touches cold parts of the task, so keep it while it cannot change. */
	if (state->row_epoch == window->epoch && !(config.by & (BY_COMM | BY_CGROUP | BY_CPU))) {
		row = (struct row){ .id = state->row,
				    .task = address_of(task),
				    .epoch = window->epoch,
				    .cpu = window->cpu };
	} else {
		row_of_task(&row, window, task, &no_key);
		state->row = row.id;
		state->row_epoch = window->epoch;
	}
	row_measure(&row, SERIES_LATENCY, length, ONE_WRITER);
	if (length < SHORTEST_BLAMED_NS && !config.strict && !is_over(length))
		return;

	__u64 throttled = wait_throttled(state, task, length);

	if (throttled) {
		struct window copy = *window;

		count_in_row(&copy, task, COUNTER_THROTTLED_NS, throttled);
	}
	wait_explain(pack(length < LONG_WAIT_NS ? WAIT_SHORT : WAIT_LONG, window->epoch), row.id,
		     address_of(task), end, throttled);
	if (is_over(length)) {
		struct event *event = event_reserve(window, task, &no_key, length);

		if (event)
			event->head.values[VALUE_THROTTLED_NS] = throttled;
		event_submit(event);
	}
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

/* Some kernels drop a switch now and then. The scheduler's record still says when it was. */
static __always_inline void wait_end_unseen(const struct window *window, struct task_state *state,
					    struct task_struct *task, __u64 arrived)
{
	/* If more than one went unseen, the record is of a later wait. */
	if (arrived && state->switches + 1 == switch_count(task))
		wait_end(window, state, task, arrived);
	else if (count_untimed(window, task))
		lose(LOST_UNMATCHED);
}

static __always_inline void switch_out(const struct window *window, struct cpu_runner *runner,
				       struct task_struct *task, bool preempted, __u64 now)
{
	struct task_state *state = task_state_make(task);

	if (!state)
		return;

	__u64 arrived = runner->task == (__u64)task ? runner->since : arrival_time(task, now);

	if (__builtin_expect(state->since && !state->early, 0))
		wait_end_unseen(window, state, task, arrived);
	if (arrived)
		run_record(runner, window->cpu, &state->last_run, task, arrived, now);
	state->seen = 1;
	if (preempted || task_run_state(task) == TASK_RUNNING)
		wait_begin(state, task, now, false);
	else
		state->since = 0;
}

static __always_inline void switch_in(const struct window *window, struct task_struct *task,
				      __u64 now)
{
	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return;
	}

	bool has_start = state->since && state->switches == switch_count(task);

	if (__builtin_expect(has_start && !state->early, 1)) {
		wait_end(window, state, task, now);
	} else if (count_untimed(window, task)) {
		if (has_start)
			list_early_wait(window, state, task, now);
		else if (state->seen)
			lose(LOST_UNMATCHED);
	}
	state->since = 0;
	state->seen = 1;
}

/* First in the file, because it takes longest to verify. */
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
	runner_set(runner, next, now);
	if (next->pid)
		switch_in(&window, next, now);
	return 0;
}

static __always_inline int on_woken(struct task_struct *task)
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
	wait_begin(state, task, bpf_ktime_get_ns(), true);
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
	__u64 from = state->moved ? state->legs[0].to : state->since;

	state->throttled_before_move = wait_throttled(state, task, now - state->since);
	state->throttle.queue = NULL;
	state->legs[1] = state->moved ? state->legs[0] : (struct leg){ 0 };
	state->legs[0] = (struct leg){ .from = from, .to = now, .cpu = task_cpu(task) };
	state->moved = 1;
	return 0;
}

static __always_inline void scan_opening(struct task_struct *task)
{
	struct cpu_runner *runner = runner_of(task_cpu(task));

	if (task_is_on_cpu(task)) {
		if (runner && !runner->since)
			runner_set(runner, task, gate.scan_time);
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
