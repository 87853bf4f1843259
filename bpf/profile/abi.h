/* What bpf/profile/profile.bpf.c and cmd/profile exchange. */
#pragma once

#include "bpf/abi/abi.h"
#include "bpf/abi/call_stack.h"

#define BY_FUNCTION BY_OWN
#define BY_STACK (BY_OWN << 1)

struct row_key {
	__u64 stack;
};

enum {
	COUNTER_SAMPLES,
	COUNTER_BLOCKED_NS,
	COUNTER_WAITS,
};
