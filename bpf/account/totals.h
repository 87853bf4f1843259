/*
 * Adds up open actions by the rules of cmd/account/actions.c, once a program has been found that
 * asks for its own costs. An action of which anything is missing is not measured.
 */
#pragma once

#include "bpf/account/clock.h"
#include "bpf/account/own_costs.h"

struct total {
	__u64 began; /* 0 if something is missing */
	__u64 paused;
	__u64 workers;
	__u64 workers_since; /* the sum over them */
	struct usage usage;
};

MAP(totals, LRU_HASH, __u64, struct total, 1, 0);

bool keeps_totals;

static __always_inline __u64 total_key(__u64 action)
{
	return mix(mix(0, process_id(current_task())), action);
}

static __always_inline void spoil_total(__u64 key)
{
	struct total *total = bpf_map_lookup_elem(&totals, &key);

	if (total)
		total->began = 0;
}

static __always_inline void end_pause(struct total *total, __u64 now)
{
	__s64 pause = now - total->paused;

	if (!total->workers && pause > 0) {
		__sync_fetch_and_add(&total->usage.entries[ENTRY_PAUSED], pause);
		__sync_fetch_and_add(&total->usage.entries[ENTRY_WALL], pause);
	}
}

/* Takes the current thread's reading, or NULL if there is none. It adds to no map. */
static __noinline void end_stint(const struct task_state *state,
				 const struct thread_record *reading)
{
	__u64 task = bpf_get_current_task();
	struct stint *stint = bpf_map_lookup_elem(&stints, &task);

	/* A full map has dropped it. */
	if (!stint && state->in_action)
		spoil_total(total_key(state->action));
	if (!stint || !stint->is_working)
		return;

	struct total *total = bpf_map_lookup_elem(&totals, &stint->total);

	stint->is_working = 0;
	if (!total || !total->began || total->began != stint->began)
		return;
	if (!reading) {
		total->began = 0;
		return;
	}
	for (int i = 0; i < ENTRIES; i++) {
		__s64 growth = reading->usage.entries[i] - stint->usage.entries[i];

		/* Without a branch, which would double the verifier's work each time. */
		__u64 is_negative = growth >> 63;

		barrier_var(is_negative);
		__sync_fetch_and_add(&total->usage.entries[i], growth & ~is_negative);
	}
	total->paused = reading->head.time;
	__sync_fetch_and_add(&total->workers_since, -stint->since);
	__sync_fetch_and_add(&total->workers, -1);
}

static __always_inline void forget_stint(void)
{
	__u64 task = bpf_get_current_task();

	if (with_marks && keeps_totals)
		bpf_map_delete_elem(&stints, &task);
}

static __always_inline void start_stint(struct stint *stint, struct total *total,
					const struct thread_record *reading, __u64 key)
{
	stint->total = key;
	stint->began = total->began;
	stint->since = reading->head.time;
	stint->is_working = 1;
	bpf_probe_read_kernel(&stint->usage, sizeof(stint->usage), &reading->usage);
	__sync_fetch_and_add(&total->workers, 1);
	__sync_fetch_and_add(&total->workers_since, stint->since);
}

static __always_inline void hand_over(struct stint *stint, const struct total *total, __u64 now)
{
	/* Another thread's usage is known only up to its last mark: the rest stays unaccounted. */
	__s64 unseen = total->workers * now - total->workers_since;

	bpf_probe_read_kernel(&stint->ended, sizeof(stint->ended), &total->usage);
	stint->ended.entries[ENTRY_WALL] += unseen > 0 ? unseen : 0;
	stint->latency = now - total->began;
	stint->pid_tgid = bpf_get_current_pid_tgid();
	stint->has_ended = 1;
}

/* For any mark but a value, before `state` has taken it. */
static __noinline void totals_take_mark(const struct task_state *state,
					const struct thread_record *reading, __u32 kind,
					__u64 action)
{
	__u64 task = bpf_get_current_task(), key = total_key(action);

	/* A thread may end one action while it works for another. */
	if (kind != MARK_END || state->action == action || !bpf_map_lookup_elem(&stints, &task))
		end_stint(state, reading);
	if (kind == MARK_PAUSE)
		return;
	if (kind == MARK_BEGIN && bpf_map_update_elem(&totals, &key, zeros, BPF_ANY)) {
		spoil_total(key);
		return;
	}

	struct total *total = bpf_map_lookup_elem(&totals, &key);
	struct stint *stint = lookup_or_add(&stints, &task);

	if (stint)
		stint->has_ended = 0;
	if (!total)
		return;
	if (!stint || !reading) {
		total->began = 0;
		return;
	}
	if (kind == MARK_BEGIN)
		total->began = total->paused = reading->head.time;
	if (total->began) {
		end_pause(total, reading->head.time);
		if (kind == MARK_END)
			hand_over(stint, total, reading->head.time);
		else
			start_stint(stint, total, reading, key);
	}
	if (kind == MARK_END)
		bpf_map_delete_elem(&totals, &key);
}
