/* Single events for --over, and operations in flight. */
#pragma once

#include "bpf/core/task_identity.h"

struct event {
	struct event_head head;
	struct row_key key;
};

RING_BUFFER(events);

/* Operations that were under way when the window opened, and have ended. */
RING_BUFFER(finished);

static __always_inline bool is_over(__u64 value)
{
	return config.list_events && value >= config.over;
}

/* Without a task, the caller fills in event->head.who. */
static __always_inline void event_fill(struct event *event, const struct window *window,
				       struct task_struct *task, const struct row_key *key,
				       __u64 value, __u32 flags)
{
	event->head = (struct event_head){ .epoch = window->epoch, .flags = flags };
	event->head.values[0] = value;
	event->head.time_ns = bpf_ktime_get_ns();
	event->key = *key;
	if (task)
		who_read(&event->head.who, task, true, window->epoch);
}

/* Returns an entry of `events` to complete and submit, or NULL after counting the loss. */
static __always_inline struct event *event_reserve(const struct window *window,
						   struct task_struct *task,
						   const struct row_key *key, __u64 value)
{
	struct event *event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);

	if (event)
		event_fill(event, window, task, key, value, 0);
	else
		lose(LOST_EVENTS_DROPPED);
	return event;
}

/* The same for an entry of `in_flight` that began before the window and has just ended. */
static __always_inline struct event *finished_reserve(const struct window *window,
						      struct task_struct *task,
						      const struct row_key *key, __u64 age_ns,
						      __u32 flags)
{
	struct event *event = NULL;

	/* Idle waits end by the thousand, and must leave room for the ones that matter. */
	if (!(flags & EVENT_IDLE) || bpf_ringbuf_query(&finished, BPF_RB_AVAIL_DATA) <
					     bpf_ringbuf_query(&finished, BPF_RB_RING_SIZE) / 4)
		event = bpf_ringbuf_reserve(&finished, sizeof(*event), 0);
	if (event)
		event_fill(event, window, task, key, age_ns, flags | EVENT_FINISHED);
	else
		__sync_fetch_and_add(&epoch_usage(window->epoch)->in_flight_dropped, 1);
	return event;
}

/* User space collects on a timer: waking it would cause scheduler events of its own. */
static __always_inline void event_submit(struct event *event)
{
	if (event)
		bpf_ringbuf_submit(event, BPF_RB_NO_WAKEUP);
}

/*
 * Lists an operation that the task iterator found under way. When this returns false the kernel's
 * buffer was full and the task will be visited again, so count nothing for it yet.
 */
static __always_inline bool in_flight_write(struct bpf_iter__task *scan, struct task_struct *task,
					    struct event *event)
{
	if (is_uninterruptible_state(task_run_state(task)))
		event->head.flags |= EVENT_UNINTERRUPTIBLE;
	return !bpf_seq_write(scan->meta->seq, event, sizeof(*event));
}
