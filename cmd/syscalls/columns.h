/* The tables of `syscalls`. */
#pragma once

#include "probe/command.h"

enum {
	COL_SYSCALL = COL_OWN,
	COL_ABI,
	COL_CALL,
	COL_COUNT,
	COL_ERRORS,
	COL_ERRNOS,
	COL_LATENCY,
	COL_ERRNO,
	COL_END,
};

enum {
	ERRNO_NAME,
	ERRNO_COUNT,
	ERRNO_END
};

enum {
	PATH_SYSCALL,
	PATH_ERRNO,
	PATH_COUNT,
	PATH_PATH,
	PATH_TRUNCATED,
	PATH_OTHER,
	PATH_END
};

extern const struct column syscalls_columns[COL_END + 1];
extern const struct shape syscalls_paths_shape;
extern const struct merge_rules syscalls_merge_rules;
