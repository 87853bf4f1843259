/* One thread at one moment, as either source saw it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/threads/abi.h"

/* A text is NULL if it is unknown or was not asked for, and lasts only for the visit. */
struct thread_snapshot {
	pid_t pid;
	pid_t tid;
	uint64_t started_ns; /* of the process */
	const char *process; /* its name */
	const char *comm;
	enum thread_state state;
	uint64_t wait;         /* asleep: the same until the thread next runs */
	uint64_t age_ns;       /* of that sleep, at least */
	bool is_in_filesystem; /* asleep, and for the answer of one */
	bool has_uid;
	uid_t uid;
	struct syscall_id call; /* the number is negative outside one */
	const char *user;
	const char *cgroup;
	const char *exe;
	const char *cmdline;
	const char *wchan;
	const char *file;
	const char *kstack;
	const char *ustack;
	uint64_t wchan_id; /* hashes of those texts */
	uint64_t kstack_id;
	uint64_t ustack_id;
};

/* What a source is asked for. */
struct sample_request {
	unsigned int states;         /* as bits; the visitor may be shown others too */
	unsigned int details;        /* BY_* */
	bool with_filesystem_sleeps; /* though `states` has no other sleeps */
	void (*visit)(void *context, struct thread_snapshot *thread);
	void *context;
};

static inline unsigned int state_bit(enum thread_state state)
{
	return 1U << state;
}

static inline bool request_wants(const struct sample_request *request,
				 const struct thread_snapshot *thread)
{
	return request->states & state_bit(thread->state) ||
	       (request->with_filesystem_sleeps && thread->is_in_filesystem);
}
