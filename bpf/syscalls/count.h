/* What the entry and the exit of a system call do in full, whichever hooks see them. */
#pragma once

#include "bpf/kernel/fs.h"
#include "bpf/track/saved_arguments.h"
#include "bpf/syscalls/paths.h"

const volatile bool timed = true;
const volatile bool errors_only;
const volatile __u64 row_key_mask; /* the parts of a call's key that tell rows apart */
const volatile __u16 unlisted_traits;
const volatile __u16 traits[SYSCALL_SLOTS];

/* A key as one word, which the hot path stores and loads whole. */
union call {
	struct row_key key;
	__u64 word;
};

struct task_state {
	__u64 since; /* 0 if it was not timed */
	union call call;

	__u8 in_call;
	__u8 seen;
	/* The scan alone writes these, so that it never races with the hooks. */
	union call early_call;
	__u64 early_since; /* when the opening scan found it in a call; void once `seen` */
};

#include "bpf/core/task_state.h"

/* Returns when it began. */
static __always_inline __u64 leave_call(struct task_state *state)
{
	__u64 since = state->since;

	state->in_call = 0;
	forget_start(&state->since);
	return since;
}

static __always_inline __u32 traits_of(struct syscall_id call)
{
	__u64 slot = syscall_slot(call);

	return slot < SYSCALL_SLOTS ? traits[slot] : unlisted_traits;
}

static __always_inline union call call_key(struct syscall_id call, __u32 call_traits)
{
	return (union call){ .word = (__u32)call.number | (__u64)call.abi << 32 |
				     (__u64)call_traits << 48 };
}

static __always_inline struct syscall_id call_id(union call call)
{
	return (struct syscall_id){ call.key.number, call.key.abi };
}

static __always_inline void row_of_call(struct row *row, const struct window *window,
					struct task_struct *task, __u64 word)
{
	union call call = { .word = word & row_key_mask };

	row_of_task(row, window, task, &call.key);
}

static __noinline void count_untimed(const struct window *window, struct task_struct *task,
				     __u64 call)
{
	struct row row;

	row_of_call(&row, window, task, call);
	row_count(&row, COUNTER_UNTIMED, 1);
}

/* Global, so that its many branches are verified once. */
__noinline int path_count_argument(__u32 epoch, __u64 word, __u64 regs_address, __u32 error)
{
	union call call = { .word = word };
	__u32 position = call.key.traits & TRAIT_PATH_ARGUMENT;

	if (with_paths && position && (error || !(call.key.traits & SYSCALL_EXECS)))
		path_count(epoch, SCRATCH_EXIT, call_id(call), error,
			   (const void *)saved_argument((struct pt_regs *)regs_address,
							call.key.abi, position - 1));
	return 0;
}

/* Counts a call that never returns, and before it one whose exit the kernel skipped. */
static __noinline void enter_unusually(struct task_state *state, struct task_struct *task,
				       __u64 call, bool returns)
{
	WINDOW(window);
	bool counts = window_is_open(&window) && !errors_only;

	if (counts && state->in_call)
		count_untimed(&window, task, state->call.word);
	leave_call(state);
	state->seen = 1;
	if (counts && !returns)
		count_untimed(&window, task, call);
}

static __always_inline int call_begins(__u64 number)
{
	struct task_struct *task = current_task();

	if (window_has_closed() || (config.filters && !task_is_wanted(task)))
		return 0;

	union call call;
	__u32 call_traits;

	/* The usual case apart, so that it compiles to a few instructions. */
	if (__builtin_expect(number < SYSCALL_NUMBERS && !is_compat_call(task), 1)) {
		call_traits = traits[number];
		call = call_key((struct syscall_id){ number, ABI_NATIVE }, call_traits);
	} else {
		struct syscall_id id = syscall_id_of(task, number);

		call_traits = traits_of(id);
		call = call_key(id, call_traits);
	}
	if (call_traits & TRAIT_IGNORED)
		return 0;

	struct task_state *state = task_state_find(task);

	/* rztool itself never gets one, which spares the others the test. */
	if (__builtin_expect(!state, 0)) {
		if (!task_is_wanted(task))
			return 0;
		state = task_state_make(task);
	}
	if (!state) {
		lose(LOST_NO_MEMORY); /* its latency: the exit still counts the call */
		return 0;
	}
	if (__builtin_expect(state->in_call | (call_traits & SYSCALL_NO_RETURN), 0)) {
		enter_unusually(state, task, call.word, !(call_traits & SYSCALL_NO_RETURN));
		if (call_traits & SYSCALL_NO_RETURN)
			return 0;
	}
	state->call.word = call.word;
	state->seen = 1;
	if (timed)
		state->since = bpf_ktime_get_ns();
	barrier();
	state->in_call = 1;
	return 0;
}

#define NO_CALL (~0ULL)
#define NO_LATENCY (~0ULL)

