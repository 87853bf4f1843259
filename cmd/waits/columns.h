/* The tables of waits. */
#pragma once

#include "bpf/abi/abi.h"
#include "report/column.h"

enum {
	BY_WAIT = BY_OWN,
	BY_OBJECT = BY_OWN << 1,
	BY_WAKER = BY_OWN << 2,
	BY_CHAIN = BY_OWN << 3,
};

/* What a thread waited on. Rows, hops and roots have these columns, in this order. */
enum {
	WHAT_REASON,
	WHAT_OBJECT,
	WHAT_SYSCALL,
	WHAT_DIRECTION,
	WHAT_STATE,
	WHAT_MOUNT,
	WHAT_FSTYPE,
	WHAT_DEVICE,
	WHAT_COLUMNS,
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

enum {
	HOP_PID,
	HOP_TID,
	HOP_COMM,
	HOP_WAIT,
	HOP_WHAT,
	HOP_BLOCKED = HOP_WHAT + WHAT_COLUMNS,
	HOP_END,
};

enum {
	CHAIN_PID,
	CHAIN_COMM,
	CHAIN_STARTED,
	CHAIN_WAIT,
	CHAIN_OBJECT,
	CHAIN_LOST,
	CHAIN_LOST_PCT,
	CHAIN_COUNT,
	CHAIN_THREADS,
	CHAIN_PROCESS_THREADS,
	CHAIN_IDLE,
	CHAIN_CERTAIN,
	CHAIN_DEADLOCK,
	CHAIN_HOPS,
	CHAIN_ROOT, /* has the columns of a hop, with the activity as HOP_WAIT */
	CHAIN_END,
};

extern const struct column waits_columns[COL_END + 1];
extern const struct shape chains_shape;
