/* The tables of waits. */
#pragma once

#include "bpf/abi/abi.h"
#include "probe/merge_rules.h"
#include "report/wait_chain.h"

enum {
	BY_WAIT = BY_OWN,
	BY_OBJECT = BY_OWN << 1,
	BY_WAKER = BY_OWN << 2,
	BY_CHAIN = BY_OWN << 3,
};

enum {
	COL_WAIT = COL_OWN,
	COL_WHAT,
	COL_WAKER_PID = COL_WHAT + WHAT_COLUMNS,
	COL_WAKER_TID,
	COL_WAKER_COMM,
	COL_WCHAN,
	COL_HAS_TIMEOUT,
	COL_DEADLOCK,
	COL_CHAIN,
	COL_IS_IDLE,
	COL_COUNT,
	COL_BLOCKED,
	COL_END,
};

extern const struct column waits_columns[COL_END + 1];
extern const struct merge_rules waits_merge_rules;

/* For the style's `uncut`. */
const char *waits_uncut_table(const struct settings *settings);
