/*
 * What triage needs of syscalls and fslat, for less than either costs: a call that neither failed
 * nor slept takes one reading of the clock and touches no table.
 */
#include "bpf/triage/abi.h"

struct row_key {
	__u64 mount;
	__u64 path;
	__u32 device;
	__s32 number; /* of the call; negative outside one */
	__u16 abi;
	__u16 stall;
	__u16 error;
	__u16 file_kind; /* of what a STALL_PEER waits on */
};

enum {
	SERIES_LATENCY,
};

enum {
	COUNTER_EVENTS,
	COUNTER_LOST_NS,
};

enum {
	VALUE_AGE_NS,
	VALUE_STILL_NS,
	VALUE_INODE, /* of a pipe or socket */
};

#include "bpf/core/probe.h"
#include "bpf/triage/cpu_history.h"
#include "bpf/triage/calls.h"
#include "bpf/triage/scan.h"

/* Every program fails a few calls as it starts, and their rows would fill the table. */
#define FAILURES_BEFORE_A_ROW 64
#define FAILURES_PER_PATH_SAMPLE 64
#define MOST_PATH_SAMPLES 64

SEC("tp_btf/sys_enter")
int on_enter(__u64 *ctx)
{
	struct task_struct *task = current_task();
	struct task_state *state = state_of_wanted(task);

	if (!state)
		return 0;

	struct syscall_id call = syscall_id_of(task, (int)ctx[1]);

	state->seen = 1;
	if (traits_of(call) & CALL_USES_DESCRIPTOR)
		state->file = address_of(
			task_file(task, regs_argument((struct pt_regs *)ctx[0], call.abi, 0)));
	call_begins(state, task, (int)ctx[1], bpf_ktime_get_ns());
	return 0;
}

static __always_inline void add_to_row(__u32 epoch, const struct row_key *key, __u64 events,
				       __u64 lost_ns, __u64 latency)
{
	struct window window = { .epoch = epoch, .cpu = bpf_get_smp_processor_id() };
	struct row row;

	row_of_task(&row, &window, current_task(), key);
	row_count(&row, COUNTER_EVENTS, events);
	row_count(&row, COUNTER_LOST_NS, lost_ns);
	if (latency)
		row_measure(&row, SERIES_LATENCY, latency, ANY_WRITER);
}

/* The slow paths are global functions, so that each is verified once. */
__noinline __u64 remember_path_argument(__u32 epoch, __u64 regs, __u32 abi, __u32 position)
{
	const void *given = (void *)saved_argument((struct pt_regs *)regs, abi, position - 1);

	return position && path_copy(PATH_USER_HOOK, given, IN_USER_MEMORY)
		       ? path_remember_copy(epoch, PATH_USER_HOOK)
		       : 0;
}

static __noinline __u64 file_of_ended_call(struct task_struct *task, __u32 call_traits, long result)
{
	if (call_traits & CALL_OPENS)
		return address_of(task_file(task, result));

	const struct task_state *state = task_state_find(task);

	return state ? state->file : 0;
}

__noinline int count_slow_call(__u32 epoch, __u64 regs, long result, __u64 latency, __u64 asleep)
{
	struct task_struct *task = current_task();
	struct syscall_id call = syscall_id_of(task, regs_number((struct pt_regs *)regs, false));
	struct row_key key = key_of_call(call, STALL_FILE);
	__u32 call_traits = traits_of(call);

	if (call_traits & CALL_USES_DESCRIPTOR || (call_traits & CALL_OPENS && result >= 0)) {
		if (!name_file(&key, file_of_ended_call(task, call_traits, result), epoch,
			       PATH_USER_HOOK))
			return 0;
	} else if (call_traits & CALL_OPENS && (result == -EINTR || result <= -ERESTARTSYS)) {
		return 0; /* such as an open that gave up on a FIFO */
	} else {
		key.path = remember_path_argument(epoch, regs, call.abi,
						  call_traits & CALL_PATH_ARGUMENT);
	}
	add_to_row(epoch, &key, 1, asleep, latency);
	return 0;
}

