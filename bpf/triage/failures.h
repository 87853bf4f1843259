/*
 * Failing system calls, from the one hook at their exit. A call that succeeds only adds to its
 * CPU's count. From that count a failure learns how many calls came since the last one, which tells
 * a loop that does nothing but fail from a server that misses one file for each request.
 */
#pragma once

#include "bpf/core/syscall_table.h"
#include "bpf/track/mount.h"
#include "bpf/track/saved_arguments.h"

/* Every program fails a few calls as it starts, and their rows would fill the table. */
#define FAILURES_BEFORE_A_ROW 64
#define FAILURES_PER_PATH_SAMPLE 64
#define MOST_PATH_SAMPLES 64

/* Longer gaps between failures count as this, since other threads' calls may lie in them. */
#define LONGEST_GAP_CALLS 16
#define LONGEST_GAP_NS 1000000

static __always_inline struct syscall_id call_of(__u64 regs)
{
	return syscall_id_of(current_task(), regs_number((struct pt_regs *)regs, false));
}

/* The slow paths are global functions, so that each is verified once. */
__noinline __u64 remember_path_argument(__u32 epoch, __u64 regs)
{
	struct syscall_id call = call_of(regs);
	__u32 position = syscall_info(call)->path;
	const void *given = (void *)saved_argument((struct pt_regs *)regs, call.abi, position - 1);

	return position && path_copy(PATH_USER_HOOK, given, IN_USER_MEMORY)
		       ? path_remember_copy(epoch, PATH_USER_HOOK)
		       : 0;
}

/* Kept here, because the stack is small. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct row_key);
} failure_keys SEC(".maps");

static __always_inline struct row_key *this_cpu_key(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&failure_keys, &only);
}

__noinline int count_under_key(__u32 epoch, __u64 count, __u64 calls, __u64 ns)
{
	const struct row_key *key = this_cpu_key();

	if (key)
		add_to_row(epoch, key, count, calls, ns);
	return 0;
}

__noinline int name_refused_file(__u32 epoch, __u64 regs)
{
	struct syscall_id call = call_of(regs);
	const volatile struct syscall_info *info = syscall_info(call);
	struct row_key *key = this_cpu_key();
	struct place place;

	if (!key || !(info->write_fd || info->flags & SYSCALL_TAKES_FD))
		return 0;
	place_of_file(&place, task_file(current_task(),
					saved_argument((struct pt_regs *)regs, call.abi,
						       info->write_fd ? info->write_fd - 1 : 0)));
	if (!place.mount_id)
		return 0;
	mount_remember(epoch, PATH_USER_HOOK, place.mount_id, place.mount);
	key->mount = place.mount_id;
	key->path = path_remember(epoch, PATH_USER_HOOK, place.mount_id, place.mount, place.dentry);
	return 0;
}

static __always_inline bool is_out_of_space(__u32 error)
{
	return error == ENOSPC || error == EDQUOT || error == EFBIG;
}

/* Outside the calls on files, ENOSPC can be the answer to a mere probe, as from pkey_alloc. */
static __always_inline bool is_refusal(__u32 error, const volatile struct syscall_info *info)
{
	return error == EMFILE || error == ENFILE ||
	       (is_out_of_space(error) &&
		(info->flags & SYSCALL_TAKES_FD || info->write_fd || info->path)) ||
	       (info->flags & SYSCALL_FORKS && (error == EAGAIN || error == ENOMEM));
}

/* The others tell a program to try again, or that it has finished. */
static __always_inline bool is_failure(__u32 error, __u32 flags)
{
	return error != EAGAIN && error != EINTR && error != ECHILD && error != EINPROGRESS &&
	       error < ERESTARTSYS && !(flags & (SYSCALL_OFTEN_FAILS | SYSCALL_NO_RESULT)) &&
	       !(flags & SYSCALL_IDLE && error_ends_idle_wait(error));
}

/* The first, and then by chance, so that a loop over paths does not beat with the sampling. */
static __always_inline bool wants_path_sample(struct task_state *state, __u32 epoch)
{
	if (state->sampled_epoch != epoch)
		state->path_samples = 0;
	state->sampled_epoch = epoch;
	return state->path_samples < MOST_PATH_SAMPLES &&
	       (!state->path_samples || bpf_get_prandom_u32() % FAILURES_PER_PATH_SAMPLE == 0);
}

static __always_inline void add_pending(struct task_state *state, struct cpu_activity *cpu,
					__u64 kind)
{
	__u64 now = bpf_ktime_get_ns(), calls = cpu->calls - cpu->calls_at_failure;

	if (state->pending_kind != kind)
		state->pending_count = state->pending_calls = state->pending_ns = 0;
	state->pending_kind = kind;
	state->pending_count++;
	state->pending_calls += calls < LONGEST_GAP_CALLS ? calls : LONGEST_GAP_CALLS;
	if (calls == 1 && now - cpu->failed_at < LONGEST_GAP_NS)
		state->pending_ns += now - cpu->failed_at;
	cpu->calls_at_failure = cpu->calls;
	cpu->failed_at = now;
	cpu->failures++;
}

__noinline int note_failure(__u32 epoch, __u64 regs, __u32 error, __u32 was_refused)
{
	struct task_state *state = state_of_current();
	struct cpu_activity *cpu = this_cpu_activity();
	struct row_key *key = this_cpu_key();
	struct syscall_id call = call_of(regs);

	if (!state || !cpu || !key)
		return 0;
	add_pending(state, cpu, (__u32)call.number | (__u64)call.abi << 32 | (__u64)error << 48);
	if (++state->failures < FAILURES_BEFORE_A_ROW && !was_refused && !is_file_fault(error))
		return 0;
	cpu->refusals += !!was_refused;
	*key = (struct row_key){ .number = call.number,
				 .abi = call.abi,
				 .error = error,
				 .event = was_refused ? REFUSED_CALL : FAILED_CALL };
	if (is_out_of_space(error) || is_file_fault(error))
		name_refused_file(epoch, regs);

	__u64 file = key->path;

	key->path = 0;
	count_under_key(epoch, state->pending_count, state->pending_calls, state->pending_ns);
	state->pending_count = state->pending_calls = state->pending_ns = 0;
	if (!wants_path_sample(state, epoch))
		return 0;
	key->event = FAILED_PATH;
	key->path = file ? file : remember_path_argument(epoch, regs);
	if (key->path) {
		state->path_samples++;
		count_under_key(epoch, 1, 0, 0);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	struct cpu_activity *cpu = this_cpu_activity();
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	long result = (long)ctx[1];

	if (!cpu)
		return 0;
	cpu->calls++;
	if (LIKELY(!is_error(result)))
		return 0;

	const volatile struct syscall_info *info =
		syscall_info(syscall_id_of(current_task(), regs_number(regs, true)));
	bool was_refused = is_refusal(-result, info);

	if (!was_refused && !is_failure(-result, info->flags))
		return 0;

	WINDOW(window);

	if (window_is_open(&window))
		note_failure(window.epoch, address_of(regs), -result, was_refused);
	return 0;
}
