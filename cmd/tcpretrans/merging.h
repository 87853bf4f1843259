/* What merging saved reports of `tcpretrans` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules tcpretrans_merge_rules;
