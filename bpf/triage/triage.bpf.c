/*
 * What triage needs and no other command measures cheaply enough: failing system calls, time in
 * reclaim, and when each process used a CPU. No hook here runs at a context switch or at the entry
 * of a call. Failures and reclaim are counted for the whole machine, since a cause may lie outside
 * the target.
 */
#include "bpf/triage/abi.h"

struct row_key {
	__u64 mount;
	__u64 path;
	__s32 number; /* of the call; negative outside one */
	__u16 abi;
	__u8 event;
	__u8 error;
};

enum {
	COUNTER_EVENTS,
	COUNTER_CALLS,
	COUNTER_NS,
};

#include "bpf/core/probe.h"

struct task_state {
	__u64 failures;
	/* The failures of one call with one error that are in no row yet. */
	__u64 pending_kind;
	__u64 pending_count;
	__u64 pending_calls;
	__u64 pending_ns;
	__u32 path_samples;
	__u32 sampled_epoch;
	__u64 reclaim_mark;
};

#include "bpf/core/task_state.h"

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_activity);
} activity SEC(".maps");

static __always_inline struct cpu_activity *this_cpu_activity(void)
{
	__u32 only = 0;

	return bpf_map_lookup_elem(&activity, &only);
}

/* NULL for rztool itself, and if there is no room. */
static __always_inline struct task_state *state_of_current(void)
{
	struct task_struct *task = current_task();

	if ((__u64)READ(task, mm) == gate.own_mm)
		return NULL;

	struct task_state *state = task_state_make(task);

	if (!state)
		lose(LOST_NO_MEMORY);
	return state;
}

static __always_inline void add_to_row(__u32 epoch, const struct row_key *key, __u64 events,
				       __u64 calls, __u64 ns)
{
	struct window window = { .epoch = epoch, .cpu = bpf_get_smp_processor_id() };
	struct row row;

	row_of_task(&row, &window, current_task(), key);
	row_count(&row, COUNTER_EVENTS, events);
	/* clang makes an atomic or of adding a constant 0, and Linux 5.10 has none. */
	if (calls)
		row_count(&row, COUNTER_CALLS, calls);
	row_count(&row, COUNTER_NS, ns);
}

#include "bpf/triage/cpu_history.h"
#include "bpf/triage/failures.h"
#include "bpf/triage/reclaim.h"
