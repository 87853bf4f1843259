/* The process that a socket belongs to, as it is remembered for hooks that run in other tasks. */
#pragma once

#include "bpf/core/filter.h"

/* How an owner was learnt. Weaker evidence never replaces stronger. */
enum evidence {
	OWNER_UNKNOWN,
	OWNER_LISTENED, /* on the socket that this one came from; accept has no tracepoint */
	OWNER_HELD,     /* a descriptor, when rztool started */
	OWNER_CLOSED,
	OWNER_USED, /* connected, listened or read */
	OWNER_SENT,
};

struct owner {
	struct who who;
	__u64 leader; /* its address; it may have been freed since */
	__u32 tgid;
	__u32 epoch; /* for the command: the last in which it met the socket */
	__u16 evidence;
	__u16 wanted; /* the filters' verdict, which outlives the process */
	__u32 pad;
};

/* Global, so that it is verified once. */
__noinline int process_is_wanted(__u64 leader)
{
	return task_is_wanted((struct task_struct *)leader);
}

static __always_inline void owner_describe(struct owner *owner, struct task_struct *task,
					   enum evidence evidence)
{
	process_info_read(&owner->who.task, task, false);
	owner->who.known = 1;
	owner->evidence = evidence;
	owner->leader = (__u64)BPF_CORE_READ(task, group_leader);
	owner->tgid = BPF_CORE_READ(task, tgid);
	owner->wanted = process_is_wanted(owner->leader);
}
