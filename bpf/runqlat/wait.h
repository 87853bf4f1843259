/* One wait for a CPU: what a thread keeps of it, and how it is counted and explained at its end. */
#pragma once

#include "bpf/runqlat/blame.h"

/* Below this, finding the cause would cost a good part of the wait itself. */
#define SHORTEST_BLAMED_NS 50000
_Static_assert(SHORTEST_BLAMED_NS <= 0xffff, "quick_below has 16 bits");
#define LONG_WAIT_NS 1000000

/* How far blaming may run ahead of its budget. Each later wait_kind gets four times as much. */
#define SHORT_WAIT_CREDIT_NS 10000000

#define EARLIER_CPUS 2

/* The keys under which a thread can move from row to row. */
#define BY_CHANGING (BY_COMM | BY_CGROUP | BY_CPU)

/* The part of a wait spent on a CPU from which the thread was moved. */
struct earlier_wait {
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
	__u8 early;     /* found waiting by the opening scan, so `since` is too late */
	__u8 moved;
	__u8 seen;
	__u16 quick_below; /* a shorter wait needs only adding to `row` */
	struct run_handle last_run;
	struct throttle_mark throttle;
	__u64 throttled_before_move;
	struct earlier_wait earlier[EARLIER_CPUS]; /* latest first */
};

#include "bpf/core/task_state.h"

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
	struct cpu_log *log = array_at(&cpu_logs, cpu);

	if (!state || !log)
		return 0;
	if (throttled)
		charge_quota(epoch, owner, task_address,
			     state->throttle.queue ? state->throttle.level : -1, throttled);

	__u64 *budget = kind == WAIT_IN_FLIGHT ? &log->scan_paid_until : &log->paid_until;
	__u64 paid_until = *budget > end ? *budget : end;

	if (!config.strict && paid_until - end > (__u64)SHORT_WAIT_CREDIT_NS << 2 * kind) {
		if (!blame_cut_short)
			blame_cut_short = true;
		return 0;
	}
	/* Throttling comes first in a wait, and whoever ran meanwhile did not cause it. */
	__u64 from = state->since + throttled, moved = state->moved ? state->earlier[0].to : 0;
	__u32 steps = charge_holders(epoch, owner, cpu, moved > from ? moved : from, end);

	for (int i = 0; i < EARLIER_CPUS && moved; i++) {
		const struct earlier_wait *part = &state->earlier[i];

		steps += charge_holders(epoch, owner, part->cpu,
					part->from > from ? part->from : from, part->to);
	}
	*budget = paid_until + (__u64)steps * STEP_PRICE_NS;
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

/* 0 if each wait needs a look at the task, or a cause. */
static __always_inline __u16 quick_limit(void)
{
	if (config.filters || config.strict || config.by & BY_CHANGING)
		return 0;
	return is_over(SHORTEST_BLAMED_NS) ? config.over : SHORTEST_BLAMED_NS;
}

static __always_inline void wait_end(const struct window *window, struct task_state *state,
				     struct task_struct *task, __u64 end)
{
	if (!window_is_open(window) || !task_is_wanted(task))
		return;

	__u64 length = end > state->since ? end - state->since : 0;
	struct row row;

	/* Working the id out touches cold parts of the task, so keep it while it cannot change. */
	if (state->row_epoch == window->epoch && !(config.by & BY_CHANGING)) {
		row = (struct row){ .id = state->row,
				    .task = address_of(task),
				    .epoch = window->epoch,
				    .cpu = window->cpu };
	} else {
		row_of_task(&row, window, task, &no_key);
		state->row = row.id;
		state->row_epoch = window->epoch;
		state->quick_below = quick_limit();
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
