/* What merging saved reports of `counters` takes beyond the rules of its columns. */
#pragma once

#include "probe/merge_rules.h"

extern const struct merge_rules counters_merge_rules;
