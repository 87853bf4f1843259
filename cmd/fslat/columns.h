/* The tables of `fslat`. */
#pragma once

#include "probe/command.h"

enum {
	COL_MOUNT = COL_OWN,
	COL_FSTYPE,
	COL_MNTNS,
	COL_SHOWN_MOUNT,
	COL_SHOWN_FSTYPE,
	COL_OP,
	COL_FILE,
	COL_SHOWN_FILE,
	COL_COUNT,
	COL_ERRORS,
	COL_BYTES,
	COL_LATENCY,
	COL_ERRNO,
	COL_END,
};

extern const struct column fslat_columns[COL_END + 1];
extern const struct merge_rules fslat_merge_rules;