__noinline int count_failures(__u32 epoch, __u64 streak, __u64 path, __u64 count, __u64 ns)
{
	struct row_key key = key_of_call((struct syscall_id){ streak, (__u16)(streak >> 32) },
					 path ? STALL_ERROR_PATH : STALL_ERROR);

	key.error = streak >> 48;
	key.path = path;
	add_to_row(epoch, &key, count, ns, 0);
	return 0;
}

__noinline int note_failure(__u32 epoch, __u64 regs, __u32 error, __u64 latency)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);

	if (!state)
		return 0;

	struct syscall_id call = syscall_id_of(task, state->number);
	__u32 call_traits = traits_of(call);
	__u64 streak = (__u32)call.number | (__u64)call.abi << 32 | (__u64)error << 48;
	bool is_grave = error == EMFILE || error == ENFILE || error == ENOSPC || error == EDQUOT;

	if ((call_traits & CALL_OFTEN_FAILS && !is_grave) ||
	    (call_traits & CALL_IS_IDLE && error_ends_idle_wait(error)))
		return 0;
	if (state->streak != streak)
		state->streak_count = state->streak_ns = 0;
	state->streak = streak;
	state->streak_count++;
	state->streak_ns += latency;
	if (++state->failures < FAILURES_BEFORE_A_ROW && !is_grave)
		return 0;
	count_failures(epoch, streak, 0, state->streak_count, state->streak_ns);
	state->streak_count = state->streak_ns = 0;

	if (state->sampled_epoch != (__u8)epoch)
		state->path_samples = 0;
	state->sampled_epoch = epoch;
	/* The first, and then by chance, so that a loop over paths does not beat with the sampling.
	 */
	if (!(call_traits & CALL_PATH_ARGUMENT) || state->path_samples >= MOST_PATH_SAMPLES ||
	    (state->path_samples && bpf_get_prandom_u32() % FAILURES_PER_PATH_SAMPLE))
		return 0;

	__u64 path =
		remember_path_argument(epoch, regs, call.abi, call_traits & CALL_PATH_ARGUMENT);

	if (path) {
		state->path_samples++;
		count_failures(epoch, streak, path, 1, 0);
	}
	return 0;
}

/* The others tell a program to try again, or that it has finished. */
static __always_inline bool is_failure(long result)
{
	return is_error(result) && result != -EAGAIN && result != -EINTR && result != -ECHILD &&
	       result != -EINPROGRESS && result > -ERESTARTSYS;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *ctx)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	struct pt_regs *regs = (struct pt_regs *)ctx[0];
	long result = (long)ctx[1];

	if (!state || !state->in_call)
		return 0;
	state->in_call = 0;

	bool failed = is_failure(result);
	bool slept_on_file =
		READ(task, nvcsw) != state->sleeps &&
		traits_of(syscall_id_of(task, state->number)) &
			(CALL_PATH_ARGUMENT | CALL_USES_DESCRIPTOR | CALL_WORKS_ON_FILES);

	/* The numbers differ if the kernel skipped both this entry and the exit before it. */
	if ((!failed && !slept_on_file) || regs_number(regs, true) != state->number)
		return 0;

	WINDOW(window);
	__u64 now = bpf_ktime_get_ns(), asleep = asleep_ns(state, task, now);

	if (!window_is_open(&window))
		return 0;
	if (failed)
		note_failure(window.epoch, address_of(regs), -result, now - state->since);
	if (slept_on_file && asleep >= slow_call_ns)
		count_slow_call(window.epoch, address_of(regs), result, now - state->since, asleep);
	return 0;
}

__noinline int count_memory_wait(__u32 epoch, __u32 stall, __u64 ns)
{
	struct row_key key = { .number = -1, .stall = stall };

	add_to_row(epoch, &key, 1, ns, 0);
	return 0;
}

