/* The tables of `runqlat`. */
#pragma once

#include "probe/command.h"

enum {
	COL_COUNT = COL_OWN,
	COL_LATENCY,
	COL_THROTTLED,
	COL_BLAMED,
	COL_QUOTAS,
	COL_UNATTRIBUTED,
	COL_END,
};

enum {
	BLAMED_PID,
	BLAMED_COMM,
	BLAMED_STARTED,
	BLAMED_WAIT,
	BLAMED_END
};

enum {
	QUOTA_CGROUP,
	QUOTA_QUOTA,
	QUOTA_PERIOD,
	QUOTA_THROTTLED,
	QUOTA_NAME,
	QUOTA_END
};

extern const struct column runqlat_columns[COL_END + 1];
