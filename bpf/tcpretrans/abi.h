/* What the hooks of `tcpretrans` and its user space exchange. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/flow.h"

enum {
	BY_LADDR = BY_OWN << 0,
	BY_LPORT = BY_OWN << 1,
	BY_RADDR = BY_OWN << 2,
	BY_RPORT = BY_OWN << 3,
	BY_NETNS = BY_OWN << 4,
};
#define BY_FLOW (BY_LADDR | BY_LPORT | BY_RADDR | BY_RPORT | BY_NETNS | BY_PROCESS)

struct row_key {
	struct flow flow;
};

/* Also the series of a row. Their slots count by the socket's state, and their sums segments. */
enum kind {
	KIND_SYN,
	KIND_SYNACK,
	KIND_DATA,
	KINDS,
	SERIES_FAILED = KINDS,
};

enum {
	COUNTER_STALLED_NS,
};

enum {
	VALUE_SEGMENTS,
	VALUE_KIND,
	VALUE_STATE,
	VALUE_ERROR,
};

/* A namespace that retransmitted. */
struct netns_activity {
	__u32 epoch;
	__u32 netns;
	__u64 synacks; /* whatever the filters say: the kernel counts each as sent twice */
	__u64 counted;
};

/* Retransmits of one epoch whose owner is not certain. */
struct uncertain_owners {
	__u64 unknown;
	__u64 inherited;
};