/* NOLINTBEGIN(clang-analyzer-core.*): libbpf's macro covers every size that a field can have. */
static __always_inline bool waits_for_memory(struct task_struct *task,
					     const struct task_state *state)
{
	/* Any program faults its pages in once; one that also has to evict them is thrashing. */
	if (state->has_reclaimed && !state->in_call && BPF_CORE_READ_BITFIELD(task, in_iowait))
		return true;
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD(task, in_memstall);
}
/* NOLINTEND(clang-analyzer-core.*) */

/* The wait for a CPU that has just ended, which run_delay does not hold yet. */
static __always_inline __u64 latest_queued_ns(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->sched_info.last_queued) ||
	    !bpf_core_field_exists(task->se.cfs_rq))
		return 0;

	__u64 queued = task->sched_info.last_queued, now = task->se.cfs_rq->rq->clock;

	return queued && now > queued ? now - queued : 0;
}

static __always_inline void task_arrives(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);

	if (!state || !state->paging_since)
		return;

	__s64 slept = bpf_ktime_get_ns() - state->paging_since - latest_queued_ns(task);

	state->paging_since = 0;
	if (slept > 0)
		state->paging_ns += slept;
}

static __always_inline void task_leaves(struct task_struct *task, bool is_preempted)
{
	struct task_state *state = task->pid ? state_of_wanted(task) : NULL;

	if (!state)
		return;
	state->paging_since = waits_for_memory(task, state) && !is_preempted && !state->reclaim_mark
				      ? bpf_ktime_get_ns()
				      : 0;
	if (!call_tells_stillness(state, task) && task_run_state(task) != TASK_RUNNING) {
		state->asleep_since = bpf_ktime_get_ns();
		state->asleep_number = task->nvcsw;
	}

	__u64 used = cpu_ns(task) - state->booked_ns, paging_ns = state->paging_ns;

	/* A scan's estimate for a nohz_full CPU can be a little ahead. */
	if ((__s64)used < 0)
		used = 0;
	if (used < LEAST_BOOKED_NS && paging_ns < LEAST_BOOKED_NS)
		return;

	WINDOW(window);

	state->booked_ns += used;
	state->paging_ns = 0;
	if (!window_is_open(&window))
		return;
	history_add_run(window.epoch, address_of(task), bpf_ktime_get_ns(), used);
	if (paging_ns)
		count_memory_wait(window.epoch, STALL_PAGING, paging_ns);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *ctx)
{
	task_arrives((struct task_struct *)ctx[2]);
	task_leaves((struct task_struct *)ctx[1], (__u8)ctx[0]);
	return 0;
}

__noinline int reclaim_begins(void)
{
	struct task_struct *task = current_task();
	struct task_state *state = state_of_wanted(task);

	if (state)
		state->reclaim_mark = bpf_ktime_get_ns() - queued_ns(task);
	return 0;
}

__noinline int reclaim_ends(__u32 stall)
{
	struct task_struct *task = current_task();
	struct task_state *state = task_state_find(task);
	WINDOW(window);

	if (!state || !state->reclaim_mark)
		return 0;

	__s64 spent = bpf_ktime_get_ns() - queued_ns(task) - state->reclaim_mark;

	state->reclaim_mark = 0;
	state->has_reclaimed = 1;
	if (window_is_open(&window) && spent > 0)
		count_memory_wait(window.epoch, stall, spent);
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_begin")
int on_reclaim(__u64 *ctx)
{
	reclaim_begins();
	return 0;
}

SEC("tp_btf/mm_vmscan_direct_reclaim_end")
int on_reclaimed(__u64 *ctx)
{
	reclaim_ends(STALL_RECLAIM);
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int on_own_reclaim(__u64 *ctx)
{
	reclaim_begins();
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int on_own_reclaimed(__u64 *ctx)
{
	reclaim_ends(STALL_OWN_RECLAIM);
	return 0;
}
