/*
 * Pairing marks into actions. Each mark carries a reading of its thread's usage, and an action
 * costs what those counters grew by while threads worked for it.
 */
#pragma once

#include <sys/queue.h>

#include "cmd/account/groups.h"

struct ended_action;

struct actions {
	const struct probe *probe;
	struct groups *groups;     /* NULL if rows are not of actions */
	struct index processes;    /* those with open actions */
	struct index workers;      /* the threads that work for one */
	TAILQ_HEAD(, action) open; /* the oldest first */
	size_t open_count;
	struct table *events;
	struct ended_action *ended; /* a ring of the latest that left work in a workqueue */
	uint64_t ended_count;
	uint64_t ended_reported;  /* the count at the last report */
	uint64_t forgotten_until; /* the end of the last that left the ring with work to come */
	uint64_t lost[LOSS_REASONS];
	bool has_unread_name;
};

void actions_init(struct actions *actions, const struct probe *probe, struct groups *groups);

void actions_take_mark(struct actions *actions, const struct mark_record *mark);
void actions_take_calls(struct actions *actions, const struct calls_record *record);

/* Charges the action that queued the item, even if it has ended since. */
void actions_take_work(struct actions *actions, const struct work_record *record,
		       const struct work_time *work);

/* The thread has exited, or is no longer measured. */
void actions_lose_thread(struct actions *actions, const struct thread_record *reading);

/* The process has exited, or runs another program. */
void actions_lose_process(struct actions *actions, uint64_t process);

/* Some marks were dropped, and any open action may have owned them. */
void actions_lose_all(struct actions *actions);

void actions_add_retransmit(struct actions *actions, uint64_t process, uint64_t id);

/* Fills in `events`, `in_flight` and `lost`. `now` is by the clock of the marks. */
void actions_report(struct actions *actions, struct report *report, uint64_t now);
void actions_free(struct actions *actions);