static __always_inline __u32 error_of(__u32 call_traits, long result)
{
	return is_error(result) && !(call_traits & SYSCALL_NO_RESULT) ? -result : 0;
}

/* A wait that really failed is no idle one. Global, or all that follows is verified per branch. */
__noinline __u64 call_as_it_ended(__u64 word, long result)
{
	return UNLIKELY(is_error(result)) && !error_ends_idle_wait(-result)
		       ? word & ~call_key((struct syscall_id){ 0 }, SYSCALL_IDLE).word
		       : word;
}

/* What only some calls need: their error, their path, their entry in `events`. */
static __noinline void exit_details(const struct window *window, __u64 word, struct pt_regs *regs,
				    long result, __u64 latency)
{
	struct task_struct *task = current_task();
	union call call = { .word = word };
	__u32 error = error_of(call.key.traits, result);
	struct row row;

	if (error) {
		row_of_call(&row, window, task, word);
		row_tally(&row, SERIES_ERRNOS, error, 1);
	}
	/* Read now, not at entry: the kernel has since faulted the path in. */
	if (with_paths)
		path_count_argument(window->epoch, word, address_of(regs), error);
	if (latency != NO_LATENCY && is_over(latency)) {
		struct event *event = event_reserve(window, task, &call.key, latency);

		if (event)
			event->head.values[VALUE_ERRNO] = error;
		event_submit(event);
	}
}

/*
 * A call that began before the window, that seccomp refused, or whose entry was skipped. Returns
 * it, or NO_CALL if it is not to be counted. The caller counts: the verifier limits nested stacks.
 */
static __noinline __u64 exit_without_entry(const struct window *window, struct pt_regs *regs,
					   long result)
{
	struct task_struct *task = current_task();
	int number = regs_number(regs, true);

	/* A sigreturn wipes the number, and one that was wanted had its entry seen. */
	if ((number == -1 && result != -ENOSYS) || !task_is_wanted(task))
		return NO_CALL;

	struct syscall_id id = syscall_id_of(task, number);
	__u32 call_traits = traits_of(id);
	union call call = { .word = call_as_it_ended(call_key(id, call_traits).word, result) };

	/* A new task returns from its parent's call. */
	if (call_traits & TRAIT_IGNORED || (call_traits & SYSCALL_FORKS && !result))
		return NO_CALL;

	struct task_state *state = task_state_make(task);
	__u64 early_since = state && !state->seen ? state->early_since : 0;

	if (state)
		state->seen = 1;
	if (!window_is_open(window))
		return NO_CALL;
	if (early_since)
		event_submit(finished_reserve(window, task, &call.key,
					      bpf_ktime_get_ns() - early_since,
					      call.key.traits & SYSCALL_IDLE ? EVENT_IDLE : 0));
	return errors_only && !error_of(call_traits, result) ? NO_CALL : call.word;
}

/* False if the kernel skipped both this call's entry and the last one's exit. */
static __always_inline bool is_same_call(const struct task_state *state, struct pt_regs *regs)
{
	const struct row_key *call = &state->call.key;

	return __builtin_expect(regs_number(regs, true) == call->number, 1) ||
	       call->traits & (SYSCALL_NO_RESULT | SYSCALL_EXECS) || call->abi == ABI_X32;
}

/* `now` is 0 if the clock has not been read yet. */
static __always_inline int call_ends(struct pt_regs *regs, long result, __u64 now)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	WINDOW(window);

	if (window.epoch == EPOCH_AFTER)
		return 0;

	if (__builtin_expect(!state || !state->in_call || !is_same_call(state, regs), 0)) {
		struct window copy = window;

		/* Or a call whose exit was skipped would look like a hang. */
		if (state && state->in_call) {
			leave_call(state);
			if (window_is_open(&copy) && !errors_only)
				count_untimed(&copy, task, state->call.word);
		}

		__u64 word = exit_without_entry(&copy, regs, result);

		if (word != NO_CALL) {
			count_untimed(&copy, task, word);
			exit_details(&copy, word, regs, result, NO_LATENCY);
		}
		return 0;
	}

	__u64 since = leave_call(state);

	if (window.epoch == EPOCH_BEFORE ||
	    (errors_only && !error_of(state->call.key.traits, result)))
		return 0;

	__u64 latency = 0;
	struct row row;

	state->call.word = call_as_it_ended(state->call.word, result);
	row_of_call(&row, &window, task, state->call.word);
	if (timed) {
		latency = (now ? now : bpf_ktime_get_ns()) - since;
		row_measure(&row, SERIES_LATENCY, latency, ONE_WRITER);
	} else {
		row_count(&row, COUNTER_UNTIMED, 1);
	}
	if (is_error(result) || with_paths || is_over(latency)) {
		struct window copy = window;

		exit_details(&copy, state->call.word, regs, result, latency);
	}
	return 0;
}
