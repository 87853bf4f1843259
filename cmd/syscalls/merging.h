/* What merging saved reports of `syscalls` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules syscalls_merge_rules;
