/*
 * The hooks of `syscalls`: sys_enter and sys_exit time each call, and a task iterator finds those
 * under way at the edges of the window. Paths are read at the exit, when the kernel has faulted
 * them in. The ABI is taken for each call, so a 32-bit call is named from its own table.
 */
#include "bpf/syscalls/abi.h"

#include "bpf/core/probe.h"
#include "bpf/track/last_run.h"
#include "bpf/syscalls/count.h"
#include "bpf/track/wchan.h"

/*
 * User space loads one of three pairs of hooks. Exits come first, and so attach first: a call whose
 * entry alone was seen would look like a hang.
 */
SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	return call_ends((struct pt_regs *)ctx[0], (long)ctx[1], 0);
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	return call_begins((__u32)ctx[1]);
}

/*
 * The quick pair, for a run without options. Each handles the usual call in straight code that
 * keeps everything in registers, and leaves any other to the full hook, having changed nothing.
 */
static __noinline int exit_fully(__u64 *ctx, __u64 now)
{
	return call_ends((struct pt_regs *)ctx[0], (long)ctx[1], now);
}

static __noinline int enter_fully(__u64 number)
{
	return call_begins(number);
}

static __always_inline bool exit_quickly(const __u64 *ctx, __u64 now)
{
	struct task_slot *slot = task_slot_owned(bpf_get_current_task_btf());

	if (UNLIKELY(!slot) || UNLIKELY(!slot->state.in_call) ||
	    UNLIKELY(regs_number((struct pt_regs *)ctx[0], true) != slot->state.call.key.number))
		return false;

	__u64 latency = now - slot->state.since;

	if (UNLIKELY(latency != (__u16)latency))
		return false;

	WINDOW(window);
	struct row row;

	/* Outside the window there are no cells, so that needs no test of its own. */
	row_of_key_alone(&row, &window, &(union call){ .word = slot->state.call.word }.key);
	if (!row_try_measure(row.id, &window, SERIES_LATENCY, latency))
		return false;
	leave_call(&slot->state);
	return true;
}

SEC("tp_btf/sys_exit")
int on_quick_exit(__u64 *ctx)
{
	__u64 now = bpf_ktime_get_ns();

	if (!TASKS_ARE_TYPED || UNLIKELY(is_error((long)ctx[1])) || !exit_quickly(ctx, now))
		exit_fully(ctx, now);
	return 0;
}

static __always_inline bool enter_quickly(__u64 number)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (UNLIKELY(is_compat_call(task)) || UNLIKELY(number >= SYSCALL_NUMBERS) ||
	    UNLIKELY(window_has_closed()))
		return false;

	struct task_slot *slot = task_slot_owned(task);

	if (UNLIKELY(!slot) || UNLIKELY(slot->state.in_call))
		return false;

	__u32 call_traits = traits[number];

	if (UNLIKELY(call_traits & SYSCALL_NO_RETURN))
		return false;
	slot->state.call.word = number | (__u64)call_traits << 48;
	slot->state.since = bpf_ktime_get_ns();
	barrier();
	slot->state.seen = slot->state.in_call = 1;
	return true;
}

SEC("tp_btf/sys_enter")
int on_quick_enter(__u64 *ctx)
{
	if (!TASKS_ARE_TYPED || !enter_quickly(ctx[1]))
		enter_fully((__u32)ctx[1]);
	return 0;
}

/* The classic pair, for --strict where the others can be skipped. Their records begin alike. */
struct classic_record {
	__u64 header;
	long number;
	long result;
};

/* Anything else would hide the event from perf and other tools. */
#define PASS_EVENT_ON 1

SEC("tracepoint")
int on_classic_exit(struct classic_record *record)
{
	call_ends((struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf()), record->result,
		  0);
	return PASS_EVENT_ON;
}

SEC("tracepoint")
int on_classic_enter(struct classic_record *record)
{
	call_begins((__u32)record->number);
	return PASS_EVENT_ON;
}

/* By the exit of an exec that worked, the memory that held its path is gone. */
SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *ctx)
{
	struct task_struct *task = (struct task_struct *)ctx[0];
	struct task_state *state = task_state_find(task);
	WINDOW(window);
	struct syscall_id call;

	if (!window_is_open(&window) || errors_only)
		return 0;
	if (state && state->in_call)
		call = call_id(state->call);
	else if (task_is_wanted(task))
		call = syscall_id_of(task, regs_number(task_regs(task), false));
	else
		return 0;
	if (!(traits_of(call) & TRAIT_IGNORED))
		path_count(window.epoch, SCRATCH_EXEC, call, 0,
			   ((struct linux_binprm *)ctx[2])->filename);
	return 0;
}

static __always_inline void scan_opening(struct task_struct *task)
{
	struct pt_regs *regs = task_regs(task);

	if (!task_is_in_call(task, regs))
		return;

	struct syscall_id call = syscall_id_of(task, regs_number(regs, false));
	__u32 call_traits = traits_of(call);

	if (call_traits & TRAIT_IGNORED)
		return;

	struct task_state *state = task_state_make(task);

	if (!state) {
		lose(LOST_NO_MEMORY);
		return;
	}
	state->early_call = call_key(call, call_traits);
	state->early_since = gate.scan_time; /* the hooks saw any call begun since */
}

/* A sleeper in another call had this one's exit skipped, and is not hung in it. */
static __always_inline bool has_moved_on(struct task_struct *task, union call call)
{
	return task_run_state(task) != TASK_RUNNING &&
	       syscall_id_of(task, regs_number(task_regs(task), false)).number != call.key.number;
}

/* Any wait takes a lock for a moment as it ends. */
#define SHORTEST_STUCK_NS 10000000

/* A poll can hang on a dead mount, and any call on a page of one. */
static __always_inline bool waits_for_work(struct task_struct *task, union call call)
{
	if (!(call.key.traits & SYSCALL_IDLE))
		return false;
	if (is_uninterruptible_state(task_run_state(task)))
		return time_since_it_ran(task) < SHORTEST_STUCK_NS;
	return !sleeps_in_filesystem(task);
}

SEC("iter/task")
int scan(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;

	if (!task || !task_is_wanted(task))
		return 0;
	if (gate.scan_kind == SCAN_OPENING) {
		scan_opening(task);
		return 0;
	}

	struct task_state *state = task_state_find(task);

	if (!state)
		return 0;

	bool entered = ONCE(state->in_call);
	__u64 since = entered ? ONCE(state->since) : state->early_since;
	union call call = entered ? state->call : state->early_call;
	struct window window = window_of_scan();
	struct event event;

	if ((entered ? timed && !since : state->seen || !since) || since > gate.scan_time)
		return 0;
	event_fill(&event, &window, task, &call.key, since ? gate.scan_time - since : 0,
		   waits_for_work(task, call) ? EVENT_IDLE : 0);
	if ((has_moved_on(task, call) || in_flight_write(ctx, task, &event)) && entered &&
	    gate.scan_kind == SCAN_FINAL && !errors_only)
		count_untimed(&window, task, call.word);
	return 0;
}
