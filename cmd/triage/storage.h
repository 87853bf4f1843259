/* What fs_stall and hung both say about a file. */
#pragma once

#include "cmd/triage/inquiry.h"

/* Whether a row of the stalls is of a real file, and not of /proc/kmsg or the like. */
bool is_on_storage(const struct row *row);

/* Says "fsync on /data/wal (xfs on vdb)", and notes the same as evidence. */
void describe_file_call(struct finding *finding, const struct row *row);
